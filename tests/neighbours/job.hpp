#pragma once

#include "neighbours/child.hpp"
#include "support/eventually.hpp"
#include "support/instance.hpp"
#include "support/shared_card.hpp"

namespace snug {

inline std::ptrdiff_t entries_in(const char* folder) {
  return std::distance(std::filesystem::directory_iterator(folder), {});
}

// A program on the shared card. Its buffers are stamped, and checked when they are freed.
class Job {
 public:
  Job(SharedCard& card, SharedCard::Account& account)
      : backend_(std::make_shared<SharedCardBackend>(card, account)) {}

  void allocate(std::size_t size) {
    const Buffer buffer{{to_address(heap().allocate(size, nullptr)), size}, ++serial_};
    sim::SimDevice& device = backend_->machine.device(0);
    device.claim(nullptr, buffer.address, size);
    for_each_stamp(buffer, [](std::byte& byte, std::byte stamp) { byte = stamp; });
    device.launch(nullptr, buffer.address, size);
    buffers_.push_back(buffer);
  }

  // The newest first.
  void free_all_but(std::size_t count) {
    for (; buffers_.size() > count; buffers_.pop_back()) {
      for_each_stamp(buffers_.back(), [](std::byte byte, std::byte stamp) {
        if (byte != stamp) require(false, "a buffer has lost its contents");
      });
      heap().free(to_pointer(buffers_.back().address), nullptr);
    }
  }

  void cache(std::size_t size) {
    allocate(size);
    free_all_but(buffers_.size() - 1);
  }

  // Destroys the allocator, which must leave nothing behind.
  void close() {
    free_all_but(0);
    instance_.reset();
    for (const std::string& violation : backend_->machine.violations()) require(false, violation);
    require(entries_in("/proc/self/fd") == descriptors_, "a descriptor is left");
    wait_until([] { return !has_background_thread(); });  // It is listed a little beyond its join.
  }

  LockedHeap& heap() { return instance_->heaps.at(0); }

 private:
  struct Buffer : Span {
    std::size_t serial = 0;
  };

  static bool has_background_thread() {
    for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
      std::string name;
      std::getline(std::ifstream(task.path() / "comm"), name);
      if (name == "snugalloc") return true;
    }
    return false;
  }

  template <typename Visit>
  void for_each_stamp(const Buffer& buffer, const Visit& visit) {
    constexpr std::size_t stride = 16 * mib;
    for (std::size_t i = 0; i * stride < buffer.size + stride - 1; ++i) {
      const std::size_t offset = std::min(i * stride, buffer.size - 1);
      visit(backend_->machine.byte_at(buffer.address + offset),
            static_cast<std::byte>(1 + ((buffer.serial + (offset / stride)) % 255)));
    }
  }

  const std::ptrdiff_t descriptors_ = entries_in("/proc/self/fd");
  const std::shared_ptr<SharedCardBackend> backend_;
  std::unique_ptr<Instance> instance_ =
      std::make_unique<Instance>(backend_, parse_settings("neighbours:on"));
  std::vector<Buffer> buffers_;
  std::size_t serial_ = 0;
};

}  // namespace snug
