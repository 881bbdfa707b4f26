// The part of User that allocates and frees.
#include <algorithm>

#include "api/status.hpp"
#include "model/user.hpp"

namespace snug::model {

const Lane* User::lane_numbered(std::uint64_t number) const {
  const auto found = std::ranges::find(lanes_, number, &Lane::number);
  return found != lanes_.end() ? &*found : nullptr;
}

void User::launch(const Region& region, const Lane& lane) {
  log("{} {:#x} on stream {}", captured(lane) ? "capture" : "launch", region.address, lane.number);
  if (captured(lane)) graphs_.back().regions.push_back(region);
  queue(std::array{&region}, lane, Launch::Kind::kernel);
}

Address User::allocate(const Order& order) {
  const Lane& lane = lanes_[order.lane];
  const bool sure = !faults_.planned();
  // Such a request, if it fails late, counts as an allocation and a free.
  if (!sure && captured(lane) && order.kind != Kind::device) ledger_.forget_history();
  void* pointer = nullptr;
  const snug_status status = request(order, pointer);
  if (!worked(status, may_refuse(order, status))) {
    if (status == SNUG_ERROR_OUT_OF_MEMORY && sure) check_shortage(order);
    return 0;
  }
  Buffer made{.device = lane.device, .kind = order.kind, .pool = order.pool};
  made.address = to_address(pointer);
  made.size = order.size;
  made.lane = order.any_stream ? 0 : lane.number;
  made.used = order.used;
  if (capture_ && captured(lane) && order.kind == Kind::device) made.pool = capture_->pool;
  made.may_sleep = made.pool != no_pool && pools_.at(made.pool).may_sleep;
  made.stays_on_device = made.pool != no_pool && pools_.at(made.pool).stays_on_device();
  log("allocate {:#x}: {} bytes of {} memory, stream {}, pool {}", made.address, made.size,
      name_of(made.kind), made.lane, made.pool);
  Buffer& buffer = ledger_.add(std::move(made));
  check_new(buffer, order);
  if (buffer.may_sleep || setup_.settings.spill)
    ledger_.stamp(buffer, static_cast<std::byte>(1 + (++stamps_ % 254)));
  if (order.used) launch(buffer, lane);
  return buffer.address;
}

snug_status User::request(const Order& order, void*& pointer) {
  const Lane& lane = lanes_[order.lane];
  const snug_malloc_options options{.struct_size = sizeof(options),
                                    .stream = order.any_stream ? any_stream() : lane.handle,
                                    .alignment = order.alignment,
                                    .device = lane.device,
                                    .pool = order.as_threads_pool ? no_pool : order.pool,
                                    .address = to_pointer(order.address)};
  snug_allocator* from = handle(order.kind, order.for_host);
  if (order.as_threads_pool) require_ok(snug_use_pool(from, order.pool, nullptr));
  hook_may_run_ = !faults_.planned() && !order.as_threads_pool;
  const snug_status status =
      call([&] { return snug_malloc_with(from, order.size, &options, &pointer); });
  hook_may_run_ = false;
  if (order.as_threads_pool) require_ok(snug_use_pool(from, no_pool, nullptr));
  return status;
}

bool User::may_refuse(const Order& order, snug_status status) const {
  if (status == SNUG_ERROR_INVALID_ARGUMENT) {
    return (asleep_ && last_error_has("asleep")) || order.address != 0;
  }
  return status == SNUG_ERROR_OUT_OF_MEMORY || excused_by_capture(status);
}

// Running out is right only if the pages that live buffers pin leave no room.
void User::check_shortage(const Order& order) {
  ++operations_["shortage"];
  if (had_pools_ || !imports_.empty()) return;
  LockedHeap& heap = handles_->runtime.heaps.at(lanes_[order.lane].device, order.kind);
  std::size_t most = std::min(heap.memory().info().total, heap.limits().hard);
  // One page may fit neither side.
  if (setup_.settings.spill && order.kind == Kind::device) {
    most = minus_or_zero(most + spill_limit(),
                         tuning::largest_page + (3 * setup_.machine.traits.mapping_margin));
  }
  if (order.size > most) return;
  require(heap.stats().pending() == 0, "out of memory with frees pending");
  snug::trim(heap, 0);
  require(order.size + order.alignment + (4 * mib) + heap.stats().backed() > most,
          "out of memory with enough free");
}

void User::check_new(const Buffer& buffer, const Order& order) {
  const Lane& lane = lanes_[order.lane];
  require(buffer.address % std::max(order.alignment, min_alignment) == 0, "misaligned");
  require(order.address == 0 || order.address == buffer.address, "not at its address");
  const auto apart = [&](const Region& other) {
    return std::ranges::find_first_of(buffer.extents, other.extents, &sim::Extent::overlaps) ==
           buffer.extents.end();
  };
  require(std::ranges::all_of(imports_, apart), "memory reused while another process has it");
  for (const Graph& graph : graphs_) {
    const auto shared = std::ranges::find_if_not(graph.regions, apart);
    if (graph.pool == buffer.pool || shared == graph.regions.end()) continue;
    throw std::logic_error(
        fmt::format("memory reused while a graph has it at {:#x}", shared->address));
  }
  if (order.for_host || order.any_stream || (captured(lane) && order.kind != Kind::device)) {
    device_of(lane).streams().require_idle(buffer.extents);
  } else if (!captured(lane)) {
    device_of(lane).streams().require_exclusive(lane.handle, buffer.extents);
  }
  ++operations_[captured(lane) ? "captured allocation" : name_of(order.kind)];
  if (order.address != 0) ++operations_["allocation at an address"];
}

void User::free(Address address, Way way, std::size_t other_lane) {
  const Buffer& buffer = *ledger_.find(address);
  const Lane* own = lane_numbered(buffer.lane);
  const Lane& other = lanes_[other_lane];
  const bool usable = other.device == buffer.device || other.created;
  StreamHandle stream = own != nullptr ? own->handle : any_stream();
  // A buffer for any stream is used on one that its free does not know of.
  if (buffer.lane == 0 || !usable) way = Way::own_stream;
  log("free {:#x} in way {}, other stream {}", address, static_cast<int>(way), other.number);
  if (way == Way::deferred || way == Way::handed_over) {
    if (way == Way::handed_over && !buffer.asleep && !captured(other)) launch(buffer, other);
    free_deferred(address, way == Way::handed_over ? SNUG_HANDED_OVER : 0);
    return;
  }
  if (way == Way::other_stream) {
    const auto record = [&] { return snug_record_stream(handle(), buffer.pointer(), stream); };
    const snug_status status = buffer.used ? call(record) : SNUG_OK;
    if (!worked(status, excused_by_capture(status))) return;
  }
  if (way == Way::other_stream || way == Way::pluggable) stream = other.handle;

  std::optional<Event> unannounced;
  if (way == Way::after_unannounced_use && own != nullptr && other.device == buffer.device &&
      !buffer.asleep && !captured(other) && !captured(*own)) {
    launch(buffer, other);
    device_of(other).streams().record(unannounced.emplace(device_of(other).streams()).handle(),
                                      other.handle);
  }
  const snug_status status = free_in_this_way(buffer, way, stream);
  if (unannounced) device_of(other).streams().order_after(stream, unannounced->handle());
  if (worked(status, excused_by_capture(status))) ledger_.remove(address);
}

// Some errors come after the buffer is freed, and say so. The pluggable free cannot be repeated.
snug_status User::free_in_this_way(const Buffer& buffer, Way way, StreamHandle stream) {
  const auto once = [&] {
    if (way == Way::pluggable) {
      return status_of([&] {
        handles_->runtime.heaps.at(buffer.device, buffer.kind)
            .free_on_own_stream(buffer.pointer(), stream);
      });
    }
    const bool as_allocated = way == Way::as_allocated || way == Way::after_unannounced_use;
    return as_allocated ? snug_free_as_allocated(handle(), buffer.pointer())
                        : snug_free(handle(), buffer.pointer(), stream);
  };
  const Faults::Outcome outcome = faults_.attempt(once);
  if (outcome.status == SNUG_OK || (!outcome.struck && way != Way::pluggable))
    return outcome.status;
  require(outcome.struck || excused_by_capture(outcome.status), snug_last_error());
  ++operations_["failure"];
  if (way == Way::pluggable || last_error_has("the buffer was freed")) return SNUG_OK;
  check();
  return once();
}

// Setting a limit carries out the deferred frees, or waits for the thread that does.
void User::free_deferred(Address address, unsigned flags) {
  const std::size_t limit = HeapLock(handles_->runtime.heaps.at(0)).cache_limits().cache;
  const auto carry_out = [&] { return snug_set_cache_limit(handle(), 0, limit, nullptr); };
  bool queued = false;
  const auto queue = [&] {
    queued = snug_free_deferred(handle(), to_pointer(address), flags) == SNUG_OK;
    return queued ? carry_out() : SNUG_ERROR_OUT_OF_MEMORY;
  };
  const Faults::Outcome outcome = faults_.attempt(queue);
  worked(outcome.status, outcome.struck);
  if (outcome.struck) require_ok(queued ? carry_out() : queue());
  ledger_.remove(address);
  ++operations_["deferred free"];
}

void User::misuse(Address address) {
  const Buffer& buffer = *ledger_.find(address);
  snug_pointer_info info{.struct_size = sizeof(info)};
  require_ok(
      call([&] { return snug_get_pointer_info(handle(), to_pointer(buffer.end() - 1), &info); }));
  require(info.base == buffer.pointer() && info.size == buffer.size && info.device == buffer.device,
          "a pointer was mistaken");
  require(snug_free(handle(), to_pointer(address + 1), nullptr) == SNUG_ERROR_INVALID_POINTER,
          "an interior pointer was freed");
  const std::byte value{};
  require(snug_fill(handle(), buffer.pointer(), buffer.size + 1, &value, 1, buffer.device, nullptr,
                    0) == SNUG_ERROR_INVALID_ARGUMENT,
          "a fill went out of bounds");
}

}  // namespace snug::model
