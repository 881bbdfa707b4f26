// The module for AMD GPUs.
#include <dlfcn.h>

#include <bit>

#include "backend/device_list.hpp"
#include "backend/hip/hip_memory.hpp"
#include "backend/hip/hip_transfers.hpp"
#include "backend/module.hpp"

namespace snug::hip {
namespace {

class HipDevice final : public Device {
 public:
  HipDevice(Backend& backend, int index)
      : index_(index),
        memory_(index),
        managed_(memory_, index),
        pinned_(index, 0),
        write_combined_(index, hipHostMallocWriteCombined),
        streams_(backend, index),
        transfers_(index) {}

  [[nodiscard]] std::string name() const override {
    std::array<char, 256> name{};
    hipDevice_t device{};
    SNUG_HIP(hipDeviceGet, &device, index_);
    SNUG_HIP(hipDeviceGetName, name.data(), name.size() - 1, device);
    return name.data();
  }

  Memory& memory(Kind kind) override {
    if (kind == Kind::device) return memory_;
    if (kind == Kind::pinned) return pinned_;
    if (kind == Kind::write_combined) return write_combined_;
    int supported = 0;
    SNUG_HIP(hipDeviceGetAttribute, &supported, hipDeviceAttributeManagedMemory, index_);
    if (supported == 0) fail(Cause::unsupported, "{} has no managed memory", name());
    return managed_;
  }
  Streams& streams() override { return streams_; }
  Transfers& transfers() override { return transfers_; }

  void register_host(Span span, bool read_only) override {
#ifdef hipHostRegisterReadOnly
    constexpr unsigned read_only_flag = hipHostRegisterReadOnly;
#else
    constexpr unsigned read_only_flag = 0;  // ROCm 5 has none.
#endif
    const DeviceScope scope(index_);
    SNUG_HIP(hipHostRegister, to_pointer(span.address), span.size,
             hipHostRegisterPortable | hipHostRegisterMapped | (read_only ? read_only_flag : 0U));
  }

  void unregister_host(Span span) override {
    const DeviceScope scope(index_);
    SNUG_HIP(hipHostUnregister, to_pointer(span.address));
  }

  Address device_address(Address host) override {
    const DeviceScope scope(index_);
    void* pointer = nullptr;
    const hipError_t result = hipHostGetDevicePointer(&pointer, to_pointer(host), 0);
    // The answer for memory that is pinned, but not mapped for this device.
    return answers(result, hipErrorInvalidValue, "hipHostGetDevicePointer") ? 0
                                                                            : to_address(pointer);
  }

  bool can_access(int peer) override {
    int can = 0;
    SNUG_HIP(hipDeviceCanAccessPeer, &can, index_, peer);
    return can != 0;
  }

  void enable_access(int peer) override {
    const DeviceScope scope(index_);
    const OwnCall own;
    answers(hipDeviceEnablePeerAccess(peer, 0), hipErrorPeerAccessAlreadyEnabled,
            "hipDeviceEnablePeerAccess");
  }

 private:
  int index_;
  HipMemory memory_;
  ManagedMemory managed_;
  PinnedMemory pinned_;
  PinnedMemory write_combined_;
  HipStreams streams_;
  HipTransfers transfers_;
};

class HipBackend final : public Backend {
 public:
  explicit HipBackend(int count) : devices_(count) {}

  [[nodiscard]] const char* name() const override { return "hip"; }
  [[nodiscard]] int device_count() const override { return devices_.count(); }
  Device& device(int index) override { return devices_.start(index, *this); }

  [[nodiscard]] std::string identity(int index) const override {
    hipDevice_t device{};
    hipUUID uuid{};
    SNUG_HIP(hipDeviceGet, &device, index);
    SNUG_HIP(hipDeviceGetUuid, &uuid, device);
    return identity_of(std::bit_cast<Uuid>(uuid));
  }

  // For ordinary host memory ROCm 5 gives an error, and ROCm 6 a type of its own.
  std::optional<Origin> origin_of(Address address) override {
    hipPointerAttribute_t found{};
    const hipError_t result = hipPointerGetAttributes(&found, to_pointer(address));
    if (answers(result, hipErrorInvalidValue, "hipPointerGetAttributes")) return {};
#if HIP_VERSION_MAJOR >= 6
    const hipMemoryType type = found.type;
    if (type == hipMemoryTypeUnregistered) return {};
#else
    const hipMemoryType type = found.memoryType;
#endif
    Origin origin{.device = std::max(found.device, 0)};
    if (type == hipMemoryTypeHost) origin.kind = Kind::pinned;
    if (found.isManaged != 0) origin.kind = Kind::managed;
    return origin;
  }

 private:
  DeviceList<HipDevice> devices_;
};

// Major versions differ in ABI, and two runtimes in a process do not know each other's streams.
void refuse_other_versions() {
  for (int major = 5; major <= HIP_VERSION_MAJOR + 3; ++major) {
    const std::string library = fmt::format("libamdhip64.so.{}", major);
    if (major == HIP_VERSION_MAJOR || dlopen(library.c_str(), RTLD_LAZY | RTLD_NOLOAD) == nullptr) {
      continue;
    }
    fail(Cause::unsupported,
         "this process has loaded {}, but the hip backend was built with ROCm {}; build it with "
         "the version that is loaded",
         library, HIP_VERSION_MAJOR);
  }
}

std::unique_ptr<Backend> open(bool /*gpu_only*/) {
  refuse_other_versions();
  int count = 0;
  const hipError_t result = hipGetDeviceCount(&count);
  const bool none = result == hipErrorNoDevice || result == hipErrorInsufficientDriver;
  if (!none) check(result, "hipGetDeviceCount");
  if (none || count == 0) {
    fail(Cause::unavailable, "HIP {}.{} found no AMD GPU", HIP_VERSION_MAJOR, HIP_VERSION_MINOR);
  }
  return std::make_unique<HipBackend>(count);
}

}  // namespace
}  // namespace snug::hip

extern "C" [[gnu::visibility("default")]] const snug::Module snug_module{.open = snug::hip::open};
