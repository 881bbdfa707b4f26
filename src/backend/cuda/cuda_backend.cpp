#include "backend/cuda/cuda_backend.hpp"

#include <array>
#include <mutex>
#include <vector>

#include "backend/cuda/cuda_memory.hpp"
#include "backend/cuda/cuda_streams.hpp"
#include "backend/cuda/driver.hpp"
#include "base/error.hpp"

namespace snug::cuda {
namespace {

class PrimaryContext {
 public:
  explicit PrimaryContext(int index) {
    driver().device_get(&device_, index);
    driver().primary_retain(&context_, device_);
  }
  ~PrimaryContext() {
    report_on_failure([&] { driver().primary_release(device_); });
  }
  PrimaryContext(const PrimaryContext&) = delete;
  PrimaryContext& operator=(const PrimaryContext&) = delete;

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] Context get() const { return context_; }

 private:
  int device_ = 0;
  Context context_ = nullptr;
};

class CudaDevice final : public Device {
 public:
  CudaDevice(Backend& backend, int index)
      : context_(index),
        memory_(context_.device(), context_.get()),
        streams_(backend, context_.get()) {}

  [[nodiscard]] std::string name() const override {
    std::array<char, 256> name{};
    driver().device_name(name.data(), name.size() - 1, context_.device());
    return name.data();
  }
  VirtualMemory& memory() override { return memory_; }
  Streams& streams() override { return streams_; }

 private:
  PrimaryContext context_;
  CudaMemory memory_;
  CudaStreams streams_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int count) : devices_(static_cast<std::size_t>(count)) {}

  [[nodiscard]] const char* name() const override { return "cuda"; }
  [[nodiscard]] int device_count() const override { return static_cast<int>(devices_.size()); }

  Device& device(int index) override {
    const std::scoped_lock lock(mutex_);
    auto& device = devices_.at(static_cast<std::size_t>(index));
    if (!device) device = std::make_unique<CudaDevice>(*this, index);
    return *device;
  }

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<CudaDevice>> devices_;
};

}  // namespace
}  // namespace snug::cuda

namespace snug {

std::unique_ptr<Backend> open_cuda_backend() {
  int count = 0;
  cuda::driver().init(0);
  cuda::driver().device_count(&count);
  if (count == 0) fail(Cause::unavailable, "the NVIDIA driver found no GPU");
  return std::make_unique<cuda::CudaBackend>(count);
}

}  // namespace snug
