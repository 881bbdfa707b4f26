// The part of User that queues work, and makes and destroys streams.
#include "model/user.hpp"

namespace snug::model {

void User::use_on(Address address, std::size_t lane, bool as_any_stream) {
  const Buffer& buffer = *ledger_.find(address);
  const Lane& user = lanes_[lane];
  if (user.number == buffer.lane && !captured(user)) return;
  // The kernel comes before or after the call, as in real programs. Either way it must be waited
  // for.
  const bool launch_first = !capturing() && buffer.size % 2 == 0;
  if (launch_first) launch(buffer, user);
  StreamHandle stream = as_any_stream && !captured(user) ? any_stream() : user.handle;
  const snug_status status =
      call([&] { return snug_record_stream_of(handle(), buffer.pointer(), user.device, stream); });
  if (worked(status, excused_by_capture(status)) && !launch_first) launch(buffer, user);
}

// Unlike a kernel, a fill or a copy needs no word to the allocator, whichever stream it is on.
void User::fill(Address address, std::size_t lane, std::byte value, bool wait) {
  Buffer& buffer = *ledger_.find(address);
  const Lane& on = lanes_[lane];
  buffer.stamp.reset();
  const snug_status status = call([&] {
    return snug_fill(handle(), buffer.pointer(), 1, &value, 1, on.device, on.handle,
                     wait ? SNUG_WAIT : 0);
  });
  if (on.device != buffer.device && status == SNUG_OK && buffer.kind == Kind::device)
    reached_by_peers_.insert(buffer.device);
  const bool out_of_reach = on.device != buffer.device && !setup_.machine.peer_access;
  if (!worked(status, excused_by_capture(status) || out_of_reach)) return;
  require(machine_->byte_at(address) == value, "a fill went astray");
  ledger_.stamp(buffer, value);
  ++operations_["fill"];
}

void User::copy(Address to, Address from, std::size_t lane, bool wait) {
  if (to == from) return;
  const Lane& on = lanes_[lane];
  ledger_.find(to)->stamp.reset();
  const snug_box box{.struct_size = sizeof(box), .width = 1, .height = 1, .depth = 1};
  const snug_status status = call([&] {
    return wait ? snug_copy_3d(handle(), to_pointer(to), to_pointer(from), &box, on.device,
                               on.handle, SNUG_WAIT)
                : snug_copy(handle(), to_pointer(to), to_pointer(from), 1, on.device, on.handle, 0);
  });
  if (!worked(status, excused_by_capture(status))) return;
  require(machine_->byte_at(to) == machine_->byte_at(from), "a copy went astray");
  if (setup_.settings.spill) ledger_.stamp(*ledger_.find(to), machine_->byte_at(to));
  ++operations_["copy"];
}

void User::hint(Address address, std::size_t lane) {
  const Buffer& buffer = *ledger_.find(address);
  const Lane& on = lanes_[lane];
  const snug_status advised = call([&] {
    return snug_advise(handle(), buffer.pointer(), buffer.size, SNUG_ADVICE_READ_MOSTLY, SNUG_HOST);
  });
  if (!worked(advised, buffer.kind != Kind::managed)) return;
  const snug_status status = call([&] {
    return snug_prefetch(handle(), buffer.pointer(), buffer.size, on.device, on.device, on.handle,
                         0);
  });
  if (worked(status, excused_by_capture(status))) ++operations_["prefetch"];
}

void User::register_and_unregister(int device) {
  std::array<std::byte, 64> own{};
  require_ok(call([&] { return snug_register_host(handle(), own.data(), own.size(), device, 0); }));
  require_ok(call([&] { return snug_unregister_host(handle(), own.data()); }));
  require(!machine_->origin_of(snug::to_address(own.data())), "a registration leaked");
}

void User::enable_peer(int device, int peer) {
  const snug_status status = call([&] { return snug_enable_peer_access(handle(), device, peer); });
  if (!worked(status, !setup_.machine.peer_access)) return;
  if (device != peer) reached_by_peers_.insert(peer);
  for (const Buffer& buffer : buffers()) {
    if (buffer.device != peer || buffer.asleep) continue;
    machine_->require_reachable(device, buffer.address, buffer.size);
  }
}

void User::finish_work(std::size_t lane, std::size_t kernels) {
  device_of(lanes_[lane]).streams().finish(lanes_[lane].handle, kernels);
}

void User::synchronize(std::size_t lane) {
  const Lane& on = lanes_[lane];
  worked(call([&] { return snug_synchronize(handle(), on.device, on.handle); }), captured(on));
}

void User::replace_stream(std::size_t lane, bool attach) {
  Lane& old = lanes_[lane];
  if (!old.created || captured(old)) return;
  if (old.attached) {
    require_ok(call([&] { return snug_detach_stream(handle(), old.device, old.handle); }));
  }
  sim::SimStreams& streams = device_of(old).streams();
  streams.destroy_stream(old.handle);
  Lane& fresh = old = {++last_lane_, old.device, streams.create_stream(), true};
  log("stream {} has handle {}, attached {}", fresh.number, fresh.handle, attach);
  if (!attach) return;
  const snug_status status =
      call([&] { return snug_attach_stream(handle(), fresh.device, fresh.handle); });
  fresh.attached = worked(status, excused_by_capture(status));
}

}  // namespace snug::model
