#include "backend/host/host_backend.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <system_error>

#include "base/error.hpp"
#include "base/text.hpp"

namespace snug {
namespace {

constexpr std::size_t huge_page = 2 * mib;

void check(bool ok, const char* call) {
  if (ok) return;
  const int code = errno;
  fail(code == ENOMEM ? Cause::out_of_memory : Cause::driver, "{} failed: {}", call,
       std::generic_category().message(code));
}

Address map_nothing(Address address, std::size_t size, int flags) {
  const void* result = mmap(to_pointer(address), size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  check(result != MAP_FAILED, "mmap");
  return to_address(result);
}

std::size_t physical_memory() {
  const long pages = sysconf(_SC_PHYS_PAGES);
  if (pages <= 0) return 8 * gib;
  return static_cast<std::size_t>(pages) * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

// Private anonymous memory, so a forked child gets a copy as it does with malloc. Such memory
// cannot alias. A page is a claim on capacity; the kernel supplies the memory at first touch.
class HostMemory final : public VirtualMemory {
 public:
  [[nodiscard]] MemoryTraits traits() const override {
    return {.granularity = huge_page, .range_size = 64 * gib, .can_alias = false};
  }

  MemoryInfo info() override { return {.free = total_ - claimed_, .total = total_}; }

  Address reserve(std::size_t size) override {
    const Address raw = map_nothing(0, size + huge_page, 0);
    const Address start = align_up(raw, huge_page);
    undo_on_failure(
        [&] {
          unreserve(start + size, raw + huge_page - start);
          if (start > raw) unreserve(raw, start - raw);
        },
        [&] { unreserve(raw, start + size - raw); });
    return start;
  }

  void unreserve(Address address, std::size_t size) override {
    check(munmap(to_pointer(address), size) == 0, "munmap");
  }

  PageHandle create_page(std::size_t size) override {
    std::size_t claimed = claimed_;
    do {
      if (size > total_ - claimed) {
        fail(Cause::out_of_memory, "the host has only {} of memory", format_size(total_));
      }
    } while (!claimed_.compare_exchange_weak(claimed, claimed + size));
    return {};
  }

  void release_page(PageHandle /*page*/, std::size_t size) override { claimed_ -= size; }

  void map(Address /*address*/, std::size_t /*size*/, PageHandle /*page*/) override {}

  void set_access(Address address, std::size_t size) override {
    check(mprotect(to_pointer(address), size, PROT_READ | PROT_WRITE) == 0, "mprotect");
  }

  // Mapping over the old memory frees it without ever leaving a hole that another mmap could take.
  void unmap(Address address, std::size_t size) override { map_nothing(address, size, MAP_FIXED); }

 private:
  const std::size_t total_ = physical_memory();
  std::atomic<std::size_t> claimed_ = 0;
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
};

class HostDevice final : public Device {
 public:
  [[nodiscard]] std::string name() const override { return "host memory"; }
  VirtualMemory& memory() override { return memory_; }
  Streams& streams() override { return streams_; }

 private:
  HostMemory memory_;
  HostStreams streams_;
};

class HostBackend final : public Backend {
 public:
  [[nodiscard]] const char* name() const override { return "host"; }
  [[nodiscard]] int device_count() const override { return 1; }
  Device& device(int /*index*/) override { return device_; }

 private:
  HostDevice device_;
};

}  // namespace

std::unique_ptr<Backend> open_host_backend() {
  return std::make_unique<HostBackend>();
}

}  // namespace snug
