#include "backend/registry.hpp"
#include "base/error.hpp"
#include "base/settings.hpp"
#include "base/text.hpp"
#include "cli/commands.hpp"
#include "cli/json.hpp"
#include "features/instance.hpp"

namespace snug::cli {
namespace {

// Keeps the reason in `entry` if a part of the machine cannot be used, and goes on with the rest.
template <typename Describe>
Json or_error(Json entry, const Describe& describe) {
  try {
    describe(entry);
  } catch (const Failure& failure) {
    entry["error"] = failure.what();
  }
  return entry;
}

// Only an allocator that is asked to spill finds out whether it can.
void describe_spilling(const Instance& plain, int index, std::optional<Amount> spill, Json& entry) {
  Settings settings = plain.settings;
  settings.spill = spill.value_or(automatic_spill);
  entry["spill_limit_bytes"] = entry["spill_error"] = Json();
  try {
    Instance runtime(plain.backend, settings);
    entry["spill_limit_bytes"] = HeapLock(runtime.heaps.at(index))->overflow.limit;
  } catch (const Failure& failure) {
    entry["spill_error"] = failure.what();
  }
}

Json describe_device(Instance& runtime, int index, std::optional<Amount> spill) {
  return or_error({{"index", index}}, [&](Json& entry) {
    LockedHeap& heap = runtime.heaps.at(index);
    const MemoryInfo memory = heap.memory().info();
    entry["name"] = heap.device().name();
    entry["free_bytes"] = memory.free;
    entry["total_bytes"] = memory.total;
    entry["strategy"] = name_of(heap.strategy().name);
    entry["strategy_reason"] = heap.strategy().reason;
    const std::size_t limit = heap.limits().soft;
    entry["memory_limit_bytes"] = limit == unlimited ? Json() : Json(limit);
    describe_spilling(runtime, index, spill, entry);
  });
}

Json describe_backend(std::string_view name, Settings settings) {
  const std::optional<Amount> spill = std::exchange(settings.spill, std::nullopt);
  return or_error({{"name", name}, {"devices", Json::array()}}, [&](Json& entry) {
    Instance runtime(open_backend(name), settings);
    for (int index = 0; index < runtime.backend->device_count(); ++index) {
      entry["devices"].push_back(describe_device(runtime, index, spill));
    }
  });
}

std::string text(const Json& value) {
  return value.get<std::string>();
}

void print_device(const Json& device, bool spills) {
  fmt::print("{}, {} free of {}\n", text(device["name"]), format_size(device["free_bytes"]),
             format_size(device["total_bytes"]));
  fmt::print("  {:<8} {}: {}\n", "", text(device["strategy"]), text(device["strategy_reason"]));
  if (const Json& limit = device["memory_limit_bytes"]; !limit.is_null()) {
    fmt::print("  {:<8} memory limit {}\n", "", format_size(limit));
  }
  if (const Json& limit = device["spill_limit_bytes"]; !limit.is_null()) {
    fmt::print("  {:<8} {} up to {} to the host\n", "",
               spills ? "may spill" : "with spill:auto, could spill", format_size(limit));
  } else if (spills) {
    fmt::print("  {:<8} {}\n", "", text(device["spill_error"]));
  }
}

void print_text(const Json& backends, const Settings& settings) {
  fmt::print("snugalloc {}\n\nDevices\n", SNUG_VERSION);
  for (const Json& backend : backends) {
    const std::string name = text(backend["name"]);
    if (backend.contains("error")) fmt::print("  {:<8} {}\n", name, text(backend["error"]));
    for (const Json& device : backend["devices"]) {
      fmt::print("  {:<8} ", fmt::format("{}:{}", name, device["index"].get<int>()));
      if (device.contains("error")) {
        fmt::print("{}\n", text(device["error"]));
      } else {
        print_device(device, settings.spill.has_value());
      }
    }
  }
  fmt::print("\nSettings (SNUGALLOC_CONF)\n");
  for (const auto& [key, value] : describe(settings)) fmt::print("  {:<18} {}\n", key, value);
}

}  // namespace

int run_info(bool json) {
  const Settings settings = settings_from_environment();
  Json backends = Json::array();
  for (const std::string_view name : backend_names())
    backends.push_back(describe_backend(name, settings));
  if (json) {
    print_json({{"version", SNUG_VERSION}, {"backends", backends}});
  } else {
    print_text(backends, settings);
  }
  // Last, so that a misspelt or missing backend is reported below the list of those there are.
  if (settings.backend != "auto") open_backend(settings.backend);
  return exit_done;
}

}  // namespace snug::cli
