// The slow path of an allocation: to the right pool, at the device's pace, and through a shortage.
#pragma once

#include "runtime/reclaimer.hpp"

namespace snug {

// At `address`, unless that is zero. Waits without the lock, and fails if memory stays short.
Address serve(HeapLock& heap, Request request, Address address);

// The heap's arena for a pool, which is made on first use.
Arena& open_pool(const HeapLock& heap, PoolId id);

}  // namespace snug
