#pragma once

#include <memory>

#include "backend/backend.hpp"
#include "backend/cuda/abi.hpp"
#include "hooks/table.hpp"

namespace snug::hooks {

// The hooks serve no device beyond these.
inline constexpr int max_devices = 64;
inline constexpr int no_device = -1;

// The vendors agree on these numbers and layouts too.
enum class PoolAttribute : int {  // NOLINT(performance-enum-size)
  release_threshold = 4,
  reserved = 5,
  reserved_peak = 6,
  used = 7,
  used_peak = 8,
};

// Where a call comes from. The heap serves only a device's primary context.
struct Context {
  int device = no_device;
  bool primary = false;
};

struct StreamState {
  // Whether work on the stream runs now, and is neither captured nor refused.
  [[nodiscard]] bool runs_work() const { return error == success && !capturing; }

  Result error = success;
  bool capturing = false;
};

// What the hooks ask of a driver before any allocator exists. It starts no device. Where the driver
// refuses, the answer is one that sends the program's call on, to be refused in the driver's words.
class Vendor {
 public:
  virtual ~Vendor() = default;

  [[nodiscard]] virtual const char* backend() const = 0;
  // Why the backend must not serve this driver's calls, or null.
  [[nodiscard]] virtual const char* obstacle() const { return nullptr; }
  // Whether the driver's handles for other processes can name a part of its allocation.
  [[nodiscard]] virtual bool shares_parts() const = 0;

  virtual int device_count() = 0;
  virtual Context current() = 0;
  virtual Context context_of(StreamHandle stream) = 0;
  virtual StreamState state_of(StreamHandle stream) = 0;
  virtual Result synchronize_device(int device) = 0;
  virtual Result synchronize_stream(StreamHandle stream) = 0;

  // HIP keeps each thread's last error for the program to ask about. The first puts one there that
  // the hooks return themselves, and the second takes out one that the program never got.
  virtual Result raise(Result error) { return error; }
  virtual void take_back(Result /*error*/) {}

  // Null if the device has none.
  virtual void* default_pool(int device) = 0;
  virtual void* current_pool(int device) = 0;
  virtual std::size_t pool_attribute(void* pool, PoolAttribute attribute) = 0;  // Throws.
};

std::unique_ptr<Vendor> open_hip_vendor();

// Null, the legacy stream and the thread's default stream are of the thread's current device.
inline bool is_special(StreamHandle stream) {
  return to_address(stream) <= cuda::stream_per_thread;
}

inline bool is_per_thread(StreamHandle stream) {
  return to_address(stream) == cuda::stream_per_thread;
}

}  // namespace snug::hooks
