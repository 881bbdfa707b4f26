#include "model/host_memory.hpp"

#include <malloc.h>

#include <atomic>
#include <cstdlib>
#include <new>

#include "backend/sim/model.hpp"

namespace snug::model::host_memory {
namespace {

std::atomic<std::size_t> in_use = 0;
std::atomic<std::int64_t> countdown = -1;
thread_local int exemptions = 0;

void* take(std::size_t size, std::size_t alignment) {
  const bool counts = countdown >= 0 && exemptions == 0 && !sim::DriverLock::held_here();
  if (counts && countdown.fetch_sub(1) == 0) throw std::bad_alloc();
  void* pointer = alignment == 0 ? std::malloc(size) : memalign(alignment, size);
  if (pointer == nullptr) throw std::bad_alloc();
  in_use += malloc_usable_size(pointer);
  return pointer;
}

void give(void* pointer) {
  if (pointer != nullptr) in_use -= malloc_usable_size(pointer);
  std::free(pointer);
}

}  // namespace

std::size_t bytes_in_use() {
  return in_use;
}

void fail_after(std::uint64_t count) {
  countdown = static_cast<std::int64_t>(count);
}

std::optional<std::uint64_t> stop_failing() {
  const std::int64_t left = countdown.exchange(-1);
  return left >= 0 ? std::optional<std::uint64_t>(left) : std::nullopt;
}

Exempt::Exempt() {
  ++exemptions;
}

Exempt::~Exempt() {
  --exemptions;
}

}  // namespace snug::model::host_memory

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size) {
  return snug::model::host_memory::take(size, 0);
}
void* operator new(std::size_t size, std::align_val_t alignment) {
  return snug::model::host_memory::take(size, static_cast<std::size_t>(alignment));
}
// A sanitizer's own would not match the `delete` below.
void* operator new(std::size_t size, const std::nothrow_t& /*tag*/) noexcept {
  const snug::model::host_memory::Exempt exempt;
  return snug::model::host_memory::take(size, 0);
}
void operator delete(void* pointer) noexcept {
  snug::model::host_memory::give(pointer);
}
void operator delete(void* pointer, std::size_t /*size*/) noexcept {
  snug::model::host_memory::give(pointer);
}
void operator delete(void* pointer, std::align_val_t /*alignment*/) noexcept {
  snug::model::host_memory::give(pointer);
}
void operator delete(void* pointer, std::size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  snug::model::host_memory::give(pointer);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
