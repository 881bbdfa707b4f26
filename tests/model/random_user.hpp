#pragma once

#include <cstdint>
#include <map>
#include <random>
#include <utility>
#include <vector>

#include "support/rig.hpp"

namespace snug {

// A program that follows the rules of stream order and otherwise does as it likes. It keeps books
// of its own, and throws on the first thing that is wrong.
class RandomUser {
 public:
  RandomUser(Rig& rig, std::uint64_t seed, bool inject_failures);

  void step();
  // Frees everything, and checks that a trim then leaves nothing with the driver.
  void finish();

 private:
  struct Buffer {
    void* pointer = nullptr;
    std::size_t size = 0;
    std::uint64_t stream = 0;  // Number of the stream it was allocated on.
    bool used = false;         // On that stream.
  };
  struct Lane {
    std::uint64_t number = 0;
    StreamHandle handle = nullptr;
    bool attached = false;
  };

  std::size_t below(std::size_t bound) { return random_() % bound; }
  const Lane& some_lane() { return lanes_[below(lanes_.size())]; }
  [[nodiscard]] const Lane* lane_numbered(std::uint64_t number) const;
  std::size_t some_size();

  void act();
  void allocate();
  void check_shortage(std::size_t size);
  void share(const Buffer& buffer);
  void fill(const Buffer& buffer);
  void free(std::size_t index);
  void replace_stream();
  void inject();
  void enter(const Buffer& buffer);
  void check_books();

  Rig& rig_;
  std::mt19937_64 random_;
  bool inject_failures_;
  bool wary_;  // Often frees as the adapters of frameworks do.
  std::uint64_t steps_ = 0;
  std::uint64_t last_lane_ = 0;
  std::vector<Lane> lanes_;
  std::vector<Buffer> buffers_;
  std::map<Address, Address> addresses_;                             // Live: begin to end.
  std::map<std::pair<PageHandle, std::size_t>, std::size_t> bytes_;  // The same within pages.
  std::map<void*, std::vector<sim::Extent>> extents_;
};

}  // namespace snug
