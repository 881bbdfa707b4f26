// The part of User that has pools, graphs, sleep and a second process.
#include <cstddef>

#include "model/host_memory.hpp"
#include "model/user.hpp"

namespace snug::model {
namespace {

// The driver's errors pass through, as they would not through C.
void* take_from_driver(void* machine, std::size_t size, int device) {
  return to_pointer(static_cast<sim::SimBackend*>(machine)->device(device).memory().allocate(size));
}

void give_to_driver(void* machine, void* pointer, std::size_t size, int device) {
  static_cast<sim::SimBackend*>(machine)->device(device).memory().release(to_address(pointer),
                                                                          size);
}

unsigned flags_of(const PoolPlan& plan) {
  return (plan.keeps_pages ? SNUG_KEEP_PAGES : 0) |
         (plan.spill == Spill::never ? SNUG_STAY_ON_DEVICE : 0) |
         (plan.spill == Spill::first ? SNUG_SPILL_FIRST : 0);
}

}  // namespace

PoolId User::create_pool(const PoolPlan& plan) {
  const snug_pool_options options{.struct_size = sizeof(options),
                                  .tag = plan.may_sleep ? tag : "",
                                  .strategy = name_of(plan.strategy),
                                  .allocate = plan.own_source ? take_from_driver : nullptr,
                                  .release = plan.own_source ? give_to_driver : nullptr,
                                  .context = machine_.get(),
                                  .flags = flags_of(plan)};
  PoolId pool = no_pool;
  require_ok(call([&] { return snug_create_pool(handle(), &options, &pool); }));
  pools_[pool] = plan;
  had_pools_ = true;
  return pool;
}

void User::release_pool(PoolId pool) {
  const snug_status status = call([&] { return snug_release_pool(handle(), pool); });
  if (!worked(status, capture_ && capture_->pool == pool)) return;
  log("release pool {}", pool);
  pools_.erase(pool);
  std::erase_if(graphs_, [&](const Graph& graph) { return graph.pool == pool; });
}

void User::begin_capture(PoolId pool, std::size_t lane) {
  const Lane& on = lanes_[lane];
  require_ok(call([&] { return snug_begin_capture(handle(), pool, on.device); }));
  device_of(on).streams().set_capturing(on.handle, true);
  log("begin capture into pool {} on stream {}", pool, on.number);
  graphs_.push_back({pool, on.device, {}});
  capture_ = {pool, lane};
  ever_captured_.insert(on.number);
}

void User::end_capture() {
  log("end capture");
  const Capturing ended = std::exchange(capture_, std::nullopt).value_or(Capturing{});
  const Lane& on = lanes_[ended.lane];
  device_of(on).streams().set_capturing(on.handle, false);
  require_ok(call([&] { return snug_end_capture(handle(), ended.pool, on.device); }));
}

void User::launch_graphs(PoolId pool, std::size_t lane) {
  const Lane& on = lanes_[lane];
  if (asleep_ || captured(on)) return;
  const std::vector<std::byte> before = bytes_of_graphs();
  for (const Graph& graph : graphs_) {
    if (graph.pool != pool || graph.device != on.device) continue;
    std::vector<const Region*> regions;
    for (const Region& region : graph.regions) {
      log("graph of pool {} has {:#x}", pool, region.address);
      require(ledger_.region(region).extents == region.extents, "a graph's memory changed");
      regions.push_back(&region);
    }
    queue(regions, on, Launch::Kind::graph);
    ++operations_["graph launch"];
  }
  require(bytes_of_graphs() == before, "a graph's contents changed");
}

snug_tag_info User::tag_info() {
  snug_tag_info info{.struct_size = sizeof(info)};
  const snug_status status = snug_get_tag_info(handle(), tag, &info);
  worked(status, last_error_has("no pool has the tag"));
  std::size_t live = 0;
  for (const Buffer& buffer : buffers()) live += buffer.may_sleep ? buffer.size : 0;
  require(info.live_bytes == live, "a tag's live bytes differ");
  return info;
}

void User::sleep(bool keep_contents) {
  ledger_.forget_history();
  const snug_status status = call([&] {
    const snug_status once = snug_sleep(handle(), tag, keep_contents ? 0 : SNUG_DROP_CONTENTS);
    if (once == SNUG_OK) return once;
    const host_memory::Exempt exempt;
    if (!keep_contents) ledger_.forget_sleepers_contents();
    ledger_.find_new_pages();
    if (!asleep_) follow_graphs_to_new_pages();
    return once;
  });
  const bool excused = status == SNUG_ERROR_OUT_OF_MEMORY || excused_by_capture(status) ||
                       last_error_has("no pool has the tag") || last_error_has("only the paged") ||
                       (!imports_.empty() && last_error_has("another process"));
  if (!worked(status, excused)) return;
  log("sleep");
  asleep_ = true;
  if (!keep_contents) ledger_.forget_sleepers_contents();
  ledger_.sleep();
  follow_graphs_to_new_pages();
  const snug_tag_info info = tag_info();
  require(info.held_bytes == 0, "a sleeping pool holds memory");
  if (info.live_bytes > 0) ++operations_[keep_contents ? "sleep" : "sleep without contents"];
}

void User::wake() {
  ledger_.forget_history();
  const snug_status status = call([&] { return snug_wake(handle(), tag); });
  if (status == SNUG_ERROR_OUT_OF_MEMORY) return;
  worked(status, last_error_has("no pool has the tag"));
  log("wake");
  asleep_ = false;
  ledger_.wake();
  follow_graphs_to_new_pages();
}

void User::follow_graphs_to_new_pages() {
  for (Graph& graph : graphs_) {
    for (Region& region : graph.regions) {
      const bool asleep = asleep_ && !machine_->origin_of(region.address);
      region = asleep ? Region{Span(region), {}} : ledger_.region(region);
    }
  }
}

// The guest knows nothing of our captures, and its wait for the device would break one.
void User::share(Address address, std::size_t lane) {
  if (capturing()) return;
  const Buffer& buffer = *ledger_.find(address);
  const Lane& on = lanes_[lane];
  snug_ticket ticket{};
  const snug_status status = call([&] { return snug_export(handle(), buffer.pointer(), &ticket); });
  if (!worked(status, status == SNUG_ERROR_UNSUPPORTED)) return;
  forged_ticket_ = ticket;
  forged_ticket_->bytes[offsetof(sharing::Ticket, secret)] ^= 1U;

  if (!guest_) guest_ = std::make_unique<Handles>(machine_, Settings{});
  void* pointer = nullptr;
  std::size_t size = 0;
  const bool sure = !faults_.planned();
  require_ok(
      call([&] { return snug_import(&guest_->handle(), &ticket, on.device, &pointer, &size); }));
  if (!sure) wait_for_the_exporter();
  const Region& theirs = imports_.emplace_back(ledger_.region({to_address(pointer), size}));
  require(theirs.extents == buffer.extents, "an import shows other memory");
  launch(theirs, on);
  ++operations_["import"];
}

// A close that fails is finished by the guest's next call.
void User::close_oldest_import() {
  if (capturing()) return;
  const Region& oldest = imports_.front();
  require(ledger_.region(oldest).extents == oldest.extents, "an import's memory changed");
  const Faults::Outcome outcome = faults_.attempt(
      [&] { return snug_close_import(&guest_->handle(), to_pointer(oldest.address)); });
  worked(outcome.status, outcome.struck);
  wait_for_the_exporter();
  require_ok(call([&] { return snug_trim(&guest_->handle(), 0, 0); }));  // For what lingers.
  imports_.pop_front();
}

// It answers in order, so once it has refused this, it has taken in every close.
void User::wait_for_the_exporter() {
  void* pointer = nullptr;
  const snug_ticket forged = forged_ticket_.value_or(snug_ticket{});
  const snug_status status = snug_import(&guest_->handle(), &forged, 0, &pointer, nullptr);
  require(!worked(status, status == SNUG_ERROR_INVALID_POINTER), "a forged ticket was taken");
}

}  // namespace snug::model
