#pragma once

#include <atomic>

#include "backend/backend.hpp"
#include "runtime/address_book.hpp"

namespace snug {

// Null without the driver hooks. They attach a stream if they are sure to see its end. It is called
// with no lock held, for a stream that is not capturing. The book tells which allocator is calling.
using StreamWatcher = void (*)(const AddressBook& book, StreamHandle stream);
inline std::atomic<StreamWatcher> stream_watcher = nullptr;

}  // namespace snug
