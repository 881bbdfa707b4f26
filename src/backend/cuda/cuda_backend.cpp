#include "backend/cuda/cuda_backend.hpp"

#include "backend/cuda/cuda_memory.hpp"
#include "backend/cuda/cuda_streams.hpp"
#include "backend/cuda/cuda_transfers.hpp"
#include "backend/cuda/driver.hpp"
#include "backend/device_list.hpp"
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

// Whether kernels on every device find registered memory at the host's address, as they do the
// driver's own pinned memory.
bool registers_in_place(const Backend& backend) {
  for (int index = 0; index < backend.device_count(); ++index) {
    if (!device_has(index, attribute_registers) ||
        !device_has(index, attribute_registers_in_place)) {
      return false;
    }
  }
  return true;
}

class CudaDevice final : public Device {
 public:
  CudaDevice(Backend& backend, int index)
      : backend_(backend),
        context_(index),
        memory_(context_.device(), context_.get()),
        managed_(memory_, context_.get()),
        registered_(*this),
        pinned_(context_.get(), 0),
        write_combined_(context_.get(), host_write_combined),
        streams_(backend, index, context_.get()),
        transfers_(context_.device(), context_.get()) {}

  [[nodiscard]] std::string name() const override {
    std::array<char, 256> name{};
    driver().device_name(name.data(), name.size() - 1, context_.device());
    return name.data();
  }

  Memory& memory(Kind kind) override {
    if (kind == Kind::device) return memory_;
    if (kind == Kind::pinned && registers_in_place(backend_)) return registered_;
    if (kind == Kind::pinned) return pinned_;
    if (kind == Kind::write_combined) return write_combined_;
    if (!device_has(context_.device(), attribute_managed_memory)) {
      fail(Cause::unsupported, "{} has no managed memory", name());
    }
    return managed_;
  }
  Streams& streams() override { return streams_; }
  Transfers& transfers() override { return transfers_; }

  void register_host(Span span, bool read_only) override {
    // A device that does not know the flag refuses it, even for memory that does not need it.
    const bool flagged = read_only && device_has(context_.device(), attribute_registers_read_only);
    const UnsafeCallScope scope(context_.get());
    driver().host_register(to_pointer(span.address), span.size,
                           host_portable | host_mapped | (flagged ? host_read_only : 0));
  }

  void unregister_host(Span span) override {
    const UnsafeCallScope scope(context_.get());
    driver().host_unregister(to_pointer(span.address));
  }

  Address device_address(Address host) override {
    const ContextScope scope(context_.get());
    DevicePointer address = 0;
    const Result result = driver().host_device_pointer.unchecked(&address, to_pointer(host), 0);
    if (result == error_invalid_value) return 0;  // Pinned, but not mapped for this device.
    check(result, driver().host_device_pointer.symbol);
    return address;
  }

  bool can_access(int peer) override {
    int can = 0;
    driver().can_access_peer(&can, context_.device(), peer);
    return can != 0;
  }

  void enable_access(int peer) override {
    Context theirs = static_cast<CudaDevice&>(backend_.device(peer)).context_.get();
    const UnsafeCallScope scope(context_.get());
    const Result result = driver().enable_peer.unchecked(theirs, 0);
    if (result != error_peer_already_enabled) check(result, driver().enable_peer.symbol);
  }

 private:
  Backend& backend_;
  PrimaryContext context_;
  CudaMemory memory_;
  ManagedMemory managed_;
  host::PinnedMemory registered_;
  DriverPinnedMemory pinned_;
  DriverPinnedMemory write_combined_;
  CudaStreams streams_;
  CudaTransfers transfers_;
};

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(int count) : devices_(count) {}

  [[nodiscard]] const char* name() const override { return "cuda"; }
  [[nodiscard]] int device_count() const override { return devices_.count(); }
  Device& device(int index) override { return devices_.start(index, *this); }

  [[nodiscard]] std::string identity(int index) const override {
    Uuid uuid{};
    driver().device_uuid(uuid.data(), index);
    return identity_of(uuid);
  }

  [[nodiscard]] bool has_host_pages() const override { return true; }

  bool in_use(int index) override {
    unsigned flags = 0;
    int active = 0;
    driver().primary_state(index, &flags, &active);
    return active != 0;
  }

  // Needs no context, and so starts no device.
  std::optional<Origin> origin_of(Address address) override {
    unsigned type = 0;
    unsigned managed = 0;
    Origin origin;
    std::array asked{pointer_memory_type, pointer_is_managed, pointer_device, pointer_range_start,
                     pointer_range_size};
    std::array<void*, asked.size()> answers{&type, &managed, &origin.device, &origin.bounds.address,
                                            &origin.bounds.size};
    driver().pointer_attributes(asked.size(), asked.data(), answers.data(), address);
    if (type == 0) return {};
    if (type == memory_type_host) origin.kind = Kind::pinned;
    if (managed != 0) origin.kind = Kind::managed;
    if (!origin.bounds.contains({address, 1})) origin.bounds = {};
    return origin;
  }

 private:
  DeviceList<CudaDevice> devices_;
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
