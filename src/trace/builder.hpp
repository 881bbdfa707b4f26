#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <unordered_map>
#include <vector>

#include "trace/id_table.hpp"
#include "trace/trace.hpp"

namespace snug {

// Makes the trace of one device from a file's events, which name buffers, streams and pools by
// numbers of their own. Stream 0 is the default stream, and pool 0 is none.
class TraceBuilder {
 public:
  using Id = std::uint64_t;

  struct Buffer {
    std::size_t size = 0;
    Id stream = 0;
    StackId stack = no_stack;
    Id pool = 0;
    Manner manner;
  };

  // These are false, and do nothing, if the id is live already.
  [[nodiscard]] bool allocate(Id id, const Buffer& buffer);
  // The buffer has been live since before the first event.
  [[nodiscard]] bool inherit(Id id, const Buffer& buffer);
  // These are false, and do nothing, if the id is not live.
  [[nodiscard]] bool free(Id id, Id stream, Manner manner = {});
  [[nodiscard]] bool use(Id id, Id stream);
  [[nodiscard]] bool touch(Id id);  // The next launch names the buffer.
  [[nodiscard]] std::optional<std::size_t> size_of(Id id) const;

  // For files that name buffers by address, may start late, and may lack events. An allocation at
  // a live address frees what was there, and a free of one never met was live before the trace.
  void allocate_at(Id address, const Buffer& buffer);
  void free_at(Id address, const Buffer& buffer);
  [[nodiscard]] bool has_met(Id address) const { return met_.find(address) != nullptr; }
  void inherit_for_good(const Buffer& buffer);

  void step();
  void trim(std::size_t keep);
  void launch(Launch::Kind kind, std::uint32_t kernel);
  void move(Moved moved) { trace_.moves.push_back({trace_.events.size(), moved}); }
  // The builder fills in the position, the request and the live bytes.
  void fail(const Buffer& request, FailedRequest failure);

  // The reference lasts until another pool is met.
  TracePool& pool(Id id);
  void release_pool(Id id);
  // The pool's buffers are not live while it sleeps.
  void sleep(Id pool);
  void wake(Id pool);
  [[nodiscard]] std::size_t buffers_in(Id pool) const;

  // These hold for the events that follow.
  void set_time(double seconds);
  void set_held(std::size_t bytes);
  void set_spilled(std::size_t bytes);
  void note_expandable_segments() { trace_.has_expandable_segments = true; }
  void set_state(const Overhead& overhead) { trace_.state = overhead; }
  void set_capacity(std::size_t bytes) { trace_.capacity = bytes; }
  void warn(std::string warning) { trace_.warnings.push_back(std::move(warning)); }

  [[nodiscard]] std::uint64_t allocations() const { return trace_.allocations; }
  [[nodiscard]] std::size_t failures() const { return trace_.failures.size(); }
  [[nodiscard]] std::size_t live_before() const { return trace_.live_before; }

  Trace finish() &&;

 private:
  struct Pool {
    std::uint32_t index = 0;
    bool asleep = false;
    bool released = false;
    std::map<std::uint32_t, Id> buffers;  // By slot.
  };
  struct Live {
    TraceEvent event;
    Pool* pool = nullptr;
  };

  Live* add(Id id, const Buffer& buffer, bool before);
  TraceEvent event_of(const Buffer& buffer, bool before);
  void push(const TraceEvent& event);
  void push_before(const TraceEvent& event);
  void push_release(const Pool& pool);
  Pool& pool_of(Id id);
  SiteId site_of(const Site& site);
  std::uint32_t stream_of(Id id);
  void warn_of_oddities();

  Trace trace_;
  std::vector<TraceEvent> before_;
  std::vector<Id> touched_;
  IdTable<Live> live_;
  IdTable<bool> met_;
  std::vector<std::uint32_t> vacant_;
  std::unordered_map<Id, std::uint32_t> streams_;
  std::map<Id, Pool> pools_;
  std::map<Site, SiteId> sites_;
  std::optional<double> start_;
  std::size_t count_ = 0;  // Of events.
  std::size_t lost_frees_ = 0;
  std::size_t lost_allocations_ = 0;
};

}  // namespace snug
