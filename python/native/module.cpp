// The C API of the default allocator, as `snugalloc._native`. _native.pyi gives the signatures.
#include <nanobind/nanobind.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <cstring>
#include <exception>
#include <map>

#include "allocation.hpp"
#include "dlpack.hpp"

namespace snug::python {
namespace {

namespace nb = nanobind;

// Makes a call that takes the allocator first.
template <typename Function, typename... Args>
void call_for(snug_kind kind, Function function, Args... args) {
  const WithoutGil unlocked;
  check(function(shared_allocator(kind), args...));
}

template <typename Function, typename... Args>
void call(Function function, Args... args) {
  call_for(SNUG_KIND_DEVICE, function, args...);
}

template <typename Result, typename About>
Result ask(snug_kind kind, snug_status (*getter)(snug_allocator*, About, Result*), About about) {
  Result result{};
  result.struct_size = sizeof(result);
  call_for(kind, getter, about, &result);
  return result;
}

void raise_typed(const std::exception_ptr& thrown, void* types) {
  try {
    std::rethrow_exception(thrown);
  } catch (const Error& error) {
    const nb::object type = nb::handle(static_cast<PyObject*>(types))(int{error.status()});
    PyErr_SetString(type.ptr(), error.what());
  }
}

void bind_allocator(nb::module_& module) {
  nb::enum_<snug_kind>(module, "Kind")
      .value("device", SNUG_KIND_DEVICE)
      .value("managed", SNUG_KIND_MANAGED)
      .value("pinned", SNUG_KIND_PINNED);
  module.attr("ANY_STREAM") = to_address(SNUG_STREAM_ANY);
  module.attr("UNLIMITED") = SNUG_UNLIMITED;

  module.def("version", snug_version);
  module.def("configure", [](const char* settings) {
    const WithoutGil unlocked;
    check(snug_configure(settings));
  });
  module.def("backend", [] {
    const char* name = nullptr;
    call(snug_backend, &name);
    return name;
  });
  module.def("device_count", [] {
    int count = 0;
    call(snug_device_count, &count);
    return count;
  });
  module.def("device_memory", [](int device) {
    std::pair<std::size_t, std::size_t> memory;
    call(snug_device_memory, device, &memory.first, &memory.second);
    return memory;
  });
  module.def("grant_peer_access",
             [](int device, int peer) { call(snug_grant_peer_access, device, peer); });
  module.def("host_accessible", [](snug_kind kind, int device) {
    return ask(kind, snug_get_heap_info, device).host_accessible != 0;
  });
}

nb::tuple to_tuple(const snug_counter& counter) {
  return nb::make_tuple(counter.current, counter.peak, counter.added, counter.removed);
}

nb::tuple to_tuple(const snug_usage& usage, const snug_tally& tally) {
  return nb::make_tuple(to_tuple(usage.live), to_tuple(usage.allocated), to_tuple(usage.active),
                        to_tuple(usage.held), to_tuple(tally.buffers), to_tuple(tally.pieces));
}

template <auto Setter>
std::size_t set_limit(snug_kind kind, int device, std::size_t bytes) {
  std::size_t old = 0;
  call_for(kind, Setter, device, bytes, &old);
  return old;
}

void bind_heaps(nb::module_& module) {
  module.def("stats", [](snug_kind kind, int device) {
    const snug_stats stats = ask(kind, snug_get_stats, device);
    return nb::make_tuple(
        nb::make_tuple(to_tuple(stats.all, stats.all_tally),
                       to_tuple(stats.small, stats.small_tally),
                       to_tuple(stats.large, stats.large_tally)),
        nb::make_tuple(stats.cached_bytes, stats.pending_bytes, stats.allocations, stats.frees,
                       stats.out_of_memory, stats.driver_calls, stats.shortages),
        to_tuple(stats.spilled),
        nb::make_tuple(stats.moves, stats.moved_in_bytes, stats.moved_out_bytes,
                       stats.moves_timed_out));
  });
  module.def("print_summary", [] { call(snug_print_summary); });
  module.def("reset_peaks",
             [](snug_kind kind, int device) { call_for(kind, snug_reset_peaks, device); });
  module.def("trim", [](snug_kind kind, int device, std::size_t keep_bytes) {
    call_for(kind, snug_trim, device, keep_bytes);
  });
  module.def("set_hard_limit", set_limit<snug_set_hard_limit>);
  module.def("set_memory_limit", set_limit<snug_set_memory_limit>);
  module.def("set_cache_limit", set_limit<snug_set_cache_limit>);
  module.def("set_release_threshold", set_limit<snug_set_release_threshold>);
  module.def("set_wired_limit", set_limit<snug_set_wired_limit>);
}

// The bytes of the allocations that were charged to it, and still live. The GIL guards it.
struct Tally {
  std::shared_ptr<std::size_t> bytes = std::make_shared<std::size_t>(0);
};

// Python's share of an allocation. DLPack's consumers hold the others.
struct Share {
  explicit Share(std::shared_ptr<Allocation> allocation) : memory(std::move(allocation)) {}
  ~Share() {
    if (tally) *tally -= charge;
  }
  Share(const Share&) = delete;
  Share& operator=(const Share&) = delete;

