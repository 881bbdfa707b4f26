#include "api/handle.hpp"

#include <atomic>

namespace snug {
namespace {

std::atomic<const snug_allocator*> made = nullptr;

snug_allocator* make_default() {
  auto* allocator = new snug_allocator(settings_from_environment());
  made = allocator;
  return allocator;
}

}  // namespace

snug_allocator& default_allocator() {
  static snug_allocator* const allocator = make_default();
  return *allocator;
}

bool is_default_allocator(const snug_allocator* allocator) {
  return allocator == made;
}

}  // namespace snug
