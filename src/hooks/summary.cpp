#include "hooks/summary.hpp"

#include "base/text.hpp"
#include "features/summary/summary.hpp"

namespace snug::hooks {
namespace {

std::string describe_served(DriverView& view, int device) {
  std::string text;
  LockedHeap* locked = view.served.heap_of(device);
  if (locked == nullptr || !comes_free(locked->mutex())) return text;
  view.served.with_account(device, [&](const HeapLock& heap, const Account& account) {
    const WholeRun run = heap->stats.whole_run();
    text = fmt::format("the hooks served {} allocations; the heap had peak live {}, peak held {}",
                       account.allocations, format_size(run.peak_live), format_size(run.peak_held));
    if (run.peak_spilled == 0) return;
    text += fmt::format(", peak spilled {}; {} moves took {} to the host and {} back",
                        format_size(run.peak_spilled), run.counts.moves,
                        format_size(run.counts.moved_out), format_size(run.counts.moved_in));
  });
  return text;
}

void print_summary(DriverView& view) {
  const std::string process = fmt::to_string(summary::name_of_process(std::getenv("RANK")));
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
  if (!summary::is_asked_for()) return;
  if (std::atexit(api == Api::hip ? print_unless_forked<Api::hip>
                                  : print_unless_forked<Api::cuda>) != 0) {
    throw std::bad_alloc();
  }
}

}  // namespace snug::hooks
