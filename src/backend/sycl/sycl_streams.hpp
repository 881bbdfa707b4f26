#pragma once

#include <algorithm>
#include <atomic>
#include <functional>
#include <memory>
#include <mutex>
#include <sycl/properties/queue_properties.hpp>
#include <sycl/queue.hpp>
#include <unordered_map>

#include "backend/backend.hpp"
#include "backend/sycl/errors.hpp"

namespace snug::oneapi {

// A stream is a pointer to an in-order sycl::queue. SYCL has no default queue, no queue ids and no
// wait for a whole device, so this keeps a queue of its own, and a copy of each one it is shown.
class SyclStreams final : public Streams {
 public:
  using Finder = std::function<SyclStreams&(const sycl::queue&)>;

  SyclStreams(const sycl::device& device, const sycl::context& context, Finder find_owner)
      : default_(context, device, rethrow_first, sycl::property::queue::in_order()),
        find_owner_(std::move(find_owner)) {
    known_.emplace(default_, default_stream_id);
  }

  sycl::queue& queue(StreamHandle stream) {
    return stream == nullptr ? default_ : *static_cast<sycl::queue*>(stream);
  }

  StreamIdentity identify(StreamHandle stream) override {
    return {.id = owner(stream).id_of(queue(stream)), .capturing = in_capture(stream)};
  }

  SyclStreams& owner(StreamHandle stream) override {
    return checked("get_device", [&]() -> SyclStreams& { return find_owner_(queue(stream)); });
  }

  StreamHandle create_stream() override {
    auto made = checked("queue", [&] {
      return std::make_unique<sycl::queue>(default_.get_context(), default_.get_device(),
                                           rethrow_first, sycl::property::queue::in_order());
    });
    StreamHandle stream = made.get();
    const std::scoped_lock lock(mutex_);
    created_.emplace(stream, std::move(made));
    return stream;
  }

  void destroy_stream(StreamHandle stream) override {
    // It outlives the lock, since the last copy of a queue may wait for its work.
    decltype(created_)::node_type gone;
    const std::scoped_lock lock(mutex_);
    gone = created_.extract(stream);
  }

  EventHandle create_event() override { return EventHandle{snug::to_address(new Barriers())}; }
  void destroy_event(EventHandle event) override { delete &barriers(event); }

  bool in_capture(StreamHandle stream) override { return is_recording(queue(stream)); }

  void record(EventHandle event, StreamHandle stream) override {
    barriers(event) = {barrier(queue(stream))};
  }

  void record_device(EventHandle event) override {
    Barriers all;
    const std::scoped_lock lock(mutex_);
    for (const auto& [each, id] : known_) {
      if (is_recording(each)) fail(Cause::unsupported, "cannot wait for a queue that is recording");
      all.push_back(barrier(each));
    }
    barriers(event) = std::move(all);
  }

  bool query(EventHandle event) override {
    return std::ranges::all_of(barriers(event), [](const sycl::event& each) {
      return checked("get_info", [&] {
        return each.get_info<sycl::info::event::command_execution_status>() ==
               sycl::info::event_command_status::complete;
      });
    });
  }

  void wait(EventHandle event) override {
    checked("wait", [&] { sycl::event::wait(barriers(event)); });
  }

  // A barrier with a wait list may block the host, which this way does not.
  void order_after(StreamHandle stream, EventHandle event) override {
    checked("submit", [&] {
      queue(stream).submit([&](sycl::handler& work) {
        work.depends_on(barriers(event));
        work.ext_oneapi_barrier();
      });
    });
  }

  // The errors of a program's own queue are for its own handler.
  void synchronize(StreamHandle stream) override {
    checked("wait",
            [&] { is_ours(stream) ? queue(stream).wait_and_throw() : queue(stream).wait(); });
  }

 private:
  using Barriers = std::vector<sycl::event>;
  static constexpr std::size_t min_crowd = 16;

  static void rethrow_first(const sycl::exception_list& errors) {
    if (errors.size() > 0) std::rethrow_exception(*errors.begin());
  }

  static Barriers& barriers(EventHandle event) {
    return *static_cast<Barriers*>(to_pointer(static_cast<Address>(event)));
  }

  static sycl::event barrier(sycl::queue queue) {
    return checked("barrier", [&] { return queue.ext_oneapi_submit_barrier(); });
  }

  static bool is_recording(const sycl::queue& queue) {
    return queue.ext_oneapi_get_state() == sycl::ext::oneapi::experimental::queue_state::recording;
  }

  bool is_ours(StreamHandle stream) {
    const std::scoped_lock lock(mutex_);
    return stream == nullptr || created_.contains(stream);
  }

  StreamId id_of(const sycl::queue& queue) {
    static std::atomic<StreamId> last_id = default_stream_id;
    const std::scoped_lock lock(mutex_);
    if (const auto found = known_.find(queue); found != known_.end()) return found->second;
    if (!queue.is_in_order()) {
      fail(Cause::invalid_argument, "a SYCL queue must be made with property::queue::in_order");
    }
    if (known_.size() >= crowd_) forget_abandoned();
    return known_.emplace(queue, ++last_id).first->second;
  }

  // A queue that nobody else holds can get no more work.
  void forget_abandoned() {
    std::erase_if(known_, [](const auto& entry) {
      const sycl::queue& each = entry.first;
      return sycl::detail::getSyclObjImpl(each).use_count() == 1 && !is_recording(each) &&
             checked("empty", [&] { return each.ext_oneapi_empty(); });
    });
    crowd_ = std::max(min_crowd, 2 * known_.size());
  }

  sycl::queue default_;
  const Finder find_owner_;
  std::mutex mutex_;  // Guards what follows.
  std::unordered_map<sycl::queue, StreamId> known_;
  std::unordered_map<StreamHandle, std::unique_ptr<sycl::queue>> created_;
  std::size_t crowd_ = min_crowd;
};

}  // namespace snug::oneapi
