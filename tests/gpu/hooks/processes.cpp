// A device's reset, fork, exit, and memory that is shared with another process.
#include <sys/wait.h>
#include <unistd.h>

#include <cstdlib>

#include "gpu/hooks/support.hpp"

namespace snug::gpu {
namespace {

constexpr std::size_t shared_size = 8 * mib;

// Returns the status, as `waitpid` gives it.
template <typename Work>
int in_child(const Work& work) {
  const pid_t child = fork();
  if (child < 0) throw std::runtime_error("cannot fork");
  if (child == 0) {
    alarm(60);
    work();
    std::exit(0);
  }
  int status = -1;
  waitpid(child, &status, 0);
  return status;
}

void device_reset() {
  char* plain = allocate_plain(shared_size);
  char* ordered = allocate_on(nullptr, shared_size);
  must(fill(ordered, shared_size, 1, nullptr));
  Patterns().use_new_buffers(shared_size, 2, make_stream());
  must(cudaDeviceSynchronize());
  outcome("reset", cudaDeviceReset());

  must(cudaSetDevice(0));
  outcome("free_plain_memory_from_before", cudaFree(plain));
  const Patterns patterns;
  for (cudaStream_t stream : {make_stream(), cudaStream_t{}}) {
    patterns.use_new_buffers(shared_size, 4, stream);
    patterns.use_new_buffers(300 * mib, 6, stream);
  }
  claim("new_buffers", patterns.were_intact());

  // A reset does not free a pool's memory. A copy is refused where a kernel would fault.
  char* copy = allocate_plain(shared_size);
  const bool copied = cudaMemcpy(copy, ordered, shared_size, cudaMemcpyDeviceToDevice) == 0;
  cudaGetLastError();
  patterns.verify(copy, shared_size, 1, nullptr);
  ability("ordered_memory_outlasts_it", patterns.were_intact() && copied);
  outcome("free_ordered_memory_from_before", cudaFreeAsync(ordered, nullptr));
  outcome("reset_last", cudaDeviceReset());
}

void forks() {
  const auto use_the_gpu = [] {
    const Patterns patterns;
    patterns.use_new_buffers(mib, 1, nullptr);
    claim("early_child_uses_the_gpu", patterns.were_intact());
  };
  claim("early_child_exits", in_child(use_the_gpu) == 0);

  const Patterns patterns;
  cudaStream_t stream = make_stream();
  patterns.use_new_buffers(shared_size, 1, stream);
  char* ordered = allocate_on(stream, shared_size);
  char* plain = allocate_plain(shared_size);
  must(fill(ordered, shared_size, 3, stream));
  must(fill(plain, shared_size, 4, stream));
  must(cudaDeviceSynchronize());
  const auto try_the_gpu = [&] {
    void* buffer = nullptr;
    outcome("late_child.allocate_plain", cudaMalloc(&buffer, mib));
    // The driver's pool may still hand out what it has cached.
    note("late_child.allocate_ordered", cudaMallocAsync(&buffer, mib, stream));
    note("late_child.error_left", cudaGetLastError());
    outcome("late_child.free", cudaFree(plain));
  };
  claim("late_child_exits", in_child(try_the_gpu) == 0);

  patterns.use_new_buffers(shared_size, 5, stream);
  patterns.verify(ordered, shared_size, 3, stream);
  patterns.verify(plain, shared_size, 4, stream);
  claim("parent_goes_on", patterns.were_intact());
}

// Made before CUDA starts, and so destroyed after it has ended.
struct LastOwner {
  char* plain = nullptr;
  char* ordered = nullptr;

