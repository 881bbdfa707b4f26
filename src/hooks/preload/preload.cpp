// The hook library: a stub for each hooked entry point, and the three ways in which a program comes
// by one: linking, `dlsym` and the driver's own lookup. Entry points are told apart by address,
// since one name has several versions.
#include <dlfcn.h>

#include <algorithm>
#include <cstdio>

#include "backend/own_call.hpp"
#include "hooks/preload/loader.hpp"

constinit snug::hooks::Table snug_hooks_table;

namespace snug::hooks {
namespace {

[[gnu::tls_model("initial-exec")]] thread_local int own_calls = 0;
std::array<std::atomic<void*>, names.size()> targets{};

void* stub_of(std::size_t entry);

Result refuse() {
  return not_supported;
}

bool is_version_of(std::string_view symbol, std::string_view name) {
  return symbol.starts_with(name) && (symbol.size() == name.size() || symbol[name.size()] == '_');
}

// By its name. A later driver may have such calls that this release does not know.
bool may_queue_work(std::string_view name) {
  constexpr std::array<std::string_view, 8> families{
      "cuLaunch",      "cuGraphLaunch",     "cuMemcpy",      "cuMemset",
      "cuStreamWrite", "cuStreamWaitValue", "cuStreamBatch", "cuMemBatch"};
  const auto has_name = [&](std::string_view family) { return name.starts_with(family); };
  return std::ranges::any_of(families, has_name) && !name.starts_with("cuLaunchHostFunc");
}

// A free that got past the hooks would fail, a capture could be broken, and a page could move under
// a kernel.
void note_unknown_version(const char* name, void* function) {
  const auto is_named = [&](std::string_view symbol) { return is_version_of(symbol, name); };
  if (may_queue_work(name)) {
    const bool first = function == next_dlsym()(loaded_driver(Api::cuda), name);
    if (!first || std::ranges::none_of(names, is_named)) snug_hooks_table.has_unknown_work = true;
  }
  if (std::ranges::none_of(essential_names, is_named)) return;
  // The first version, with its 32-bit addresses, is of no use on today's devices.
  if (function == next_dlsym()(loaded_driver(Api::cuda), name)) return;
  if (snug_hooks_table.bypassed.exchange(true)) return;
  std::fprintf(
      stderr,
      "snugalloc: the program uses a version of %s that this release does not know, so its "
      "allocations go to the driver\n",
      name);
}

// The stub for one of the driver's functions, or null.
void* stub_for(void* function) {
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (snug_hooks_table.real[i] == function || stub_of(i) == function) return stub_of(i);
  }
  return nullptr;
}

template <Entry E>
Result get_address(const char* name, void** function, Word version, Word flags, Word status) {
  const auto real =
      reinterpret_cast<decltype(&get_address<E>)>(snug_hooks_table.real[index_of(E)].load());
  const Result result = real(name, function, version, flags, status);
  if (result != success || *function == nullptr) return result;
  if (void* stub = stub_for(*function)) {
    *function = stub;
  } else {
    note_unknown_version(name, *function);
  }
  return result;
}

[[gnu::noinline]] void* choose_target(Entry entry, const void* caller) {
  // A library may export a stand-in of its own under the driver's name, which loads the driver.
  if (loaded_driver(api_of(entry)) == nullptr) {
    void* linked = linked_function(entry, caller);
    return linked != nullptr ? linked : reinterpret_cast<void*>(&refuse);
  }
  void* target = snug_hooks_table.real[index_of(entry)];
  if (target == nullptr) return reinterpret_cast<void*>(&refuse);
  if (own_calls > 0) return target;
#define SNUG_LOOKUP(symbol, arguments, hook) \
  if (entry == Entry::symbol)                \
    return targets[index_of(entry)] = reinterpret_cast<void*>(&get_address<Entry::symbol>);
  SNUG_LOOKUP_ENTRIES(SNUG_LOOKUP)
#undef SNUG_LOOKUP
  if (hooks_are_ready()) target = snug_hooks_table.hook_for.load()(entry);
  return targets[index_of(entry)] = target;
}

// The cuda backend has the driver's own addresses, but the hip backend is linked.
template <Entry E, typename... Arguments>
[[gnu::always_inline]] inline Result pass_on(Arguments... arguments) {
  constexpr bool is_hip = api_of(E) == Api::hip;
  void* target = targets[index_of(E)].load(std::memory_order_acquire);
  if (target == nullptr || (is_hip && own_calls > 0)) [[unlikely]] {
    target = choose_target(E, __builtin_return_address(0));
  }
  return reinterpret_cast<Result (*)(Arguments...)>(target)(arguments...);
}

// The loader searches from its caller, so this must stay a call and not become a jump.
void* behind_us(const char* name) {
  void* volatile found = next_dlsym()(RTLD_NEXT, name);
  return found;
}

// Whether nobody has the name but its stub. `dlerror` then says that it is missing.
[[gnu::noinline]] bool is_only_a_stub(std::size_t entry) {
  const char* name = names[entry].data();
  loaded_driver(api_of(static_cast<Entry>(entry)));
  return snug_hooks_table.real[entry] == nullptr &&
         next_dlsym()(RTLD_DEFAULT, name) == stub_of(entry) && behind_us(name) == nullptr;
}

// Leaves `dlerror` as the plain lookup would.
[[gnu::noinline]] void* look_up_entry(void* handle, std::size_t entry) {
  const char* name = names[entry].data();
  loaded_driver(api_of(static_cast<Entry>(entry)));
  void* real = snug_hooks_table.real[entry];
  void* found = next_dlsym()(handle, name);
  if (found == stub_of(entry) && (real == nullptr || own_calls > 0)) return behind_us(name);
  return found != nullptr && found == real && own_calls == 0 ? stub_of(entry) : found;
}

// It calls nothing for most names, since sanitizers look symbols up before they can be called.
bool may_be_entry(const char* name) {
  return (name[0] == 'c' && name[1] == 'u') || (name[0] == 'h' && name[1] == 'i' && name[2] == 'p');
}

[[gnu::noinline]] std::size_t entry_named(std::string_view name) {
  return static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
}

}  // namespace

