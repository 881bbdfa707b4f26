#pragma once

#include "backend/backend.hpp"

namespace snug {

// How far one address has come in showing a page. After a failure, either call may be made again.
class PageMapping {
 public:
  template <typename Driver>
  void show(const Driver& memory, Span span, PageHandle page) {
    if (state_ == State::hidden) memory->map(span.address, span.size, page);
    if (state_ == State::usable) return;
    state_ = State::without_access;
    memory->set_access(span.address, span.size);
    state_ = State::usable;
  }

  template <typename Driver>
  void hide(const Driver& memory, Span span) {
    if (state_ != State::hidden) memory->unmap(span.address, span.size);
    state_ = State::hidden;
  }

 private:
  enum class State : std::uint8_t { hidden, without_access, usable };

  State state_ = State::hidden;
};

// Addresses of a page's own, through which a copy reaches it while no buffer does.
class PageWindow {
 public:
  Address open(Memory& memory, PageHandle page, std::size_t size) {
    if (memory_ == nullptr) span_ = {memory.reserve(size), size};
    memory_ = &memory;
    mapping_.show(memory_, span_, page);
    return span_.address;
  }

  void close() {
    if (memory_ == nullptr) return;
    mapping_.hide(memory_, span_);
    memory_->unreserve(span_.address, span_.size);
    memory_ = nullptr;
  }

 private:
  Memory* memory_ = nullptr;
  Span span_;
  PageMapping mapping_;
};

}  // namespace snug
