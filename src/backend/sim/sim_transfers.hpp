#pragma once

#include <span>

#include "backend/sim/sim_streams.hpp"

namespace snug::sim {

// The bytes move at once, but the stream goes on using the memory until it finishes.
class SimTransfers final : public Transfers {
 public:
  SimTransfers(Model& model, SimStreams& streams, int device)
      : model_(model), streams_(streams), device_(device) {}

  void copy(Address to, Address from, std::size_t size, StreamHandle stream) override;
  void fill(Span span, std::uint32_t pattern, std::size_t width, StreamHandle stream) override;
  void prefetch(Span span, int place, StreamHandle stream) override;
  void advise(Span span, Advice advice, int place) override;

 private:
  enum class Direction : std::uint8_t { read, write };

  void move(Direction direction, Address address, std::span<std::byte> bytes, StreamHandle stream);
  void copy_between_pages(Address to, Address from, std::size_t size, StreamHandle stream);
  void note(const Hint& hint);

  Model& model_;
  SimStreams& streams_;
  const int device_;
};

}  // namespace snug::sim
