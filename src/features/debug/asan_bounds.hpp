#pragma once

#include "base/asan.hpp"
#include "core/events.hpp"

namespace snug {

// Follows a heap of ordinary host memory, and has AddressSanitizer forbid every held byte that is
// in no live buffer.
class AsanBounds {
 public:
  void apply(const HeapEvent& event) {
    const Span span = event.span;
    switch (event.change) {
      case Change::mapped:
      case Change::segment_added:
        if (fresh_.end() != span.address) flush(span.address);
        fresh_.size += span.size;
        break;
      case Change::allocated:
        if (fresh_.overlaps(span)) {
          asan::forbid({fresh_.address, minus_or_zero(span.address, fresh_.address)});
          fresh_ = {span.end(), minus_or_zero(fresh_.end(), span.end())};
        }
        flush();
        asan::forbid({span.address + event.block->requested, span.size - event.block->requested});
        asan::allow({span.address, event.block->requested});
        break;
      case Change::freed:
        asan::forbid(span);
        break;
      case Change::unmapped:
      case Change::segment_removed:
        flush();
        asan::allow(span);
        break;
      default:
        break;
    }
  }

  // Leaves the memory of a description as if the sanitizer had never heard of it.
  void undo(const HeapEvent& event) {
    flush();
    asan::allow(event.span);
  }

  void flush(Address next = 0) { asan::forbid(std::exchange(fresh_, {next, 0})); }

 private:
  // New memory is mostly for the next buffer. Forbidding it first would cost an eighth of its size.
  Span fresh_;
};

}  // namespace snug
