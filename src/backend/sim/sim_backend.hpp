// A strict model of a machine with GPUs. It refuses what real drivers forbid or leave undefined,
// and notices memory that is reused or unmapped under queued work.
#pragma once

#include <unistd.h>

#include "backend/sim/model.hpp"
#include "backend/sim/sim_memory.hpp"
#include "backend/sim/sim_streams.hpp"
#include "backend/sim/sim_transfers.hpp"

namespace snug::sim {

class SimDevice final : public Device {
 public:
  SimDevice(Model& model, int index)
      : model_(model), index_(index), streams_(model, index), transfers_(model, streams_, index) {
    for (const Kind kind : kinds) memories_.emplace_back(model, index, kind);
  }

  [[nodiscard]] std::string name() const override { return "simulated device"; }
  SimMemory& memory(Kind kind) override { return memories_.at(static_cast<std::size_t>(kind)); }
  SimMemory& memory() { return memory(Kind::device); }
  SimStreams& streams() override { return streams_; }
  SimTransfers& transfers() override { return transfers_; }

  void register_host(Span span, bool /*read_only*/) override {
    const auto lock = model_.enter(Call::map);
    if (model_.origin_of(span.address)) fail(Cause::invalid_argument, "sim: pinned already");
    model_.registered.emplace(span.address, Origin{Kind::pinned, index_, span});
  }
  void unregister_host(Span span) override {
    const auto lock = model_.enter(Call::unmap);
    model_.require_unused(span);
    model_.require(model_.registered.erase(span.address) == 1, "not registered");
  }
  Address device_address(Address host) override { return host; }

  bool can_access(int /*peer*/) override { return model_.options.peer_access; }
  void enable_access(int peer) override {
    const auto lock = model_.enter(Call::grant);
    model_.require(can_access(peer) && peer != index_, "access for what is no peer");
    model_.peers.emplace(index_, peer);
  }

  // Queues a kernel that touches these bytes. Each of its passes over a host page crosses the link.
  void launch(StreamHandle stream, Address address, std::size_t size, std::size_t passes = 1) {
    std::unique_lock lock(model_.mutex);
    Work work{address, size, model_.resolve(address, size)};
    const std::size_t on_host = model_.host_bytes(work.extents);
    lock.unlock();
    streams_.enqueue(stream, std::move(work), {.to_device = passes * on_host});
  }

  std::size_t host_bytes(Address address, std::size_t size) {
    const std::scoped_lock lock(model_.mutex);
    return model_.host_bytes(model_.resolve(address, size));
  }

  // Checks that these bytes were safe to hand to `stream` just now.
  void claim(StreamHandle stream, Address address, std::size_t size) {
    streams_.require_exclusive(stream, memory().resolve(address, size));
  }
  void claim_for_host(Address address, std::size_t size) {
    streams_.require_idle(memory().resolve(address, size));
  }

 private:
  Model& model_;
  const int index_;
  std::deque<SimMemory> memories_;
  SimStreams streams_;
  SimTransfers transfers_;
};

class SimBackend final : public Backend {
 public:
  explicit SimBackend(const Options& options = {}) : model_(options) {
    for (int i = 0; i < options.devices; ++i) devices_.emplace_back(model_, i);
  }

  [[nodiscard]] const char* name() const override { return "sim"; }
  [[nodiscard]] int device_count() const override { return model_.options.devices; }
  SimDevice& device(int index) override { return devices_.at(static_cast<std::size_t>(index)); }
  [[nodiscard]] std::string identity(int index) const override {
    return fmt::format("sim-{}-{}", machine_, index);
  }
  [[nodiscard]] bool has_host_pages() const override { return true; }
  std::optional<Origin> origin_of(Address address) override {
    const std::scoped_lock lock(model_.mutex);
    return model_.origin_of(address);
  }

  // Checks that a kernel on `device` could use these bytes.
  void require_reachable(int device, Address address, std::size_t size) {
    const std::scoped_lock lock(model_.mutex);
    model_.resolve(address, size, device);
  }

  // One byte of any mapped memory, with no driver call and no queued work.
  std::byte& byte_at(Address address) {
    const std::scoped_lock lock(model_.mutex);
    const Extent extent = model_.resolve(address, 1).front();
    if (address < max_bytes) return *static_cast<std::byte*>(to_pointer(address));
    return model_.pages.at(extent.page).byte_at(extent.begin);
  }

  std::vector<Hint> hints() {
    const std::scoped_lock lock(model_.mutex);
    return model_.hints;
  }

  std::uint64_t calls(Call call) {
    const std::scoped_lock lock(model_.mutex);
    return model_.calls.at(static_cast<std::size_t>(call));
  }

  std::uint64_t stalls() {
    const std::scoped_lock lock(model_.mutex);
    return model_.stalls;
  }

  // Makes one call of this kind, or of any, fail after `after` more have gone through.
  void inject(std::optional<Call> call, std::uint64_t after, Cause cause = Cause::driver) {
    const std::scoped_lock lock(model_.mutex);
    model_.injections.push_back({call, after, cause});
  }

  // The calls that were made to fail since this was last asked.
  std::vector<Call> take_failed() {
    const std::scoped_lock lock(model_.mutex);
    return std::exchange(model_.failed, {});
  }

  // Cancels the failures that have not happened yet.
  std::vector<Injection> take_injections() {
    const std::scoped_lock lock(model_.mutex);
    return std::exchange(model_.injections, {});
  }
  std::size_t cancel_injections() { return take_injections().size(); }

  std::size_t stream_count() {
    const std::scoped_lock lock(model_.mutex);
    return model_.handles.size();
  }

  std::vector<std::string> violations() {
    const std::scoped_lock lock(model_.mutex);
    return model_.violations;
  }

 private:
  // No other process or backend shares it.
  const std::string machine_ = fmt::format("{}-{:x}", getpid(), to_address(this));
  Model model_;
  std::deque<SimDevice> devices_;
};

}  // namespace snug::sim
