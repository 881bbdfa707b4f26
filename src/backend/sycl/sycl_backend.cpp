// The module for Intel GPUs, and for SYCL's CPU device.
#include <sycl/platform.hpp>
#include <sycl/usm/usm_pointer_info.hpp>

#include "backend/device_list.hpp"
#include "backend/module.hpp"
#include "backend/sycl/sycl_memory.hpp"
#include "backend/sycl/sycl_transfers.hpp"

namespace snug::oneapi {
namespace {

// The devices of one platform, in its default context: the one that `sycl::queue(device)` uses.
struct Machine {
  std::vector<sycl::device> devices;
  sycl::context context;
  SyclStreams::Finder find_owner;

  [[nodiscard]] const sycl::device& at(int index) const {
    return devices.at(static_cast<std::size_t>(index));
  }
  [[nodiscard]] std::optional<int> index_of(const sycl::device& device) const {
    const auto found = std::ranges::find(devices, device);
    if (found == devices.end()) return {};
    return static_cast<int>(found - devices.begin());
  }
};

class SyclDevice final : public Device {
 public:
  SyclDevice(const Machine& machine, int index)
      : machine_(machine),
        device_(machine.at(index)),
        memory_(device_, machine.context, sycl::usm::alloc::device),
        managed_(device_, machine.context, sycl::usm::alloc::shared),
        pinned_(machine.context),
        streams_(device_, machine.context, machine.find_owner),
        transfers_(streams_, index) {}

  [[nodiscard]] std::string name() const override {
    return checked("get_info", [&] { return device_.get_info<sycl::info::device::name>(); });
  }

  // SYCL has no say in how the host caches memory, so write-combined is plain pinned.
  Memory& memory(Kind kind) override {
    if (kind == Kind::device) return memory_;
    if (!device_.has(kind == Kind::managed ? sycl::aspect::usm_shared_allocations
                                           : sycl::aspect::usm_host_allocations)) {
      fail(Cause::unsupported, "{} has no {} memory", name(), name_of(kind));
    }
    if (kind == Kind::managed) return managed_;
    return pinned_;
  }
  SyclStreams& streams() override { return streams_; }
  Transfers& transfers() override { return transfers_; }

  void register_host(Span span, bool /*read_only*/) override {
    if (!can_register()) return;
    checked("prepare_for_device_copy", [&] {
      experimental::prepare_for_device_copy(to_pointer(span.address), span.size, machine_.context);
    });
  }

  void unregister_host(Span span) override {
    if (!can_register()) return;
    checked("release_from_device_copy", [&] {
      experimental::release_from_device_copy(to_pointer(span.address), machine_.context);
    });
  }

  // Registering speeds up copies, and does not promise kernels anything.
  Address device_address(Address host) override {
    const sycl::usm::alloc kind = checked("get_pointer_type", [&] {
      return sycl::get_pointer_type(to_pointer(host), machine_.context);
    });
    return kind == sycl::usm::alloc::unknown ? 0 : host;
  }

  // Under OpenCL the runtime ends the process at this question.
  bool can_access(int peer) override {
    if (device_.get_backend() == sycl::backend::opencl) return false;
    return checked("can_access_peer", [&] {
      return device_.ext_oneapi_can_access_peer(machine_.at(peer),
                                                sycl::ext::oneapi::peer_access::access_supported);
    });
  }

  // SYCL calls a second enabling invalid, and the program may have done the first.
  void enable_access(int peer) override {
    checked("enable_peer_access", [&] {
      try {
        device_.ext_oneapi_enable_peer_access(machine_.at(peer));
      } catch (const sycl::exception& error) {
        if (error.code() != sycl::errc::invalid) throw;
      }
    });
  }

 private:
  // Under OpenCL, copies take ordinary memory as it is.
  [[nodiscard]] bool can_register() const {
    return device_.get_backend() == sycl::backend::ext_oneapi_level_zero;
  }

