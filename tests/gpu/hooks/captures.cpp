// Allocating and freeing while a graph is being captured.
#include <future>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t node_size = 8 * mib;

std::size_t nodes_of(cudaGraph_t graph, cudaGraphNodeType wanted) {
  std::size_t size = 0;
  must(cudaGraphGetNodes(graph, nullptr, &size));
  std::vector<cudaGraphNode_t> nodes(size);
  must(cudaGraphGetNodes(graph, nodes.data(), &size));
  std::size_t found = 0;
  for (cudaGraphNode_t node : nodes) {
    cudaGraphNodeType type{};
    must(cudaGraphNodeGetType(node, &type));
    found += type == wanted ? 1 : 0;
  }
  return found;
}

void allocation_nodes() {
  const Patterns patterns;
  cudaStream_t origin = make_stream();
  cudaStream_t joined = make_stream();
  // Each stream has memory at hand, which the graph must not get.
  for (cudaStream_t each : {origin, joined})
    must(cudaFreeAsync(allocate_on(each, node_size), each));

  must(cudaStreamBeginCapture(origin, cudaStreamCaptureModeGlobal));
  order_after(origin, joined);
  char* scratch = allocate_on(joined, node_size);
  patterns.use(scratch, node_size, 1, joined);
  must(cudaFreeAsync(scratch, joined));
  char* result = allocate_on(origin, node_size);
  must(fill(result, node_size, 2, origin));
  order_after(joined, origin);
  cudaGraph_t graph = nullptr;
  must(cudaStreamEndCapture(origin, &graph));
  claim("two_allocation_nodes", nodes_of(graph, cudaGraphNodeTypeMemAlloc) == 2);
  claim("one_free_node", nodes_of(graph, cudaGraphNodeTypeMemFree) == 1);

  cudaGraphExec_t runnable = nullptr;
  must(cudaGraphInstantiate(&runnable, graph, 0));
  const auto launch = [&] {
    must(cudaGraphLaunch(runnable, origin));
    patterns.use_new_buffers(node_size, 3, origin);
    patterns.verify(result, node_size, 2, origin);
  };
  launch();
  outcome("ordered_free_of_the_result", cudaFreeAsync(result, origin));
  launch();
  claim("launches", patterns.were_intact());
  outcome("plain_free_of_the_result", cudaFree(result));
}

// Only a graph's own allocations can have a free node.
void free_in_capture() {
  const Patterns patterns;
  cudaStream_t stream = make_stream();
  char* buffer = allocate_on(stream, node_size);
  must(fill(buffer, node_size, 1, stream));
  must(cudaStreamSynchronize(stream));

  must(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  const cudaError_t freed = cudaFreeAsync(buffer, stream);
  outcome("free", freed);
  cudaGraph_t graph = nullptr;
  outcome("end", cudaStreamEndCapture(stream, &graph));
  if (freed == cudaSuccess) return;

  patterns.use_new_buffers(node_size, 2, stream);
  patterns.verify(buffer, node_size, 1, stream);
  claim("buffer_is_still_live", patterns.were_intact());
  outcome("free_afterwards", cudaFreeAsync(buffer, stream));
}

// Each size is new, so that no cache has it.
bool allocate_and_free(bool plain, cudaStream_t stream) {
  static std::size_t size = 0;
  for (int i = 0; i < 3; ++i) {
    void* buffer = nullptr;
    size += 6 * mib;
    if ((plain ? cudaMalloc(&buffer, size) : cudaMallocAsync(&buffer, size, stream)) != 0) {
      return false;
    }
    if ((plain ? cudaFree(buffer) : cudaFreeAsync(buffer, stream)) != 0) return false;
  }
  return true;
}

bool capture_survives(cudaStreamCaptureMode mode, cudaStreamCaptureMode other_thread, bool plain) {
  cudaStream_t capturing = make_stream();
  cudaStream_t other = make_stream();
  must(cudaStreamBeginCapture(capturing, mode));
  must(spin(0, capturing));
  const bool served = std::async(std::launch::async, [&] {
                        must(cudaSetDevice(0));
                        must(cudaThreadExchangeStreamCaptureMode(&other_thread));
                        return allocate_and_free(plain, other);
                      }).get();
  cudaGraph_t graph = nullptr;
  const bool survived = cudaStreamEndCapture(capturing, &graph) == cudaSuccess;
  cudaGetLastError();
  must(cudaDeviceSynchronize());
  return served && survived;
}

// The driver forbids some of these, which the hooks need not.
void beside_a_capture() {
  const Patterns patterns;
  patterns.use_new_buffers(mib, 1, nullptr);
  constexpr auto global = cudaStreamCaptureModeGlobal;
  for (const bool plain : {false, true}) {
    const std::string kind = plain ? "plain" : "ordered";
    ability(kind + ".global_capture_and_relaxed_thread",
            capture_survives(global, cudaStreamCaptureModeRelaxed, plain));
    ability(kind + ".thread_local_capture",
            capture_survives(cudaStreamCaptureModeThreadLocal, global, plain));
    ability(kind + ".global_capture", capture_survives(global, global, plain));
  }
  patterns.use_new_buffers(node_size, 3, nullptr);
  claim("works_afterwards", patterns.were_intact());
}

}  // namespace

Cases capture_cases() {
  return {{"allocation_nodes", allocation_nodes},
          {"free_in_capture", free_in_capture},
          {"beside_a_capture", beside_a_capture}};
}

}  // namespace snug::gpu
