#pragma once

#include "features/graphs/graphs.hpp"
#include "features/sharing/channel.hpp"
#include "pages/page_store.hpp"

namespace snug::sharing {

// The buffers of other processes that are mapped in this one.
class Importer final : public Feature {
 public:
  Importer(Runtime& runtime, Graphs& graphs) : runtime_(runtime), graphs_(graphs) {}

  Span open(const Ticket& ticket, int device);
  void close_buffer(Address address);
  void close() override;
  // Unmaps what is closed, unless a capture is in the way. Whatever fails is tried again next time.
  void sweep();

 private:
  struct Import {
    explicit Import(Memory& device_memory) : memory(&device_memory) {}

    std::shared_ptr<Channel> owner;
    HoldId hold = 0;
    Memory* memory;
    HeapWide uncounted;  // The pages are in their owner's statistics.
    Usage usage{no_pool, uncounted};
    PageStore pages{{*memory, usage.counts()}, usage};
    Span range;
    Span buffer;
  };

  using Imports = std::list<Import>;

  std::shared_ptr<Channel> channel_to(const Owner& owner);
  void fetch(Import& import, const Ticket& ticket, int device);
  static void unmap(Import& import);

  Runtime& runtime_;
  Graphs& graphs_;
  std::mutex mutex_;  // Guards what follows, and keeps each question next to its answer.
  // One for all buffers of an owner, since there may be more of them than a process has files.
  std::map<Owner, std::weak_ptr<Channel>> channels_;
  Imports open_;
  Imports closed_;
};

}  // namespace snug::sharing
