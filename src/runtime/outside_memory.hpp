#pragma once

#include <atomic>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <string>

#include "base/span.hpp"

namespace snug {

// The device memory that other libraries in the process have taken from a driver, as far as the
// hooks have seen. Thread-safe.
class OutsideMemory {
 public:
  struct Owner {
    int device = 0;
    std::string library;

    auto operator<=>(const Owner&) const = default;
  };
  enum class Figure : bool { current, peak };
  enum class Piece : bool { allocation, page };

  // One for each backend's name. It is never destroyed.
  static OutsideMemory& of(std::string_view backend);

  // An allocation is known by its address, and a page by its handle. A piece lasts until it has
  // been released once more than it was retained, and is nowhere mapped.
  void add(Piece piece, std::uintptr_t key, const Owner& owner, std::size_t size);
  void retain_page(std::uintptr_t page);
  void release(Piece piece, std::uintptr_t key);
  void note_mapping(Address address, std::uintptr_t page);
  void end_mappings(Span span);
  void end_allocations(int device);

  // A pool of the driver's, which is asked for its figures. `ask` runs under the lock.
  void add_pool(const void* pool, const Owner& owner, std::function<std::size_t(Figure)> ask);
  void remove_pool(const void* pool);

  // Such as "'libcublas.so.13' 32.00 MiB, 'python' 1.00 MiB", the largest first. Empty if nobody
  // has any.
  [[nodiscard]] std::string describe(int device, Figure figure);
  // By library. It waits for no lock and asks no pool, so it may give nothing, and a pool's figure
  // is that of the last `ask_pools`.
  [[nodiscard]] std::optional<std::map<std::string, std::size_t>> last_known(int device);
  [[nodiscard]] bool has_pools() const { return has_pools_; }
  void ask_pools();

 private:
  struct Total {
    std::size_t current = 0;
    std::size_t peak = 0;
  };
  struct Taken {
    Owner owner;
    std::size_t size = 0;
    std::size_t references = 1;
  };
  struct Pool {
    Owner owner;
    std::function<std::size_t(Figure)> ask;
    std::size_t last = 0;
  };
  using Key = std::pair<Piece, std::uintptr_t>;

  void drop_reference(const Key& key);
  [[nodiscard]] std::map<std::string, std::size_t> by_library(
      int device, Figure figure, const std::function<std::size_t(const Pool&)>& size_of) const;

  std::atomic<bool> has_pools_ = false;  // Or has had.
  std::mutex mutex_;
  std::map<Owner, Total> totals_;
  std::map<Key, Taken> pieces_;
  std::map<Address, std::uintptr_t> mappings_;
  std::map<const void*, Pool> pools_;
};

}  // namespace snug