  std::shared_ptr<Allocation> memory;
  std::shared_ptr<std::size_t> tally;
  std::size_t charge = 0;
};

void make_resident(const std::vector<std::uintptr_t>& addresses) {
  std::map<int, std::vector<const void*>> by_device;
  for (const std::uintptr_t address : addresses) {
    const void* pointer = to_pointer(address);
    const snug_pointer_info info = ask(SNUG_KIND_DEVICE, snug_get_pointer_info, pointer);
    if (info.owned == 0) {
      throw Error(SNUG_ERROR_INVALID_POINTER, "only memory from snugalloc can be made resident");
    }
    by_device[info.device].push_back(pointer);
  }
  for (const auto& [device, pointers] : by_device) {
    call(snug_make_resident, device, pointers.data(), pointers.size());
  }
}

void bind_buffers(nb::module_& module) {
  nb::enum_<Users>(module, "Users")
      .value("own_stream", Users::own_stream)
      .value("own_device", Users::own_device)
      .value("all_devices", Users::all_devices);

  nb::class_<Tally>(module, "Tally")
      .def(nb::init<>())
      .def_prop_ro("bytes", [](const Tally& self) { return *self.bytes; })
      .def("charge", [](const Tally& self, Share& share, std::size_t bytes) {
        share.tally = self.bytes;
        *self.bytes += share.charge = bytes;
      });
  nb::class_<Share>(module, "Allocation")
      .def("__init__",
           [](Share* self, snug_kind kind, std::size_t size, int device, std::uintptr_t stream,
              Users users) {
             new (self) Share{std::make_shared<Allocation>(kind, size, device, stream, users)};
           })
      .def_prop_ro("address", [](const Share& self) { return to_address(self.memory->data()); })
      .def("to_dlpack",
           [](const Share& self, decltype(Tensor::shape) shape, decltype(Tensor::type) type,
              decltype(Tensor::device) device, bool versioned, bool copied) {
             return to_capsule({self.memory, std::move(shape), type, device, copied}, versioned);
           });

  module.def("make_resident", make_resident);
  module.def("synchronize", [](int device, std::uintptr_t stream) {
    call(snug_synchronize, device, to_pointer(stream));
  });
  module.def("copy", [](std::uintptr_t to, std::uintptr_t from, std::size_t size, int device,
                        std::uintptr_t stream) {
    call(snug_copy, to_pointer(to), to_pointer(from), size, device, to_pointer(stream), 0U);
  });
}

// The address, size, device and pool of each buffer that `list` gives, if it overlaps [begin, end).
auto listed_by(decltype(snug_describe_tag)* list, const char* tag, std::uintptr_t begin = 0,
               std::uintptr_t end = UINTPTR_MAX) {
  struct Search {
    std::uintptr_t begin;
    std::uintptr_t end;
    std::vector<std::tuple<std::uintptr_t, std::size_t, int, snug_pool>> found;
  } search{begin, end, {}};
  const auto add = [](void* context, const snug_event* event) noexcept {
    Search& self = *static_cast<Search*>(context);
    const std::uintptr_t address = to_address(event->address);
    if (address < self.end && self.begin < address + event->requested)
      self.found.emplace_back(address, event->requested, event->device, event->pool);
  };
  call(list, tag, +add, &search);
  return std::move(search.found);
}

void bind_pools(nb::module_& module) {
  module.attr("DROP_CONTENTS") = SNUG_DROP_CONTENTS;
  module.attr("KEEP_FREED") = SNUG_KEEP_FREED;
  module.attr("KEEP_CACHE") = SNUG_KEEP_CACHE;
  module.attr("NO_POOL") = SNUG_NO_POOL;
  module.attr("STAY_ON_DEVICE") = SNUG_STAY_ON_DEVICE;
  module.attr("SPILL_FIRST") = SNUG_SPILL_FIRST;
  module.def(
      "create_pool",
      [](nb::handle tag, unsigned flags) {
        snug_pool_options options{.struct_size = sizeof(options),
                                  .tag = tag.is_none() ? nullptr : nb::cast<const char*>(tag)};
        options.flags = flags;
        snug_pool pool = 0;
        call(snug_create_pool, &options, &pool);
        return pool;
      },
      nb::arg("tag").none(), nb::arg("flags") = 0U);
  module.def("release_pool", [](snug_pool pool) { call(snug_release_pool, pool); });
  module.def("use_pool", [](snug_pool pool) {
    snug_pool previous = 0;
    call(snug_use_pool, pool, &previous);
    return previous;
  });
  module.def("set_default_pool", [](snug_pool pool) { call(snug_set_default_pool, pool); });
  module.def("begin_capture",
             [](snug_pool pool, int device) { call(snug_begin_capture, pool, device); });
  module.def("end_capture",
             [](snug_pool pool, int device) { call(snug_end_capture, pool, device); });
  module.def("sleep", [](const char* tag, unsigned flags) { call(snug_sleep, tag, flags); });
  module.def("wake", [](const char* tag) { call(snug_wake, tag); });
  module.def("begin_sleep", [](const char* tag) { return listed_by(snug_begin_sleep, tag); });
  module.def("begin_wake", [](const char* tag) { return listed_by(snug_begin_wake, tag); });
  module.def("buffers_of", [](const char* tag, std::uintptr_t begin, std::uintptr_t end) {
    return listed_by(snug_describe_tag, tag, begin, end);
  });
  module.def("tag_info", [](const char* tag) {
    const snug_tag_info info = ask(SNUG_KIND_DEVICE, snug_get_tag_info, tag);
    return nb::make_tuple(info.live_bytes, info.held_bytes, info.saved_bytes, info.asleep != 0);
  });
}

void bind_sharing(nb::module_& module) {
  module.def("export_memory", [](std::uintptr_t address) {
    const void* pointer = to_pointer(address);
    const snug_pointer_info info = ask(SNUG_KIND_DEVICE, snug_get_pointer_info, pointer);
    if (info.owned == 0) {
      throw Error(SNUG_ERROR_INVALID_POINTER, "only memory from snugalloc can be exported");
    }
    snug_ticket ticket{};
    call(snug_export, info.base, &ticket);
    return nb::make_tuple(nb::bytes(reinterpret_cast<const char*>(&ticket), sizeof(ticket)),
                          address - to_address(info.base));
  });
  module.def("import_memory", [](const nb::bytes& bytes, int device) {
    snug_ticket ticket{};
    if (bytes.size() != sizeof(ticket)) {
      throw Error(SNUG_ERROR_INVALID_ARGUMENT, "a ticket has 64 bytes");
    }
    std::memcpy(&ticket, bytes.c_str(), sizeof(ticket));
    void* pointer = nullptr;
    call(snug_import, &ticket, device, &pointer, nullptr);
    return to_address(pointer);
  });
  module.def("close_import",
             [](std::uintptr_t address) { call(snug_close_import, to_pointer(address)); });
}

void bind_recording(nb::module_& module) {
  module.def("start_recording",
             [](const nb::bytes& path) { call(snug_start_recording, path.c_str()); });
  module.def("stop_recording", [] { call(snug_stop_recording); });
  module.def("mark_step", [] { call(snug_mark_step); });
}

void bind(nb::module_& module) {
  // Frameworks keep buffers until the process ends, which is no leak.
  nb::set_leak_warnings(false);
  nb::object types = nb::module_::import_("snugalloc._errors").attr("type_of_status");
  nb::register_exception_translator(raise_typed, types.release().ptr());
  bind_allocator(module);
  bind_heaps(module);
  bind_buffers(module);
  bind_pools(module);
  bind_sharing(module);
  bind_recording(module);
}

}  // namespace
}  // namespace snug::python

NB_MODULE(_native, module) {  // NOLINT: the macro's own code.
  snug::python::bind(module);
}
