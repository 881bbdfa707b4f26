#include "hooks/spilling/kernel_words.hpp"

#include <cstring>

namespace snug::hooks {
namespace {

constexpr std::size_t most_hints = 16384;

void add_words(const void* bytes, std::size_t size, std::vector<Address>& words) {
  for (std::size_t at = 0; bytes != nullptr && at + sizeof(Address) <= size;
       at += sizeof(Address)) {
    Address word = 0;
    std::memcpy(&word, static_cast<const char*>(bytes) + at, sizeof(word));
    if (word >= mib) words.push_back(word);
  }
}

// A list of keys and values, which ends with the key zero.
void read_extra(void** extra, std::vector<Address>& words) {
  const void* buffer = nullptr;
  const std::size_t* size = nullptr;
  for (;; extra += 2) {
    if (to_address(*extra) == cuda::launch_buffer) {
      buffer = extra[1];
    } else if (to_address(*extra) == cuda::launch_buffer_size) {
      size = static_cast<const std::size_t*>(extra[1]);
    } else {
      break;
    }
  }
  if (size != nullptr) add_words(buffer, *size, words);
}

}  // namespace

std::size_t KernelWords::read_parameters(const KernelCall& call, Hint hint,
                                         std::vector<Address>& words) {
  std::size_t count = 0;
  for (std::size_t offset = 0, size = 0;
       count < hint.count && hint.query->unchecked != nullptr &&
       hint.query->unchecked(call.kernel, count, &offset, &size) == cuda::success;
       ++count) {
    add_words(call.parameters[count], size, words);
  }
  return count;
}

void KernelWords::read(const KernelCall& call, std::vector<Address>& words) {
  if (call.extra != nullptr) read_extra(call.extra, words);
  if (call.parameters == nullptr || call.kernel == nullptr) return;
  const std::scoped_lock lock(mutex_);
  if (const auto known = hints_.find(call.kernel); known != hints_.end()) {
    if (read_parameters(call, known->second, words) == known->second.count) return;
  }
  if (hints_.size() >= most_hints) hints_.clear();
  // A launch takes a kernel of one context, or one of a library.
  for (const Query* query : {&of_function_, &of_kernel_}) {
    const Hint hint{query, read_parameters(call, {query, unlimited}, words)};
    hints_[call.kernel] = hint;
    if (hint.count > 0) return;
  }
}

}  // namespace snug::hooks
