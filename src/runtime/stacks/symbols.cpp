#include "runtime/stacks/symbols.hpp"

#include <cxxabi.h>

#include <memory>

#include "base/error.hpp"
#include "runtime/loaded_libraries.hpp"

#ifdef SNUG_BACKTRACE_HEADER
#include SNUG_BACKTRACE_HEADER
#endif

namespace snug {
namespace {

#ifdef SNUG_BACKTRACE_HEADER

std::string demangled(const char* symbol) {
  const std::unique_ptr<char, void (*)(void*)> name(
      std::string_view(symbol).starts_with("_Z")
          ? abi::__cxa_demangle(symbol, nullptr, nullptr, nullptr)
          : nullptr,
      std::free);
  return name ? name.get() : symbol;
}

// Most libraries have no debug information, which libbacktrace calls an error.
void ignore_lack(void* /*context*/, const char* /*message*/, int /*error*/) {}

// It knows the libraries of its first use and cannot be freed, so only a few are made. Then null.
backtrace_state* debug_information() {
  static backtrace_state* state = nullptr;
  static Loads known;
  static int states_left = 16;
  const Loads loads = count_loads();
  if (loads == known) return state;
  if (states_left == 0) return nullptr;
  --states_left;
  known = loads;
  return state = backtrace_create_state(nullptr, /*threaded=*/1, ignore_lack, nullptr);
}

// `frames` has what the loader knows. No exception may pass through libbacktrace.
void refine(std::vector<Frame>& frames, Address address) {
  backtrace_state* state = debug_information();
  if (state == nullptr) return;
  const auto name = [](void* frame, Address, const char* symbol, Address, Address) {
    if (symbol == nullptr) return;
    report_on_failure([&] { static_cast<Frame*>(frame)->function = demangled(symbol); });
  };
  backtrace_syminfo(state, address, name, ignore_lack, frames.data());

  std::vector<Frame> lines;
  const auto add = [](void* found, Address, const char* file, int line, const char* function) {
    if (file == nullptr) return 0;
    report_on_failure([&] {
      auto& all = *static_cast<std::vector<Frame>*>(found);
      all.insert(all.begin(), {function != nullptr ? demangled(function) : "", file,
                               static_cast<std::uint32_t>(line)});
    });
    return 0;
  };
  backtrace_pcinfo(state, address, add, ignore_lack, &lines);
  if (lines.empty()) return;
  if (lines.front().function.empty()) lines.front().function = frames.front().function;
  frames = std::move(lines);
}

#else

void refine(std::vector<Frame>& /*frames*/, Address /*address*/) {}

#endif

}  // namespace

std::vector<Frame> look_up_call(Address return_address, bool with_symbols) {
  const Address address = return_address - 1;
  const LoadedLibrary library = library_at(address);
  std::vector<Frame> frames{
      {fmt::format("{:#x}", address - library.base), std::string(library.name)}};
  if (with_symbols) refine(frames, address);
  return frames;
}

}  // namespace snug
