#pragma once

#include "backend/cuda/driver.hpp"
#include "hooks/vendor.hpp"

namespace snug::hooks {

class CudaVendor final : public Vendor {
 public:
  [[nodiscard]] const char* backend() const override { return "cuda"; }
  [[nodiscard]] bool shares_parts() const override { return false; }

  int device_count() override;
  Context current() override;
  Context context_of(StreamHandle stream) override;
  StreamState state_of(StreamHandle stream) override;
  Result synchronize_device(int device) override;
  Result synchronize_stream(StreamHandle stream) override;
  void* default_pool(int device) override;
  void* current_pool(int device) override;
  std::size_t pool_attribute(void* pool, PoolAttribute attribute) override;

  Context describe(cuda::Context context);
  // Null if the device has not started.
  cuda::Context primary_of(int device);
  // Has the copies and fills that name no stream end before they return, on all of its memory.
  Result synchronize_copies(int device);

 private:
  cuda::Context handle_of(int device);  // Of one that has started.

  const cuda::Driver& driver_ = cuda::driver();
  const cuda::Function<void**, int> default_pool_{"cuDeviceGetDefaultMemPool"};
  const cuda::Function<void**, int> current_pool_{"cuDeviceGetMemPool"};
  const cuda::Function<void*, int, void*> pool_attribute_{"cuMemPoolGetAttribute"};
  const cuda::Function<unsigned*> get_flags_{"cuCtxGetFlags", cuda::Entry::optional};
  const cuda::Function<unsigned> set_flags_{"cuCtxSetFlags", cuda::Entry::optional};
  // A device keeps its handle through a reset.
  std::array<std::atomic<cuda::Context>, max_devices> primaries_{};
};

}  // namespace snug::hooks
