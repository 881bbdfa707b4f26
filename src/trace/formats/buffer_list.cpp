// MiniMalloc's problems, `id,lower,upper,size`: each buffer is live over [lower, upper).
#include <algorithm>
#include <numeric>
#include <tuple>

#include "trace/formats/formats.hpp"
#include "trace/formats/table.hpp"

namespace snug {
namespace {

struct Lifetime {
  std::int64_t lower = 0;
  std::int64_t upper = 0;
  std::size_t size = 0;
};

bool names_a_total(std::string_view id) {
  const std::string label = lowercase(id);
  return label.starts_with("total") || label.ends_with("total") || label == "sum";
}

std::vector<Lifetime> read_lifetimes(Table& table, TraceSet& traces) {
  const Table::Column id = table.column("id");
  const Table::Column lower = table.column("lower");
  const Table::Column upper = table.column("upper");
  const Table::Column size = table.column("size");
  const Table::Column gaps = table.column("gaps");
  std::vector<Lifetime> all;
  bool has_gaps = false;
  std::size_t sum = 0;
  while (table.next_row()) {
    // A buffer may have such a name too, so the figures decide.
    if (all.size() > 1 && names_a_total(table.text(id)) &&
        (table.text(lower).empty() || table.number(size) == sum)) {
      traces.warn(fmt::format("line {}, {}, is a sum of the rows above, and is left out",
                              table.line_number(), quote(table.line())));
      continue;
    }
    Lifetime each{table.number<std::int64_t>(lower), table.number<std::int64_t>(upper),
                  table.number(size)};
    sum += each.size;
    if (each.upper < each.lower)
      table.reject("upper is {}, below lower, {}", each.upper, each.lower);
    if (each.upper == each.lower) each.size = 0;  // It is never live.
    has_gaps = has_gaps || !table.text(gaps).empty();
    all.push_back(each);
  }
  if (has_gaps) traces.warn("the gaps column is not used: each buffer is live from lower to upper");
  return all;
}

}  // namespace

void read_buffer_list(Table& table, TraceSet& traces) {
  traces.set_format("buffer_list", "buffer list");
  std::vector<Lifetime> all = read_lifetimes(table, traces);
  // The order of the rows must not matter. Of those that start together, the lasting go first.
  std::ranges::sort(all, [](const Lifetime& a, const Lifetime& b) {
    return std::tie(a.lower, b.upper, b.size) < std::tie(b.lower, a.upper, a.size);
  });
  std::vector<std::size_t> by_end(all.size());
  std::iota(by_end.begin(), by_end.end(), 0);
  std::ranges::sort(by_end, {}, [&](std::size_t id) { return std::pair(all[id].upper, id); });

  TraceBuilder& builder = traces.device();
  std::size_t next = 0;
  for (const std::size_t ending : by_end) {
    for (; next < all.size() && (all[next].lower < all[ending].upper || next <= ending); ++next) {
      builder.allocate_at(next, {all[next].size});
    }
    builder.free_at(ending, {});
  }
}

}  // namespace snug