  const Machine& machine_;
  sycl::device device_;
  SyclMemory memory_;
  SyclMemory managed_;
  PinnedMemory pinned_;
  SyclStreams streams_;
  SyclTransfers transfers_;
};

class SyclBackend final : public Backend {
 public:
  explicit SyclBackend(const std::vector<sycl::device>& devices)
      : machine_{devices, sycl::queue(devices.front()).get_context(),
                 [this](const sycl::queue& queue) -> SyclStreams& { return owner_of(queue); }},
        devices_(static_cast<int>(devices.size())) {}

  [[nodiscard]] const char* name() const override { return "sycl"; }
  [[nodiscard]] int device_count() const override { return devices_.count(); }
  [[nodiscard]] bool streams_have_copies() const override { return true; }
  SyclDevice& device(int index) override {
    return checked("queue", [&]() -> SyclDevice& { return devices_.start(index, machine_); });
  }

  [[nodiscard]] std::string identity(int index) const override {
    return checked("get_info", [&] {
      const sycl::device& device = machine_.at(index);
      return device.has(sycl::aspect::ext_intel_device_info_uuid)
                 ? identity_of(device.get_info<sycl::ext::intel::info::device::uuid>())
                 : fmt::format("sycl-{}", index);
    });
  }

  std::optional<Origin> origin_of(Address address) override {
    return checked("get_pointer_type", [&]() -> std::optional<Origin> {
      const sycl::usm::alloc kind = sycl::get_pointer_type(to_pointer(address), machine_.context);
      if (kind == sycl::usm::alloc::unknown) return {};
      if (kind == sycl::usm::alloc::host) return Origin{.kind = Kind::pinned};
      const sycl::device owner = sycl::get_pointer_device(to_pointer(address), machine_.context);
      return Origin{.kind = kind == sycl::usm::alloc::shared ? Kind::managed : Kind::device,
                    .device = machine_.index_of(owner).value_or(0)};
    });
  }

 private:
  SyclStreams& owner_of(const sycl::queue& queue) {
    const std::optional<int> index = machine_.index_of(queue.get_device());
    if (!index || queue.get_context() != machine_.context) {
      fail(Cause::invalid_argument,
           "a SYCL queue must be of one of the backend's devices, in its platform's default "
           "context");
    }
    return device(*index).streams();
  }

  const Machine machine_;
  DeviceList<SyclDevice> devices_;
};

// Of the first platform that has any. A GPU appears under both Level Zero and OpenCL, and only the
// former has virtual memory.
std::vector<sycl::device> find_devices(sycl::info::device_type type) {
  std::vector<sycl::platform> platforms = sycl::platform::get_platforms();
  const auto level_zero = std::ranges::find(platforms, sycl::backend::ext_oneapi_level_zero,
                                            &sycl::platform::get_backend);
  if (level_zero != platforms.end()) std::rotate(platforms.begin(), level_zero, level_zero + 1);
  for (const sycl::platform& platform : platforms) {
    std::vector<sycl::device> devices = platform.get_devices(type);
    std::erase_if(devices, [](const sycl::device& device) {
      return !device.has(sycl::aspect::usm_device_allocations);
    });
    if (!devices.empty()) return devices;
  }
  return {};
}

std::unique_ptr<Backend> open(bool gpu_only) {
  return checked("get_platforms", [&] {
    std::vector<sycl::device> devices = find_devices(sycl::info::device_type::gpu);
    if (devices.empty() && !gpu_only) devices = find_devices(sycl::info::device_type::cpu);
    if (devices.empty())
      fail(Cause::unavailable, "SYCL found no GPU or CPU device with unified memory");
    return std::make_unique<SyclBackend>(devices);
  });
}

}  // namespace
}  // namespace snug::oneapi

extern "C"
    [[gnu::visibility("default")]] const snug::Module snug_module{.open = snug::oneapi::open};
