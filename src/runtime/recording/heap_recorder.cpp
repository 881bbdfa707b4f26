#include "runtime/recording/heap_recorder.hpp"

#include <bit>

#include "runtime/recording/recorder.hpp"

namespace snug::recording {
namespace {

static_assert(any_stream_id + 1 == any_stream_code && default_stream_id + 1 == default_stream_code);
static_assert(static_cast<int>(Kind::device) == 0 && static_cast<int>(Kind::managed) == 1 &&
              static_cast<int>(Kind::pinned) == 2 && static_cast<int>(Kind::write_combined) == 3);

std::uint64_t flag_if(bool set, std::uint64_t flag) {
  return set ? flag : 0;
}

std::uint64_t flags_of(const Request& request) {
  return flag_if(request.for_host, for_host_flag) |
         flag_if(request.stream.capturing, capturing_flag);
}

std::uint64_t alignment_of(const Request& request) {
  if (request.alignment <= min_alignment) return 0;
  return static_cast<std::uint64_t>(std::countr_zero(request.alignment));
}

}  // namespace

template <typename... Fields>
void HeapRecorder::add(const Fields&... fields) {
  recorder_.add([&](Encoder& encoder) { encoder.record(fields...); });
}

HeapRecorder::HeapRecorder(Recorder& recorder, const HeapFacts& facts)
    : recorder_(recorder),
      heap_((static_cast<std::uint64_t>(facts.device) * kinds.size()) +
            static_cast<std::uint64_t>(facts.kind)) {
  add(Type::heap, heap_, static_cast<std::uint64_t>(facts.device),
      static_cast<std::uint64_t>(facts.kind), facts.total, facts.limit + 1,
      std::string_view(name_of(facts.strategy)), std::string_view(facts.name));
}

void HeapRecorder::allocated(const Block& block, const Request& request) noexcept {
  recorder_.add([&](Encoder& encoder) {
    encoder.record(Type::allocate, heap_, encoder.address(block.address), request.size,
                   request.stream.id + 1, request.pool, flags_of(request), alignment_of(request));
  });
  // Only now, so that a process which allocates nothing leaves no file.
  if (recorder_.waiting()) [[unlikely]] {
    recorder_.flush();
  }
}

void HeapRecorder::inherited(const Block& block) noexcept {
  recorder_.add([&](Encoder& encoder) {
    encoder.record(Type::inherit, heap_, encoder.address(block.address), block.requested,
                   block.stream + 1, block.arena->account.pool(),
                   flag_if(block.for_host, for_host_flag));
  });
}

void HeapRecorder::freed(const Block& block, const Stream& stream, bool wary) noexcept {
  recorder_.add([&](Encoder& encoder) {
    encoder.record(Type::free, heap_, encoder.address(block.address), stream.id + 1,
                   flag_if(wary, wary_flag) | flag_if(stream.capturing, capturing_flag));
  });
}

void HeapRecorder::used(const Block& block, StreamId stream) noexcept {
  recorder_.add([&](Encoder& encoder) {
    encoder.record(Type::use, heap_, encoder.address(block.address), stream + 1);
  });
}

void HeapRecorder::pool_opened(const Arena& arena) noexcept {
  add(Type::pool, heap_, arena.account.pool(),
      flag_if(!arena.may_sleep, keeps_pages_flag) |
          flag_if(arena.own_memory != nullptr, own_memory_flag),
      std::string_view(name_of(arena.strategy_name)), std::string_view(arena.tag));
}

void HeapRecorder::pool_captured(const Arena& arena) noexcept {
  add(Type::capture, heap_, arena.account.pool());
}

void HeapRecorder::pool_released(const Arena& arena) noexcept {
  add(Type::release, heap_, arena.account.pool());
}

void HeapRecorder::pool_slept_or_woke(const Arena& arena) noexcept {
  add(arena.asleep ? Type::sleep : Type::wake, heap_, arena.account.pool());
}

void HeapRecorder::held(std::size_t bytes) noexcept {
  add(Type::held, heap_, bytes);
}

void HeapRecorder::trimmed(std::size_t keep) noexcept {
  // Like a step, it means nothing before the first allocation, and may come any number of times.
  if (!recorder_.waiting()) add(Type::trim, heap_, keep);
}

void HeapRecorder::failed(const Request& request, std::size_t held_bytes, std::size_t device_free,
                          std::size_t limit) noexcept {
  add(Type::failure, heap_, request.size, request.stream.id + 1, request.pool, flags_of(request),
      alignment_of(request), held_bytes, device_free, limit + 1);
  // The process may be about to die of it.
  recorder_.flush();
}

}  // namespace snug::recording
