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
  [[nodiscard]] bool record_device_may_wait() const override { return false; }
  bool query(EventHandle event) override;
  void wait(EventHandle event) override;
  bool wait_until(EventHandle event, Deadline deadline) override;
  void order_after(StreamHandle stream, EventHandle event) override;
  void synchronize(StreamHandle stream) override;

  void enqueue(StreamHandle stream, Work work);
  // Requires that no unfinished work touches `extents`, other than work that is ordered before what
  // `stream` gets next.
  void require_exclusive(StreamHandle stream, const std::vector<Extent>& extents);
  // The same for the host, which is ordered after nothing.
  void require_idle(const std::vector<Extent>& extents);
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
  void require_ordered(const Points& before, const std::vector<Extent>& extents);

  Model& model_;
  const int index_;
  std::shared_ptr<Queue> default_queue_;
  std::map<std::uint64_t, std::shared_ptr<Queue>> thread_queues_;
  std::map<EventHandle, Points> events_;
};

}  // namespace snug::sim
