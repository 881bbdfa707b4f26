#include "stacks.hpp"

#include <pthread.h>

#include <array>
#include <atomic>
#include <memory>
#include <ranges>
#include <span>
#include <string>
#include <thread>
#include <unordered_map>
#include <vector>

#include "calls.hpp"
#include "frames.h"

namespace snug::python {
namespace {

constexpr std::size_t most_frames = 256;

std::atomic<bool> stopped = false;
std::atomic<int> readers = 0;

std::string_view bytes_of_text(PyObject* text) {
  return {static_cast<const char*>(PyUnicode_DATA(text)),
          static_cast<std::size_t>(PyUnicode_GET_LENGTH(text)) * PyUnicode_KIND(text)};
}

// Python's own conversion needs the GIL. The bytes of a path that it could not decode come back.
std::string in_utf8(PyObject* text) {
  std::string bytes;
  for (Py_ssize_t i = 0; i < PyUnicode_GET_LENGTH(text); ++i) {
    const Py_UCS4 code = PyUnicode_READ_CHAR(text, i);
    if (code < 0x80 || (code >= 0xdc80 && code <= 0xdcff)) {
      bytes += static_cast<char>(code);
      continue;
    }
    int more = 1 + (code >= 0x800 ? 1 : 0) + (code >= 0x10000 ? 1 : 0);
    bytes += static_cast<char>((0xff80U >> more) | (code >> (6 * more)));
    while (more-- > 0) bytes += static_cast<char>(0x80 | ((code >> (6 * more)) & 0x3f));
  }
  return bytes;
}

std::uint64_t mix(std::uint64_t hash, std::uint64_t value) {
  hash = (hash ^ value) * 0x9e37'79b9'7f4a'7c15;
  return hash ^ (hash >> 32);
}

// By what the code says, not by its address, which a notebook's next cell is likely to get.
std::uint64_t hash_of_code(const PythonFrame& frame) {
  const std::string_view lines(PyBytes_AS_STRING(frame.lines),
                               static_cast<std::size_t>(PyBytes_GET_SIZE(frame.lines)));
  auto hash = static_cast<std::uint64_t>(frame.code->co_firstlineno);
  for (const std::string_view text :
       {bytes_of_text(frame.code->co_filename), bytes_of_text(frame.code->co_name), lines})
    hash = mix(hash, std::hash<std::string_view>()(text));
  return hash;
}

snug_stack stack_of(std::span<const PythonFrame> frames) {
  snug_stack stack = nullptr;
  for (const auto& [code, lines, version, offset] : std::views::reverse(frames)) {
    const auto line = static_cast<std::uint32_t>(std::max(PyCode_Addr2Line(code, offset), 0));
    check(snug_push_frame(stack, in_utf8(code->co_name).c_str(), in_utf8(code->co_filename).c_str(),
                          line, &stack));
  }
  return stack;
}

// Of one thread.
class KnownStacks {
 public:
  snug_stack find(std::span<const PythonFrame> frames) {
    std::uint64_t hash = 0;
    for (const PythonFrame& frame : frames) {
      Code& code = recent_[frame.version % recent_.size()];
      if (frame.version == 0 || code.version != frame.version)
        code = {frame.version, hash_of_code(frame)};
      hash = mix(hash, code.hash + static_cast<std::uint64_t>(frame.offset));
    }
    snug_stack& stack = by_hash_[hash];
    if (stack == nullptr) stack = stack_of(frames);
    return stack;
  }

 private:
  struct Code {
    std::uint32_t version = 0;
    std::uint64_t hash = 0;
  };

  std::vector<Code> recent_ = std::vector<Code>(1024);
  std::unordered_map<std::uint64_t, snug_stack> by_hash_;
};

// Not a thread_local, whose destructor is registered under the loader's lock, which a constructor
// may hold while it waits for this thread.
pthread_key_t known_stacks;

KnownStacks& known_to_this_thread() {
  if (void* known = pthread_getspecific(known_stacks)) return *static_cast<KnownStacks*>(known);
  auto known = std::make_unique<KnownStacks>();
  if (pthread_setspecific(known_stacks, known.get()) != 0) throw std::bad_alloc();
  return *known.release();
}

snug_stack read_stack() {
  std::array<PythonFrame, most_frames> all;  // NOLINT(*-member-init): only the first are read.
  const auto frames = std::span(all).first(snug_read_frames(all.data(), all.size()));
  return frames.empty() ? nullptr : known_to_this_thread().find(frames);
}

snug_stack python_stack() noexcept {
  if (stopped) return nullptr;
  snug_stack stack = nullptr;
  ++readers;
  try {
    if (!stopped) stack = read_stack();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "snugalloc: cannot take a Python stack: %s\n", error.what());
  }
  --readers;
  return stack;
}

}  // namespace

bool start_taking_stacks() {
  if (snug_can_read_frames() == 0) return false;
  const auto forget = [](void* known) { delete static_cast<KnownStacks*>(known); };
  if (pthread_key_create(&known_stacks, forget) != 0 ||
      pthread_atfork(nullptr, nullptr, [] { readers = 0; }) != 0)
    throw std::bad_alloc();
  check(snug_set_stack_source(python_stack, nullptr));
  return true;
}

void stop_taking_stacks() {
  const WithoutGil unlocked;
  stopped = true;
  while (readers > 0) std::this_thread::yield();
}

}  // namespace snug::python
