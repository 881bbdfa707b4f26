#include "backend/host/host_backend.hpp"

#include <unistd.h>

#include <cstdlib>

#include "backend/host/system.hpp"
#include "base/error.hpp"
#include "base/fill.hpp"

namespace snug {
namespace {

// Anonymous memory cannot alias. A page is a claim on capacity, with no handle.
class HostMemory final : public Memory {
 public:
  [[nodiscard]] MemoryTraits traits() const override {
    return {.granularity = host::huge_page,
            .finest_page = static_cast<std::size_t>(sysconf(_SC_PAGESIZE)),
            .range_size = 64 * gib,
            .pages_are_cheap = true,
            .host_accessible = true};
  }
  MemoryInfo info() override { return host::unclaimed(); }
  std::optional<std::size_t> really_free() override { return host::available_memory("/"); }

  // A mapping each for small buffers would use up the process's mappings.
  Address allocate(std::size_t size) override {
    host::claim(size);
    Address address = 0;
    undo_on_failure([&] { address = size < host::huge_page ? from_malloc(size) : host::map(size); },
                    [&] { host::unclaim(size); });
    return address;
  }

  void release(Address address, std::size_t size) override {
    if (size < host::huge_page) {
      std::free(to_pointer(address));
    } else {
      host::unreserve({address, size});
    }
    host::unclaim(size);
  }

  Address reserve(std::size_t size) override { return host::reserve(size); }
  void unreserve(Address address, std::size_t size) override { host::unreserve({address, size}); }

  PageHandle create_page(std::size_t size) override {
    host::claim(size);
    return {};
  }
  void release_page(PageHandle /*page*/, std::size_t size) override { host::unclaim(size); }

  void map(Address /*address*/, std::size_t /*size*/, PageHandle /*page*/) override {}
  void set_access(Address address, std::size_t size) override { host::commit({address, size}); }
  void unmap(Address address, std::size_t size) override { host::decommit({address, size}); }

  // What came from malloc would stay locked after its release.
  bool wire(Address address, std::size_t size) override {
    return size >= host::huge_page && host::wire({address, size});
  }
  void unwire(Address address, std::size_t size) override { host::unwire({address, size}); }

 private:
  static Address from_malloc(std::size_t size) {
    constexpr std::size_t alignment = 512;
    void* pointer = nullptr;
    if (posix_memalign(&pointer, alignment, size) != 0) {
      fail(Cause::out_of_memory, "posix_memalign failed");
    }
    return to_address(pointer);
  }
};

// Host work is done when the call that did it returns, so all streams are one.
class HostStreams final : public Streams {
 public:
  StreamIdentity identify(StreamHandle /*stream*/) override { return {}; }
  Streams& owner(StreamHandle /*stream*/) override { return *this; }
  StreamHandle create_stream() override { return nullptr; }
  void destroy_stream(StreamHandle /*stream*/) override {}
  EventHandle create_event() override { return {}; }
  void destroy_event(EventHandle /*event*/) override {}
  bool in_capture(StreamHandle /*stream*/) override { return false; }
  void record(EventHandle /*event*/, StreamHandle /*stream*/) override {}
  void record_device(EventHandle /*event*/) override {}
  bool query(EventHandle /*event*/) override { return true; }
  void wait(EventHandle /*event*/) override {}
  void synchronize(StreamHandle /*stream*/) override {}
};

class HostTransfers final : public Transfers {
 public:
  void copy(Address to, Address from, std::size_t size, StreamHandle /*stream*/) override {
    std::memcpy(to_pointer(to), to_pointer(from), size);
  }
  void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle /*stream*/) override {
    repeat(std::as_bytes(std::span(&pattern, 1)).first(width), span);
  }
  // The memory has only one place to be.
  void prefetch(Span /*span*/, int /*place*/, StreamHandle /*stream*/) override {}
  void advise(Span /*span*/, Advice /*advice*/, int /*place*/) override {}
};

// The processor reaches all memory as it is, so the kinds are alike and nothing needs pinning.
class HostDevice final : public Device {
 public:
  [[nodiscard]] std::string name() const override { return "host memory"; }
  Memory& memory(Kind /*kind*/) override { return memory_; }
  Streams& streams() override { return streams_; }
  Transfers& transfers() override { return transfers_; }

  void register_host(Span /*span*/, bool /*read_only*/) override {}
  void unregister_host(Span /*span*/) override {}
  Address device_address(Address host) override { return host; }
  bool can_access(int /*peer*/) override { return false; }
  void enable_access(int /*peer*/) override {}

 private:
  HostMemory memory_;
  HostStreams streams_;
  HostTransfers transfers_;
};

class HostBackend final : public Backend {
 public:
  [[nodiscard]] const char* name() const override { return "host"; }
  [[nodiscard]] int device_count() const override { return 1; }
  Device& device(int /*index*/) override { return device_; }
  [[nodiscard]] std::string identity(int /*index*/) const override { return "host"; }
  std::optional<Origin> origin_of(Address /*address*/) override { return {}; }
  [[nodiscard]] bool has_driver() const override { return false; }

 private:
  HostDevice device_;
};

}  // namespace

std::unique_ptr<Backend> open_host_backend() {
  return std::make_unique<HostBackend>();
}

}  // namespace snug
