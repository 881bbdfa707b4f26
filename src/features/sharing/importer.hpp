#pragma once

#include "features/graphs/graphs.hpp"
#include "features/sharing/lease.hpp"
#include "features/sharing/mirror.hpp"
#include "features/sharing/protocol.hpp"
#include "features/sharing/spent_files.hpp"
#include "pages/page_store.hpp"

namespace snug::sharing {

// The buffers of other processes that are mapped in this one.
class Importer final : public Feature {
 public:
  Importer(Runtime& runtime, Graphs& graphs);

  Span open(const Ticket& ticket, int device);
  void close_buffer(Address address);
  void close() override;
  // Lets go of what is closed, unless a capture is in the way. Whatever fails is tried again next
  // time.
  void sweep();
  // Unmaps the pages that linger.
  void trim();
  bool stop(std::optional<std::chrono::seconds> patience) override {
    return worker_.stop(patience);
  }

 private:
  struct Import {
    Owner name{};
    std::shared_ptr<Channel> owner;
    HoldId hold = 0;
    Mirror* mirror = nullptr;
    std::vector<Address> pages;  // That it uses in the mirror.
    Span buffer;
  };
  using Imports = std::list<Import>;
  using RangeKey = std::tuple<Owner, int, Address, std::size_t>;  // With our device.

  std::shared_ptr<Channel> channel_to(const Owner& owner);
  Mirror& mirror_of(const Owner& owner, Span range, int device);
  void fetch(Import& import, const Ticket& ticket, int device);
  void let_go(Import& import);
  // Under the lock.
  void drop_unused(Mirror::Time time, const std::optional<Owner>& of = {});
  void give_back(Mirror::Time time, const std::optional<Owner>& of = {});
  void end_leases();
  // A step of the reclaimer.
  bool make_room(const Demand& demand);

  Runtime& runtime_;
  Graphs& graphs_;
  std::timed_mutex mutex_;  // Guards what follows, and keeps each question next to its answer.
  // One for all buffers of an owner, since there may be more of them than a process has files.
  std::map<Owner, std::weak_ptr<Channel>> channels_;
  std::map<RangeKey, Mirror> mirrors_;
  std::multimap<Address, Imports> open_;  // One each. A buffer may be open several times.
  Imports closed_;
  std::map<Owner, std::pair<Lease, Mirror::Time>> leases_;  // With the last close.
  std::atomic<bool> has_imported_ = false;
  SpentFiles spent_;
  Worker worker_;
};

}  // namespace snug::sharing
