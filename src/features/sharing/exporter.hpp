#pragma once

#include <list>

#include "features/sharing/lease.hpp"
#include "features/sharing/protocol.hpp"
#include "pages/page_store.hpp"
#include "runtime/feature.hpp"
#include "runtime/heap_lock.hpp"
#include "runtime/runtime.hpp"
#include "runtime/worker.hpp"

namespace snug::sharing {

// Gives out tickets, and from the first one on has a thread that answers those who present them.
class Exporter final : public Feature {
 public:
  explicit Exporter(Runtime& runtime);

  Ticket ticket_for(LockedHeap& locked, void* pointer);
  // Has the importers unmap the pages that they keep beyond a close, which this process may have
  // released. Waits for them, with a deadline.
  void recall();

  Locks locks() override { return {.inner = &leases_mutex_}; }
  // For good, as Worker::stop. What is open stays held.
  bool stop(std::optional<std::chrono::seconds> patience) override;

 private:
  struct Pinned {
    SharedPage shown;
    Address home = 0;
    PageHandle handle{};
  };
  struct Opening {
    LockedHeap* heap = nullptr;
    PageStore* store = nullptr;
    Span range;
    std::size_t size = 0;
    std::vector<Pinned> pages;  // Under the buffer, in order.
  };
  struct Client {
    Channel channel;
    std::map<HoldId, Opening> openings;
  };

  void serve();
  // Waits for something to do, and does it. False once stopped.
  bool serve_once();
  // False if the client has gone.
  bool answer(Client& client);
  void open(Client& client, const Question& question, HoldId hold);
  static void close(Client& client, HoldId hold);
  void keep(Lease lease);

  const AddressBook& book_;
  std::atomic<bool> has_exported_ = false;
  std::mutex leases_mutex_;
  std::vector<std::shared_ptr<Lease>> leases_;
  std::mutex mutex_;  // Guards the start and the stop.
  std::atomic<bool> stopped_ = false;
  std::optional<Owner> name_;
  Descriptor listener_;
  std::list<Client> clients_;  // The thread's own.
  Worker worker_;
};

}  // namespace snug::sharing