  ~LastOwner() {
    note("static_destructor.plain_free", cudaFree(plain));
    note("static_destructor.ordered_free", cudaFreeAsync(ordered, nullptr));
    claim("static_destructor.returns", true);
  }
};

void frees_at_exit() {
  static LastOwner last;
  last.plain = allocate_plain(mib);
  last.ordered = allocate_on(nullptr, mib);

  static char* const plain = allocate_plain(mib);
  static char* const ordered = allocate_on(nullptr, mib);
  must(std::atexit([] {
    void* buffer = nullptr;
    outcome("handler.ordered_free", cudaFreeAsync(ordered, nullptr));
    outcome("handler.plain_free", cudaFree(plain));
    outcome("handler.allocate", cudaMallocAsync(&buffer, 64 * mib, nullptr));
  }));
}

// Two letters for each byte.
std::string spelled_handle(void* pointer) {
  cudaIpcMemHandle_t handle{};
  must(cudaIpcGetMemHandle(&handle, pointer));
  std::string text;
  for (const char each : handle.reserved) {
    const auto byte = static_cast<unsigned char>(each);
    text += {static_cast<char>('a' + (byte / 16)), static_cast<char>('a' + (byte % 16))};
  }
  return text;
}

char* open_spelled(const std::string& text) {
  cudaIpcMemHandle_t handle{};
  for (std::size_t i = 0; i < sizeof(handle); ++i) {
    handle.reserved[i] =
        static_cast<char>(((text.at(2 * i) - 'a') * 16) + text.at((2 * i) + 1) - 'a');
  }
  void* pointer = nullptr;
  must(cudaIpcOpenMemHandle(&pointer, handle, cudaIpcMemLazyEnablePeerAccess));
  return static_cast<char*>(pointer);
}

void ipc() {
  const Patterns patterns;
  char* neighbour = allocate_plain(4096);
  char* small = allocate_plain(4096);
  char* whole = allocate_plain(shared_size);
  char* entered = allocate_plain(shared_size);
  must(fill(neighbour, 4096, 0, nullptr));
  must(fill(small, 4096, 1, nullptr));
  must(fill(whole, shared_size, 2, nullptr));
  must(fill(entered, shared_size, 3, nullptr));
  must(cudaDeviceSynchronize());

  const std::vector handles{spelled_handle(small), spelled_handle(whole),
                            spelled_handle(entered + (3 * mib))};
  const auto become_the_opener = [&] {
    execl("/proc/self/exe", "opener", "--open", handles[0].c_str(), handles[1].c_str(),
          handles[2].c_str(), nullptr);
    _exit(127);
  };
  claim("opener_exits", in_child(become_the_opener) == 0);

  patterns.verify(neighbour, 4096, 0, nullptr);
  patterns.verify(small, 4096, 11, nullptr);
  patterns.verify(whole, shared_size, 12, nullptr);
  claim("owner_sees_the_writes", patterns.were_intact());
  outcome("owner_frees", cudaFree(whole));
  cudaIpcMemHandle_t handle{};
  outcome("handle_of_freed_memory", cudaIpcGetMemHandle(&handle, whole));
}

}  // namespace

void open_ipc_handles(const std::vector<std::string>& handles) {
  const Patterns patterns;
  char* small = open_spelled(handles.at(0));
  char* whole = open_spelled(handles.at(1));
  claim("opened_again_at_the_same_address", open_spelled(handles.at(1)) == whole);
  outcome("close_one_of_two", cudaIpcCloseMemHandle(whole));
  patterns.verify(small, 4096, 1, nullptr);
  patterns.verify(whole, shared_size, 2, nullptr);
  must(fill(small, 4096, 11, nullptr));
  must(fill(whole, shared_size, 12, nullptr));
  claim("opener_sees_the_contents", patterns.were_intact());

  char* entered = open_spelled(handles.at(2));
  CUdeviceptr start = 0;
  std::size_t size = 0;
  must(SNUG_DRIVER(cuMemGetAddressRange)(&start, &size, address_of(entered)));
  count("interior.opens_at_offset", address_of(entered) - start);
  count("interior.size", size);
  patterns.verify(pointer_to(start), shared_size, 3, nullptr);
  claim("interior.contents", patterns.were_intact());

  outcome("interior.close", cudaIpcCloseMemHandle(entered));
  outcome("close_small", cudaIpcCloseMemHandle(small));
  outcome("close_the_other_of_two", cudaIpcCloseMemHandle(whole));
  claim("closing_again_is_refused", cudaIpcCloseMemHandle(whole) != cudaSuccess);
}

Cases process_cases() {
  return {{"device_reset", device_reset},
          {"forks", forks},
          {"frees_at_exit", frees_at_exit},
          {"ipc", ipc}};
}

}  // namespace snug::gpu
