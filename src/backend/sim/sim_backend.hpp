// A strict model of a machine with GPUs. It has addresses but no bytes, refuses what real drivers
// forbid or leave undefined, and notices memory that is reused or unmapped under queued work.
#pragma once

#include <deque>
#include <string>
#include <vector>

#include "backend/sim/model.hpp"
#include "backend/sim/sim_memory.hpp"
#include "backend/sim/sim_streams.hpp"

namespace snug::sim {

class SimDevice final : public Device {
 public:
  explicit SimDevice(Model& model) : memory_(model), streams_(model) {}

  [[nodiscard]] std::string name() const override { return "simulated device"; }
  SimMemory& memory() override { return memory_; }
  SimStreams& streams() override { return streams_; }

  // Queues a kernel that touches these bytes.
  void launch(StreamHandle stream, Address address, std::size_t size) {
    streams_.enqueue(stream, {address, size, memory_.resolve(address, size)});
  }

  // Checks that these bytes were safe to hand to `stream` just now.
  void claim(StreamHandle stream, Address address, std::size_t size) {
    streams_.require_exclusive(stream, memory_.resolve(address, size));
  }

 private:
  SimMemory memory_;
  SimStreams streams_;
};

class SimBackend final : public Backend {
 public:
  explicit SimBackend(const Options& options = {}) : model_(options) {
    for (int i = 0; i < options.devices; ++i) devices_.emplace_back(model_);
  }

  [[nodiscard]] const char* name() const override { return "sim"; }
  [[nodiscard]] int device_count() const override { return model_.options.devices; }
  SimDevice& device(int index) override { return devices_.at(static_cast<std::size_t>(index)); }

  std::uint64_t calls(Call call) {
    const std::scoped_lock lock(model_.mutex);
    return model_.calls.at(static_cast<std::size_t>(call));
  }

  // Makes one call of this kind fail, after `after` more have gone through.
  void inject(Call call, std::uint64_t after, Cause cause = Cause::driver) {
    const std::scoped_lock lock(model_.mutex);
    model_.injections.push_back(
        {call, model_.calls.at(static_cast<std::size_t>(call)) + after, cause});
  }

  // Returns how many injected failures had not happened yet.
  std::size_t cancel_injections() {
    const std::scoped_lock lock(model_.mutex);
    return std::exchange(model_.injections, {}).size();
  }

  std::vector<std::string> violations() {
    const std::scoped_lock lock(model_.mutex);
    return model_.violations;
  }

 private:
  Model model_;
  std::deque<SimDevice> devices_;
};

}  // namespace snug::sim
