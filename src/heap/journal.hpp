#pragma once

#include <cstddef>

#include "heap/block.hpp"

namespace snug {

struct Request;
struct Stream;

// What was asked of a heap, in full and in order, so that it can be asked again. An Observer hears
// only what became of the memory. Each call comes in the middle of a change to the heap, and may
// not call it.
class Journal {
 public:
  virtual ~Journal() = default;

  virtual void allocated(const Block& block, const Request& request) noexcept = 0;
  // It was live when the journal began.
  virtual void inherited(const Block& block) noexcept = 0;
  // A wary free is one on a distrusted stream.
  virtual void freed(const Block& block, const Stream& stream, bool wary) noexcept = 0;
  virtual void used(const Block& block, StreamId stream) noexcept = 0;

  virtual void pool_opened(const Arena& arena) noexcept = 0;
  virtual void pool_captured(const Arena& arena) noexcept = 0;
  virtual void pool_released(const Arena& arena) noexcept = 0;
  virtual void pool_slept_or_woke(const Arena& arena) noexcept = 0;

  virtual void held(std::size_t bytes) noexcept = 0;
};

}  // namespace snug
