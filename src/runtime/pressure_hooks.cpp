#include "runtime/pressure_hooks.hpp"

#include <memory>

#include "base/error.hpp"

namespace snug {
namespace {

thread_local const void* current_hook = nullptr;

}  // namespace

// Keeps the first hook after an id alive for one call.
class PressureHooks::Call {
 public:
  Call(PressureHooks& hooks, std::uint64_t after) : hooks_(hooks) {
    const std::scoped_lock lock(hooks_.mutex_);
    for (auto it = hooks_.entries_.upper_bound(after); it != hooks_.entries_.end(); ++it) {
      if (it->second.removed) continue;
      id_ = it->first;
      entry_ = &it->second;
      ++entry_->running;
      break;
    }
    current_hook = entry_;
  }
  ~Call() {
    current_hook = nullptr;
    const std::scoped_lock lock(hooks_.mutex_);
    if (entry_ == nullptr || --entry_->running > 0 || !entry_->removed) return;
    hooks_.entries_.erase(id_);
    hooks_.erased_.notify_all();
  }
  Call(const Call&) = delete;
  Call& operator=(const Call&) = delete;

  // Returns the hook's id, or zero if there was none left.
  [[nodiscard]] std::uint64_t make(int device, std::size_t size) const {
    if (entry_ != nullptr) entry_->hook(device, size);
    return id_;
  }

 private:
  PressureHooks& hooks_;
  std::uint64_t id_ = 0;
  Entry* entry_ = nullptr;
};

std::uint64_t PressureHooks::add(Hook hook) {
  const std::scoped_lock lock(mutex_);
  entries_.emplace(++last_id_, Entry{.hook = std::move(hook)});
  return last_id_;
}

void PressureHooks::remove(std::uint64_t id) {
  std::unique_lock lock(mutex_);
  const auto found = entries_.find(id);
  if (found == entries_.end() || found->second.removed) {
    fail(Cause::invalid_argument, "there is no pressure hook with id {}", id);
  }
  found->second.removed = true;
  if (found->second.running == 0) entries_.erase(found);
  if (current_hook == nullptr) erased_.wait(lock, [&] { return !entries_.contains(id); });
}

bool PressureHooks::run(int device, std::size_t size, const std::function<bool()>& retry) {
  if (current_hook != nullptr) return false;
  for (std::uint64_t id = 0;;) {
    id = Call(*this, id).make(device, size);
    if (id == 0) return false;
    if (retry()) return true;
  }
}

// The child has only the thread that forked, which may be inside a hook.
void PressureHooks::after_fork(bool in_child) {
  if (in_child) {
    for (auto& [id, entry] : entries_) entry.running = current_hook == &entry ? 1 : 0;
    std::erase_if(entries_,
                  [](const auto& each) { return each.second.removed && each.second.running == 0; });
    std::construct_at(&erased_);
  }
  mutex_.unlock();
}

}  // namespace snug