// NOLINTBEGIN(*-identifier-naming, *-internal-linkage, *-reserved-identifier)
#pragma GCC visibility push(default)
extern "C" {

#define SNUG_WORDS_6(T) T a, T b, T c, T d, T e, T f
#define SNUG_WORDS_8(T) SNUG_WORDS_6(T), T g, T h
#define SNUG_WORDS_9(T) SNUG_WORDS_8(T), T i
#define SNUG_WORDS_10(T) SNUG_WORDS_9(T), T j
#define SNUG_WORDS_11(T) SNUG_WORDS_10(T), T k
#define SNUG_WORDS_ipc(T) T a, SNUG_HANDLE_##T b, T c
#define SNUG_HANDLE_Word IpcHandle
#define SNUG_HANDLE_
#define SNUG_STUB(symbol, arguments, hook)                   \
  Result symbol(SNUG_WORDS_##arguments(Word)) {              \
    return pass_on<Entry::symbol>(SNUG_WORDS_##arguments()); \
  }
SNUG_ENTRIES(SNUG_STUB)
SNUG_LOOKUP_ENTRIES(SNUG_STUB)

// The loader searches from its caller, so for other names this must end in a jump and not a call.
// That takes an optimised build, which is why this library always is one.
void* dlsym(void* handle, const char* name) noexcept {
  if (may_be_entry(name)) {
    if (std::string_view(name) == probe_name) return &snug_hooks_table;
    if (const std::size_t entry = entry_named(name); entry < names.size()) {
      if (handle != RTLD_NEXT) return look_up_entry(handle, entry);
      if (is_only_a_stub(entry)) return nullptr;
    }
  }
  return next_dlsym()(handle, name);
}

void snug_hooks_step_aside(int depth) {
  own_calls += depth;
}

// AddressSanitizer refuses to start unless its library is the first, for fear of another `malloc`.
const char* __asan_default_options() {
  return "verify_asan_link_order=0";
}

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(*-identifier-naming, *-internal-linkage, *-reserved-identifier)

namespace {

void* stub_of(std::size_t entry) {
#define SNUG_ADDRESS(symbol, arguments, hook) reinterpret_cast<void*>(&(symbol)),
  const std::array stubs{SNUG_ENTRIES(SNUG_ADDRESS) SNUG_LOOKUP_ENTRIES(SNUG_ADDRESS)};
  return stubs[entry];
}

}  // namespace
}  // namespace snug::hooks
