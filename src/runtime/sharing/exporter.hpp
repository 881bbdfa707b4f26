#pragma once

#include <chrono>
#include <list>
#include <map>
#include <mutex>
#include <optional>

#include "runtime/device_allocator.hpp"
#include "runtime/sharing/channel.hpp"
#include "runtime/worker.hpp"

namespace snug::sharing {

// Gives out tickets, and from the first one on has a thread that answers those who present them.
class Exporter {
 public:
  explicit Exporter(const AddressBook& book) : book_(book), worker_([this] { serve(); }) {}

  Ticket ticket_for(DeviceAllocator& heap, void* pointer);
  // For good, as Worker::stop. What is open stays held.
  bool stop(std::optional<std::chrono::seconds> patience = {});

 private:
  struct Opening {
    DeviceAllocator* heap = nullptr;
    Backing backing;
    std::size_t sent = 0;  // Pages.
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

  const AddressBook& book_;
  std::mutex mutex_;  // Guards the start and the stop.
  bool stopped_ = false;
  std::optional<Owner> name_;
  Descriptor listener_;
  Descriptor stop_signal_;
  std::list<Client> clients_;  // The thread's own.
  Worker worker_;
};

}  // namespace snug::sharing
