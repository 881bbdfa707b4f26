// What a backend gets for the calls it leaves out.
#include "backend/backend.hpp"

#include "base/error.hpp"
#include "base/nap.hpp"

namespace snug {

void Memory::no_pages() {
  fail(Cause::unsupported, "this kind of memory has no virtual memory calls");
}

PageHandle Memory::create_host_page(std::size_t /*size*/) {
  fail(Cause::unsupported, "this backend cannot map host memory at device addresses");
}

int Memory::export_page(PageHandle /*page*/) {
  fail(Cause::unsupported, "this backend cannot share memory between processes");
}

PageHandle Memory::import_page(int /*descriptor*/, std::size_t /*size*/) {
  fail(Cause::unsupported, "this backend cannot share memory between processes");
}

bool Streams::wait_until(EventHandle event, Deadline deadline) {
  while (!query(event)) {
    if (Deadline::clock::now() >= deadline) return false;
    nap(std::chrono::microseconds(20));
  }
  return true;
}

void Streams::order_after(StreamHandle /*stream*/, EventHandle event) {
  wait(event);
}

void Transfers::copy_box(const Box& box, StreamHandle stream) {
  box.for_each_row([&](Address to, Address from) { copy(to, from, box.width, stream); });
}

std::string identity_of(const Uuid& uuid) {
  std::string text = "GPU";
  for (std::size_t i = 0; i < uuid.size(); ++i) {
    const bool starts_group = i == 0 || (i >= 4 && i <= 10 && i % 2 == 0);
    text += fmt::format("{}{:02x}", starts_group ? "-" : "", uuid.at(i));
  }
  return text;
}

std::vector<Streams*> devices_in_use(Backend& backend) {
  std::vector<Streams*> devices;
  for (int index = 0; index < backend.device_count(); ++index) {
    if (!backend.in_use(index)) continue;
    Streams& device = backend.device(index).streams();
    if (device.reset_under_way() != Streams::Reset::of_idle_device) devices.push_back(&device);
  }
  return devices;
}

}  // namespace snug
