// The part of CUDA's driver ABI that we use, declared here so that building needs no toolkit.
// tests/gpu/abi_test.cpp compares it with cuda.h where that is installed.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace snug::cuda {

using Result = int;
using Context = void*;
using Stream = void*;
using Event = void*;
using DevicePointer = unsigned long long;
using Allocation = unsigned long long;

inline constexpr Result success = 0;
inline constexpr Result error_invalid_value = 1;
inline constexpr Result error_out_of_memory = 2;
inline constexpr Result error_stub_library = 34;
inline constexpr Result error_no_device = 100;
inline constexpr Result error_invalid_context = 201;
inline constexpr Result error_not_ready = 600;
inline constexpr Result error_peer_already_enabled = 704;
inline constexpr Result error_too_many_peers = 711;
inline constexpr Result error_already_registered = 712;
inline constexpr Result error_not_supported = 801;
inline constexpr Result error_capture_implicit = 906;

inline constexpr std::uintptr_t stream_legacy = 1;
inline constexpr std::uintptr_t stream_per_thread = 2;
inline constexpr unsigned stream_non_blocking = 1;
inline constexpr unsigned event_disable_timing = 2;
inline constexpr int capture_status_none = 0;
inline constexpr int capture_mode_relaxed = 2;
inline constexpr int attribute_managed_memory = 83;
inline constexpr int attribute_concurrent_managed = 89;
inline constexpr int attribute_registers_in_place = 91;
inline constexpr int attribute_registers = 99;
inline constexpr int attribute_virtual_memory = 102;
inline constexpr int attribute_descriptor_handles = 103;
inline constexpr int attribute_rdma_pages = 110;
inline constexpr int attribute_registers_read_only = 113;
inline constexpr int attribute_fabric_handles = 128;
inline constexpr int attribute_host_node = 134;
inline constexpr int handle_descriptor = 1;
inline constexpr int handle_fabric = 8;
inline constexpr int allocation_pinned = 1;
inline constexpr int location_device = 1;
inline constexpr int location_host_node = 3;
inline constexpr int access_read_write = 3;
inline constexpr int granularity_minimum = 0;
inline constexpr unsigned attach_global = 1;
inline constexpr unsigned host_portable = 1;
inline constexpr unsigned host_mapped = 2;
inline constexpr unsigned host_write_combined = 4;
inline constexpr unsigned host_read_only = 8;
inline constexpr int device_cpu = -1;
inline constexpr int first_advice = 1;  // The rest follow in the order of snug::Advice.
inline constexpr unsigned memory_type_host = 1;
inline constexpr unsigned memory_type_device = 2;
inline constexpr unsigned memory_type_unified = 4;
inline constexpr int pointer_memory_type = 2;
inline constexpr int pointer_is_managed = 8;
inline constexpr int pointer_device = 9;
inline constexpr int pointer_range_start = 11;
inline constexpr int pointer_range_size = 12;
inline constexpr std::uintptr_t launch_buffer = 1;
inline constexpr std::uintptr_t launch_buffer_size = 2;
inline constexpr int node_kernel = 0;
inline constexpr int node_copy = 1;
inline constexpr int node_fill = 2;
inline constexpr int node_graph = 4;

struct Location {
  int type = location_device;
  int id = 0;
};

struct AllocationProperties {
  int type = allocation_pinned;
  int handle_types = 0;
  Location location;
  void* win32_metadata = nullptr;
  unsigned char compression = 0;
  unsigned char rdma_capable = 0;
  std::array<unsigned char, 6> other_flags{};
};

struct AccessDescription {
  Location location;
  int flags = access_read_write;
};

struct Copy3d {
  struct Side {
    std::array<std::size_t, 4> position{};
    unsigned memory_type = memory_type_unified;
    void* host = nullptr;
    DevicePointer device = 0;
    void* array = nullptr;
    void* reserved = nullptr;
    std::size_t pitch = 0;
    std::size_t height = 0;
  };

  Side from;
  Side to;
  std::size_t width = 0;
  std::size_t height = 0;
  std::size_t depth = 0;
};

struct KernelNode {
  void* function = nullptr;
  std::array<unsigned, 7> shape{};
  void** parameters = nullptr;
  void** extra = nullptr;
  void* kernel = nullptr;
  Context context = nullptr;
};

struct FillNode {
  DevicePointer to = 0;
  std::array<std::size_t, 4> shape{};
};

}  // namespace snug::cuda
