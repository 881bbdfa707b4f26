#pragma once

#include "backend/backend.hpp"
#include "backend/cuda/abi.hpp"

namespace snug::cuda {

// Streams and events of one device's primary context.
class CudaStreams final : public Streams {
 public:
  CudaStreams(Backend& backend, Context context) : backend_(backend), context_(context) {}

  StreamIdentity identify(StreamHandle stream) override;
  Streams& owner(StreamHandle stream) override;
  StreamHandle create_stream() override;
  void destroy_stream(StreamHandle stream) override;
  EventHandle create_event() override;
  void destroy_event(EventHandle event) override;
  bool in_capture(StreamHandle stream) override;
  void record(EventHandle event, StreamHandle stream) override;
  void record_device(EventHandle event) override;
  [[nodiscard]] bool record_device_may_wait() const override;
  bool query(EventHandle event) override;
  void wait(EventHandle event) override;
  void order_after(StreamHandle stream, EventHandle event) override;
  void synchronize(StreamHandle stream) override;

 private:
  Backend& backend_;
  Context context_;
};

}  // namespace snug::cuda
