#pragma once

#include <string>

#include "heap/heap.hpp"
#include "heap/journal.hpp"

namespace snug::recording {

class Recorder;

struct HeapFacts {
  int device = 0;
  Kind kind = Kind::device;
  std::size_t total = 0;
  std::size_t limit = unlimited;
  StrategyName strategy = StrategyName::paged;
  std::string name;  // Of the device.
};

// Turns what one heap does into records. Every call comes under that heap's lock.
class HeapRecorder final : public Journal {
 public:
  HeapRecorder(Recorder& recorder, const HeapFacts& facts);

  void allocated(const Block& block, const Request& request) noexcept override;
  void inherited(const Block& block) noexcept override;
  void freed(const Block& block, const Stream& stream, bool wary) noexcept override;
  void used(const Block& block, StreamId stream) noexcept override;
  void pool_opened(const Arena& arena) noexcept override;
  void pool_captured(const Arena& arena) noexcept override;
  void pool_released(const Arena& arena) noexcept override;
  void pool_slept_or_woke(const Arena& arena) noexcept override;
  void held(std::size_t bytes) noexcept override;

  void trimmed(std::size_t keep) noexcept;
  void failed(const Request& request, std::size_t held_bytes, std::size_t device_free,
              std::size_t limit) noexcept;

 private:
  template <typename... Fields>
  void add(const Fields&... fields);

  Recorder& recorder_;
  const std::uint64_t heap_;
};

}  // namespace snug::recording
