#include "backend/host/system.hpp"

#include <sched.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <system_error>
#include <thread>

#include "base/error.hpp"

namespace snug::host {
namespace {

void check(bool ok, const char* call) {
  if (ok) return;
  const int code = errno;
  // EAGAIN is mmap's word for too much locked memory, and madvise's for too many mappings.
  fail(code == ENOMEM || code == EAGAIN ? Cause::out_of_memory : Cause::driver, "{} failed: {}",
       call, std::generic_category().message(code));
}

Address map_nothing(Address address, std::size_t size, int flags) {
  const void* result = mmap(to_pointer(address), size, PROT_NONE,
                            MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | flags, -1, 0);
  check(result != MAP_FAILED, "mmap");
  return to_address(result);
}

std::size_t page_size() {
  return static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

Span whole_pages(Span span) {
  const Address begin = align_up(span.address, page_size());
  return {begin, minus_or_zero(align_down(span.end(), page_size()), begin)};
}

std::size_t processors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0) return 1;
  return static_cast<std::size_t>(CPU_COUNT(&allowed));
}

}  // namespace

Address reserve(std::size_t size) {
  const Address raw = map_nothing(0, size + huge_page, 0);
  const Address start = align_up(raw, huge_page);
  const Address end = align_up(start + size, page_size());
  Span held{raw, size + huge_page};
  undo_on_failure(
      [&] {
        unreserve({end, held.end() - end});
        held.size = end - raw;
        if (start > raw) unreserve({raw, start - raw});
      },
      [&] { unreserve(held); });
  return start;
}

void unreserve(Span span) {
  check(munmap(to_pointer(span.address), span.size) == 0, "munmap");
}

void commit(Span span) {
  check(mprotect(to_pointer(span.address), span.size, PROT_READ | PROT_WRITE) == 0, "mprotect");
  // A kernel without huge pages calls the advice invalid.
  check(madvise(to_pointer(span.address), span.size, MADV_HUGEPAGE) == 0 || errno == EINVAL,
        "madvise");
}

// Mapping over the old memory frees it without ever leaving a hole that another mmap could take.
void decommit(Span span) {
  try {
    map_nothing(span.address, span.size, MAP_FIXED);
  } catch (const Failure&) {
    // A process at vm.max_map_count cannot split a mapping, but it can still empty part of one.
    if (madvise(to_pointer(span.address), span.size, MADV_DONTNEED) != 0) throw;
  }
}

Address map(std::size_t size) {
  const Span span{reserve(size), size};
  undo_on_failure([&] { commit(span); }, [&] { unreserve(span); });
  return span.address;
}

void populate(Span span) {
  constexpr std::size_t share = 16 * mib;
  constexpr std::size_t most_threads = 8;
  constexpr int collapse = 25;  // MADV_COLLAPSE, which older headers lack.
  const auto touch_every = [](std::size_t step, Span part) {
    for (Address at = part.address; at < part.end(); at += step) {
      *static_cast<volatile char*>(to_pointer(at)) = 0;
    }
  };
  std::atomic<Address> next = span.address;
  const auto touch = [&, step = page_size()] {
    for (Address at = 0; (at = next.fetch_add(share)) < span.end();) {
      const Span part{at, std::min(share, span.end() - at)};
      // Few systems give shared memory huge pages unasked. Since Linux 6.1 they gather what has
      // been touched into them on request; where that fails, small pages will do.
      touch_every(huge_page, part);
      madvise(to_pointer(at), part.size, collapse);
      touch_every(step, part);
    }
  };
  const std::size_t count = std::min({span.size / share, processors(), most_threads});
  std::vector<std::jthread> helpers;
  try {
    while (helpers.size() + 1 < count) helpers.emplace_back(touch);
  } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch): fewer threads will do.
  }
  touch();
}

void share_with_children(Span span) {
  constexpr int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED;
  check(
      mmap(to_pointer(span.address), span.size, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED,
      "mmap");
}

bool wire(Span span) {
  const Span pages = whole_pages(span);
  return pages.size > 0 && mlock2(to_pointer(pages.address), pages.size, MLOCK_ONFAULT) == 0;
}

void unwire(Span span) {
  const Span pages = whole_pages(span);
  check(munlock(to_pointer(pages.address), pages.size) == 0, "munlock");
}

}  // namespace snug::host
