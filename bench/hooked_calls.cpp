// Times the CUDA calls that the hooks take, and prints nanoseconds as JSON. It knows nothing of
// snugalloc: compare_hooks.py runs it with the hooks and without.
#include <cuda.h>
#include <cuda_runtime_api.h>
#include <dlfcn.h>
#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <limits>
#include <stdexcept>
#include <vector>

namespace {

using Clock = std::chrono::steady_clock;
using Launch = decltype(&cuLaunchKernel);

struct Size {
  const char* name;
  std::size_t bytes;
};
constexpr std::array sizes{Size{"256 B", 256}, Size{"1 MiB", 1 << 20}, Size{"256 MiB", 256 << 20}};

// The driver compiles it, so that this needs no nvcc.
constexpr const char* empty_kernel =
    ".version 7.0\n.target sm_75\n.address_size 64\n.visible .entry empty() { ret; }\n";

void check(int code) {
  if (code != 0) throw std::runtime_error(fmt::format("CUDA error {}", code));
}

void print(std::string_view name, double nanoseconds) {
  fmt::print("{{\"{}\": {:.1f}}}\n", name, nanoseconds);
}

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return values[values.size() / 2];
}

// The time of one call. The device is idle before the first, and the wait for that is not timed.
template <typename Call>
double time_batch(int calls, const Call& call) {
  check(cudaDeviceSynchronize());
  const auto start = Clock::now();
  for (int i = 0; i < calls; ++i) call();
  return std::chrono::duration<double, std::nano>(Clock::now() - start).count() / calls;
}

template <typename Call>
void measure(std::string_view name, int calls, const Call& call) {
  time_batch(calls, call);
  std::vector<double> times;
  const auto end = Clock::now() + std::chrono::milliseconds(30);
  while (times.size() < 5 || Clock::now() < end) times.push_back(time_batch(calls, call));
  print(name, median(times));
}

void measure_plain() {
  const auto pairs = [](const Size& size, const char* remark) {
    measure(fmt::format("cudaMalloc and cudaFree, {}{}", size.name, remark), 20, [&] {
      void* buffer = nullptr;
      check(cudaMalloc(&buffer, size.bytes));
      check(cudaFree(buffer));
    });
  };
  for (const Size& size : sizes) pairs(size, "");
  // The driver's best case: small buffers share a block, which this one keeps.
  void* kept = nullptr;
  check(cudaMalloc(&kept, sizes[0].bytes));
  pairs(sizes[0], ", beside a live buffer");
  check(cudaFree(kept));
  // A free must do this much, unless it knows of all the work that the driver has been given.
  measure("cudaDeviceSynchronize", 20, [] { check(cudaDeviceSynchronize()); });
}

// At the default threshold the driver releases its pool at each wait, so once in a batch.
void measure_ordered(cudaStream_t created) {
  cudaMemPool_t pool = nullptr;
  check(cudaDeviceGetDefaultMemPool(&pool, 0));
  for (std::uint64_t threshold : {std::uint64_t{0}, std::numeric_limits<std::uint64_t>::max()}) {
    check(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    for (cudaStream_t stream : {created, cudaStream_t{}}) {
      for (const Size& size : sizes) {
        const std::string name = fmt::format(
            "cudaMallocAsync and cudaFreeAsync, {}, {} stream, {} threshold", size.name,
            stream == created ? "created" : "default", threshold == 0 ? "default" : "highest");
        measure(name, 1000, [&] {
          void* buffer = nullptr;
          check(cudaMallocAsync(&buffer, size.bytes, stream));
          check(cudaFreeAsync(buffer, stream));
        });
      }
    }
  }
}

// The hooks replace `dlsym`, so the C library's own finds what lies behind them.
std::array<Launch, 2> found_and_real_launch() {
  void* driver = dlopen("libcuda.so.1", RTLD_NOW);
  void* loader = dlopen("libdl.so.2", RTLD_NOW);
  if (driver == nullptr || loader == nullptr) throw std::runtime_error(dlerror());
  const auto real_dlsym = reinterpret_cast<decltype(&dlsym)>(dlsym(loader, "dlsym"));
  return {reinterpret_cast<Launch>(dlsym(driver, "cuLaunchKernel")),
          reinterpret_cast<Launch>(real_dlsym(driver, "cuLaunchKernel"))};
}

// Launches vary between processes by far more than the hooks add, so these take turns in one.
// Without the hooks the two addresses are the same, and the difference is the noise.
void measure_added(std::string_view name, CUfunction kernel, cudaStream_t stream) {
  const std::array launches = found_and_real_launch();
  std::vector<double> differences;
  for (std::size_t round = 0; round < 400; ++round) {
    std::array<double, 2> times{};
    for (const std::size_t turn : {round % 2, 1 - (round % 2)}) {
      times[turn] = time_batch(100, [&, launch = launches[turn]] {
        const CUresult result = launch(kernel, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
        if (kernel != nullptr) check(result);
      });
    }
    differences.push_back(times[0] - times[1]);
  }
  print(name, median(differences));
}

void measure_launches(cudaStream_t stream) {
  cudaLibrary_t library = nullptr;
  cudaKernel_t kernel = nullptr;
  check(cudaLibraryLoadData(&library, empty_kernel, nullptr, nullptr, 0, nullptr, nullptr, 0));
  check(cudaLibraryGetKernel(&kernel, library, "empty"));
  measure("cudaLaunchKernel", 100,
          [&] { check(cudaLaunchKernel(kernel, dim3(1), dim3(1), nullptr, 0, stream)); });
  measure_added("added to a launch", reinterpret_cast<CUfunction>(kernel), stream);
  measure_added("added to a launch that is refused at once", nullptr, stream);
  const auto [found, real] = found_and_real_launch();
  print("launches are hooked", found != real ? 1 : 0);
}

}  // namespace

int main() try {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  measure_plain();
  measure_ordered(stream);
  measure_launches(stream);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
