// What a backend gets for the calls it leaves out.
#include "backend/backend.hpp"

#include "base/error.hpp"
#include "base/nap.hpp"

namespace snug {
namespace {

[[noreturn]] void lacks_pages() {
  fail(Cause::unsupported, "this kind of memory has no virtual memory calls");
}

}  // namespace

Address Memory::reserve(std::size_t /*size*/) {
  lacks_pages();
}
void Memory::unreserve(Address /*address*/, std::size_t /*size*/) {
  lacks_pages();
}
PageHandle Memory::create_page(std::size_t /*size*/) {
  lacks_pages();
}
void Memory::release_page(PageHandle /*page*/, std::size_t /*size*/) {
  lacks_pages();
}
void Memory::map(Address /*address*/, std::size_t /*size*/, PageHandle /*page*/) {
  lacks_pages();
}
void Memory::set_access(Address /*address*/, std::size_t /*size*/) {
  lacks_pages();
}
void Memory::unmap(Address /*address*/, std::size_t /*size*/) {
  lacks_pages();
}
void Memory::grant(Address /*address*/, std::size_t /*size*/, int /*peer*/) {
  lacks_pages();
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

}  // namespace snug
