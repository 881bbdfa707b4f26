#include "placement/budget.hpp"

#include "base/check.hpp"

namespace snug {

Bounds Budget::bounds(std::size_t aim, Effort effort) {
  const std::size_t held = usage_.held();
  Bounds bounds = usage_.limits();
  bounds.soft = std::max(std::min(aim, bounds.soft), held);
  if (effort == Effort::within_budget) bounds.hard = std::min(bounds.hard, bounds.soft);
  if (effort >= Effort::tight) {
    bounds.hard = ask_capacity(0);
    const std::size_t spared = minus_or_zero(bounds.hard, tuning::driver_margin);
    bounds.soft = std::min(bounds.soft, effort == Effort::tight ? held : spared);
  }
  bounds.soft = std::min(bounds.soft, bounds.hard);
  return bounds;
}

bool Budget::allows(std::size_t growth, const Bounds& bounds) {
  if (planted("limit_checked_before_the_growth") && bounds.hard == usage_.limits().hard) growth = 0;
  const std::size_t size = usage_.held() + growth;
  return size <= bounds.hard && (growth < tuning::checked_growth || size <= ask_capacity(growth));
}

std::size_t Budget::capacity(std::size_t growth) {
  const std::size_t size = usage_.held() + growth;
  const bool changed = usage_.held() < held_ - (held_ / 8) || size > size_ + (size_ / 8);
  // Others may have made room since.
  const bool doubted =
      size > capacity_ && order_.now() - asked_at_ >= tuning::frees_until_asked_again;
  const bool moving = usage_.overflow().mode == Overflow::Mode::moving;
  return changed || doubted || moving ? ask_capacity(growth) : known_capacity();
}

std::size_t Budget::ask_capacity(std::size_t growth) {
  capacity_ = usage_.held() + minus_or_zero(memory_->info().free, usage_.overflow().margin);
  held_ = usage_.held();
  size_ = held_ + growth;
  asked_at_ = order_.now();
  return known_capacity();
}

std::size_t Budget::known_capacity() const {
  const std::size_t most =
      usage_.host_room() > 0 ? std::max(capacity_, usage_.held()) + usage_.host_room() : capacity_;
  return std::min(most, usage_.limits().hard);
}

}  // namespace snug
