#include "hooks/summary.hpp"

#include <unistd.h>

#include "base/text.hpp"

namespace snug::hooks {
namespace {

std::string describe_served(DriverView& view, int device) {
  std::string text;
  LockedHeap* locked = view.served.heap_of(device);
  if (locked == nullptr || !comes_free(locked->mutex())) return text;
  view.served.with_account(device, [&](const HeapLock& heap, const Account& account) {
    text = fmt::format("the hooks served {} allocations; the heap had peak live {}, peak held {}",
                       account.allocations, format_size(heap->stats.live.all.peak()),
                       format_size(heap->stats.held.all.peak()));
    const Stats& stats = heap->stats;
    if (stats.spilled.peak() == 0) return;
    text += fmt::format(", peak spilled {}; {} moves took {} to the host and {} back",
                        format_size(stats.spilled.peak()), stats.counts.moves,
                        format_size(stats.counts.moved_out), format_size(stats.counts.moved_in));
  });
  return text;
}

void print_summary(DriverView& view) {
  const char* rank = std::getenv("RANK");
  const std::string process =
      fmt::format("snugalloc: process {}{}{}", getpid(), rank != nullptr ? ", rank " : "",
                  rank != nullptr ? rank : "");
  std::string lines;
  for (int device = 0; device < max_devices; ++device) {
    const auto add = [&](const char* opening, const std::string& text) {
      if (!text.empty())
        lines += fmt::format("{}, {}:{}: {}{}\n", process, view.vendor->backend(), device, opening,
                             text);
    };
    add("", describe_served(view, device));
    add("outside the heap, at most: ", view.outside.describe(device, OutsideMemory::Figure::peak));
  }
  // One write, so that the lines of several ranks do not mix.
  std::fputs(lines.c_str(), stderr);
}

template <Api A>
void print_unless_forked() {
  if (DriverView* view = DriverView::of(A)) report_on_failure([&] { print_summary(*view); });
}

}  // namespace

// The driver has started by now, so this runs before its own exit handler.
void print_summary_at_exit_if_asked(Api api) {
  const char* asked = std::getenv("SNUGALLOC_SUMMARY");
  if (asked == nullptr || asked != std::string_view("1")) return;
  if (std::atexit(api == Api::hip ? print_unless_forked<Api::hip>
                                  : print_unless_forked<Api::cuda>) != 0) {
    throw std::bad_alloc();
  }
}

}  // namespace snug::hooks
