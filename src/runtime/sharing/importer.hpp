#pragma once

#include <list>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "runtime/sharing/channel.hpp"

namespace snug {
class Runtime;
}

namespace snug::sharing {

// The buffers of other processes that are mapped in this one.
class Importer {
 public:
  explicit Importer(Runtime& runtime) : runtime_(runtime) {}

  Span open(const Ticket& ticket, int device);
  void close(Address address);
  void close_all();
  // Unmaps what is closed, unless a capture is in the way. Whatever fails is tried again next time.
  void sweep();

 private:
  struct Mapping : Span {
    PageHandle handle{};
    bool mapped = false;
  };

  struct Import {
    std::shared_ptr<Channel> owner;
    HoldId hold = 0;
    Memory* memory = nullptr;
    Span range;
    std::vector<Mapping> pages;
    Span buffer;
  };

  using Imports = std::list<Import>;

  std::shared_ptr<Channel> channel_to(const Owner& owner);
  void fetch(Import& import, const Ticket& ticket, int device);
  static void unmap(Import& import);

  Runtime& runtime_;
  std::mutex mutex_;  // Guards what follows, and keeps each question next to its answer.
  // One for all buffers of an owner, since there may be more of them than a process has files.
  std::map<Owner, std::weak_ptr<Channel>> channels_;
  Imports open_;
  Imports closed_;
};

}  // namespace snug::sharing
