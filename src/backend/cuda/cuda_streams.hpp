#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/abi.hpp"
#include "backend/device_waits.hpp"

namespace snug::cuda {

// Streams and events of one device's primary context.
class CudaStreams final : public Streams {
 public:
  CudaStreams(Backend& backend, int index, Context context)
      : backend_(backend), index_(index), context_(context) {}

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
  void finish_stand_in(EventHandle event) override { waits_.wait(event); }
  void finish_stand_ins() override { waits_.wait_for_all(); }
  bool finish_stand_ins_by(Deadline deadline) override { return waits_.wait_for_all(deadline); }
  bool query(EventHandle event) override;
  void wait(EventHandle event) override;
  void order_after(StreamHandle stream, EventHandle event) override;
  void synchronize(StreamHandle stream) override;

 private:
  bool has_context() override { return backend_.in_use(index_); }
  void synchronize_device();

  Backend& backend_;
  int index_;
  Context context_;
  DeviceWaits waits_{[this] { synchronize_device(); }};  // Before CUDA 12.5.
};

}  // namespace snug::cuda
