#pragma once

#include <mutex>
#include <unordered_map>

#include "backend/cuda/driver.hpp"
#include "base/units.hpp"

namespace snug::hooks {

// A kernel with its arguments, in either of the two forms that CUDA's launches take.
struct KernelCall {
  void* kernel = nullptr;
  void** parameters = nullptr;
  void** extra = nullptr;
};

// Reads the words of a kernel's arguments. Thread-safe.
class KernelWords {
 public:
  // Since CUDA 12.4.
  [[nodiscard]] bool is_available() const { return of_function_.unchecked != nullptr; }
  // Adds those that may be addresses.
  void read(const KernelCall& call, std::vector<Address>& words);

 private:
  using Query = cuda::Function<void*, std::size_t, std::size_t*, std::size_t*>;

  // It only spares calls that the driver would refuse. The sizes are asked each time, since a
  // handle may pass to another kernel.
  struct Hint {
    const Query* query = nullptr;
    std::size_t count = 0;
  };

  static std::size_t read_parameters(const KernelCall& call, Hint hint,
                                     std::vector<Address>& words);

  const Query of_function_{"cuFuncGetParamInfo", cuda::Entry::optional};
  const Query of_kernel_{"cuKernelGetParamInfo", cuda::Entry::optional};
  std::mutex mutex_;
  std::unordered_map<void*, Hint> hints_;
};

}  // namespace snug::hooks
