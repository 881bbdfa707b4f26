// snugalloc's own text format, `action,id,size,stream`.
#include "trace/formats/formats.hpp"
#include "trace/formats/table.hpp"

namespace snug {

void read_csv_trace(Table& table, TraceSet& traces) {
  traces.set_format("csv", "CSV trace");
  TraceBuilder& builder = traces.device();
  const Table::Column action = table.column("action");
  const Table::Column id_column = table.column("id");
  const Table::Column size = table.column("size");
  const Table::Column stream = table.column("stream");

  while (table.next_row()) {
    if (table.holds(action, "alloc")) {
      const std::uint64_t id = table.number(id_column);
      if (!builder.allocate(id, {table.number(size), table.number(stream)})) {
        table.reject("id {} is allocated while still live", id);
      }
    } else if (table.holds(action, "free")) {
      const std::uint64_t id = table.number(id_column);
      const std::optional<std::size_t> allocated = builder.size_of(id);
      if (allocated && !table.text(size).empty() && table.number(size) != *allocated) {
        table.reject("id {} is freed with size {}, but was allocated with {}", id, table.text(size),
                     *allocated);
      }
      if (!builder.free(id, table.number(stream)))
        table.reject("id {} is freed but is not live", id);
    } else if (table.holds(action, "step")) {
      builder.step();
    } else {
      table.reject("action is {}, not alloc, free or step", quote(table.text(action)));
    }
  }
}

}  // namespace snug
