#pragma once

#include "backend/sim/model.hpp"

namespace snug::sim {

// Streams whose work finishes when a test says so, or when somebody waits for it.
class SimStreams final : public Streams {
 public:
  SimStreams(Model& model, int index);

  // A different stream on each thread.
  static StreamHandle per_thread_stream() { return to_pointer(2); }

  StreamIdentity identify(StreamHandle stream) override;
  Streams& owner(StreamHandle stream) override;
  StreamHandle create_stream() override;
  void destroy_stream(StreamHandle stream) override;
  EventHandle create_event() override;
  void destroy_event(EventHandle event) override;
  bool in_capture(StreamHandle stream) override;
  void record(EventHandle event, StreamHandle stream) override;
  void record_device(EventHandle event) override;
  bool try_record_device(EventHandle event) override;
  void finish_stand_in(EventHandle event) override;
  void finish_stand_ins() override;
  bool finish_stand_ins_by(Deadline deadline) override;
  bool query(EventHandle event) override;
  void wait(EventHandle event) override;
  bool wait_until(EventHandle event, Deadline deadline) override;
  void order_after(StreamHandle stream, EventHandle event) override;
  void synchronize(StreamHandle stream) override;

  std::chrono::nanoseconds clock() override;

  // What some work sends over the link.
  struct Traffic {
    std::size_t to_host = 0;
    std::size_t to_device = 0;
  };
  void enqueue(StreamHandle stream, Work work, Traffic traffic = {0, 0});
  // Requires that no unfinished work touches `extents`, other than work that is ordered before what
  // `stream` gets next.
  void require_exclusive(StreamHandle stream, const std::vector<Extent>& extents);
  // The same for the host, which is ordered after nothing.
  void require_idle(const std::vector<Extent>& extents);
  // Whether all that its oldest kernel was ordered after has finished. `finish` does not ask.
  bool may_start_next(StreamHandle stream);
  void finish(StreamHandle stream, std::size_t kernels = unlimited);
  // Finishes some kernels of each stream, the destroyed ones included.
  void finish_all(std::size_t kernels = unlimited);
  // The work of a stalled stream waits for the host, so it does not finish before any deadline.
  void set_stalled(StreamHandle stream, bool stalled);
  void set_capturing(StreamHandle stream, bool capturing);
  std::size_t event_count();

 private:
  const std::shared_ptr<Queue>& queue(StreamHandle stream);
  Points& points(EventHandle event);
  Points all_work();
  void wait_for(const Points& points);
  bool wait_unless_stalled(const Points& points);
  void block_until(const Points& points);
  void require_ordered(const Points& before, const std::vector<Extent>& extents);

  Model& model_;
  const int index_;
  std::shared_ptr<Queue> default_queue_;
  std::map<std::uint64_t, std::shared_ptr<Queue>> thread_queues_;
  std::map<EventHandle, Points> events_;
  // Where the driver has no device events: the latest stand-in, and the events that are such.
  Points device_wait_;
  std::set<EventHandle> waited_for_;
};

}  // namespace snug::sim
