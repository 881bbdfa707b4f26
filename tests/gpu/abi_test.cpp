#include "backend/cuda/abi.hpp"

#include <cuda.h>
#include <gtest/gtest.h>

#include "backend/backend.hpp"

namespace snug::cuda {
namespace {

TEST(CudaAbi, ConstantsMatchTheToolkit) {
  EXPECT_EQ(success, CUDA_SUCCESS);
  EXPECT_EQ(error_invalid_value, CUDA_ERROR_INVALID_VALUE);
  EXPECT_EQ(error_out_of_memory, CUDA_ERROR_OUT_OF_MEMORY);
  EXPECT_EQ(error_stub_library, CUDA_ERROR_STUB_LIBRARY);
  EXPECT_EQ(error_no_device, CUDA_ERROR_NO_DEVICE);
  EXPECT_EQ(error_invalid_context, CUDA_ERROR_INVALID_CONTEXT);
  EXPECT_EQ(error_not_ready, CUDA_ERROR_NOT_READY);
  EXPECT_EQ(error_capture_implicit, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
  EXPECT_EQ(stream_legacy, to_address(CU_STREAM_LEGACY));
  EXPECT_EQ(stream_per_thread, to_address(CU_STREAM_PER_THREAD));
  EXPECT_EQ(stream_non_blocking, CU_STREAM_NON_BLOCKING);
  EXPECT_EQ(event_disable_timing, CU_EVENT_DISABLE_TIMING);
  EXPECT_EQ(capture_status_none, CU_STREAM_CAPTURE_STATUS_NONE);
  EXPECT_EQ(capture_mode_relaxed, CU_STREAM_CAPTURE_MODE_RELAXED);
  EXPECT_EQ(attribute_virtual_memory, CU_DEVICE_ATTRIBUTE_VIRTUAL_MEMORY_MANAGEMENT_SUPPORTED);
  EXPECT_EQ(attribute_descriptor_handles,
            CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR_SUPPORTED);
  EXPECT_EQ(attribute_rdma_pages, CU_DEVICE_ATTRIBUTE_GPU_DIRECT_RDMA_WITH_CUDA_VMM_SUPPORTED);
  EXPECT_EQ(attribute_fabric_handles, CU_DEVICE_ATTRIBUTE_HANDLE_TYPE_FABRIC_SUPPORTED);
  EXPECT_EQ(handle_descriptor, CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR);
  EXPECT_EQ(handle_fabric, CU_MEM_HANDLE_TYPE_FABRIC);
  EXPECT_EQ(allocation_pinned, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(location_device, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(access_read_write, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  EXPECT_EQ(granularity_minimum, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
  EXPECT_EQ(error_peer_already_enabled, CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED);
  EXPECT_EQ(error_too_many_peers, CUDA_ERROR_TOO_MANY_PEERS);
  EXPECT_EQ(error_already_registered, CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED);
  EXPECT_EQ(error_not_supported, CUDA_ERROR_NOT_SUPPORTED);
  EXPECT_EQ(attribute_managed_memory, CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY);
  EXPECT_EQ(attribute_concurrent_managed, CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS);
  EXPECT_EQ(attribute_registers, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED);
  EXPECT_EQ(attribute_registers_in_place,
            CU_DEVICE_ATTRIBUTE_CAN_USE_HOST_POINTER_FOR_REGISTERED_MEM);
  EXPECT_EQ(attribute_registers_read_only, CU_DEVICE_ATTRIBUTE_READ_ONLY_HOST_REGISTER_SUPPORTED);
  EXPECT_EQ(attach_global, CU_MEM_ATTACH_GLOBAL);
  EXPECT_EQ(host_portable, CU_MEMHOSTALLOC_PORTABLE);
  EXPECT_EQ(host_portable, CU_MEMHOSTREGISTER_PORTABLE);
  EXPECT_EQ(host_mapped, CU_MEMHOSTALLOC_DEVICEMAP);
  EXPECT_EQ(host_mapped, CU_MEMHOSTREGISTER_DEVICEMAP);
  EXPECT_EQ(host_write_combined, CU_MEMHOSTALLOC_WRITECOMBINED);
  EXPECT_EQ(host_read_only, CU_MEMHOSTREGISTER_READ_ONLY);
  EXPECT_EQ(device_cpu, CU_DEVICE_CPU);
  EXPECT_EQ(memory_type_host, CU_MEMORYTYPE_HOST);
  EXPECT_EQ(memory_type_unified, CU_MEMORYTYPE_UNIFIED);
  EXPECT_EQ(pointer_memory_type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE);
  EXPECT_EQ(pointer_is_managed, CU_POINTER_ATTRIBUTE_IS_MANAGED);
  EXPECT_EQ(pointer_device, CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL);
  EXPECT_EQ(pointer_range_start, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR);
  EXPECT_EQ(pointer_range_size, CU_POINTER_ATTRIBUTE_RANGE_SIZE);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::read_mostly), CU_MEM_ADVISE_SET_READ_MOSTLY);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::unset_read_mostly),
            CU_MEM_ADVISE_UNSET_READ_MOSTLY);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::preferred_location),
            CU_MEM_ADVISE_SET_PREFERRED_LOCATION);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::unset_preferred_location),
            CU_MEM_ADVISE_UNSET_PREFERRED_LOCATION);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::accessed_by), CU_MEM_ADVISE_SET_ACCESSED_BY);
  EXPECT_EQ(first_advice + static_cast<int>(Advice::unset_accessed_by),
            CU_MEM_ADVISE_UNSET_ACCESSED_BY);
}

TEST(CudaAbi, LayoutsMatchTheToolkit) {
  EXPECT_EQ(sizeof(DevicePointer), sizeof(CUdeviceptr));
  EXPECT_EQ(sizeof(Allocation), sizeof(CUmemGenericAllocationHandle));
  EXPECT_EQ(sizeof(Location), sizeof(CUmemLocation));
  EXPECT_EQ(offsetof(Location, id), offsetof(CUmemLocation, id));
  EXPECT_EQ(sizeof(AllocationProperties), sizeof(CUmemAllocationProp));
  EXPECT_EQ(offsetof(AllocationProperties, handle_types),
            offsetof(CUmemAllocationProp, requestedHandleTypes));
  EXPECT_EQ(offsetof(AllocationProperties, location), offsetof(CUmemAllocationProp, location));
  EXPECT_EQ(offsetof(AllocationProperties, rdma_capable),
            offsetof(CUmemAllocationProp, allocFlags.gpuDirectRDMACapable));
  EXPECT_EQ(sizeof(AccessDescription), sizeof(CUmemAccessDesc));
  EXPECT_EQ(offsetof(AccessDescription, flags), offsetof(CUmemAccessDesc, flags));
  EXPECT_EQ(sizeof(Copy3d), sizeof(CUDA_MEMCPY3D));
  EXPECT_EQ(offsetof(Copy3d, from.memory_type), offsetof(CUDA_MEMCPY3D, srcMemoryType));
  EXPECT_EQ(offsetof(Copy3d, from.device), offsetof(CUDA_MEMCPY3D, srcDevice));
  EXPECT_EQ(offsetof(Copy3d, from.pitch), offsetof(CUDA_MEMCPY3D, srcPitch));
  EXPECT_EQ(offsetof(Copy3d, from.height), offsetof(CUDA_MEMCPY3D, srcHeight));
  EXPECT_EQ(offsetof(Copy3d, to.device), offsetof(CUDA_MEMCPY3D, dstDevice));
  EXPECT_EQ(offsetof(Copy3d, width), offsetof(CUDA_MEMCPY3D, WidthInBytes));
}

TEST(CudaAbi, WhatSpillingUsesMatchesTheToolkit) {
  EXPECT_EQ(attribute_host_node, CU_DEVICE_ATTRIBUTE_HOST_NUMA_ID);
  EXPECT_EQ(location_host_node, CU_MEM_LOCATION_TYPE_HOST_NUMA);
  EXPECT_EQ(memory_type_device, CU_MEMORYTYPE_DEVICE);
  EXPECT_EQ(launch_buffer, CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT);
  EXPECT_EQ(launch_buffer_size, CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT);
  EXPECT_EQ(node_kernel, CU_GRAPH_NODE_TYPE_KERNEL);
  EXPECT_EQ(node_copy, CU_GRAPH_NODE_TYPE_MEMCPY);
  EXPECT_EQ(node_fill, CU_GRAPH_NODE_TYPE_MEMSET);
  EXPECT_EQ(node_graph, CU_GRAPH_NODE_TYPE_GRAPH);
  EXPECT_EQ(sizeof(KernelNode), sizeof(CUDA_KERNEL_NODE_PARAMS_v2));
  EXPECT_EQ(offsetof(KernelNode, parameters), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kernelParams));
  EXPECT_EQ(offsetof(KernelNode, kernel), offsetof(CUDA_KERNEL_NODE_PARAMS_v2, kern));
  EXPECT_EQ(sizeof(FillNode), sizeof(CUDA_MEMSET_NODE_PARAMS));
  EXPECT_EQ(offsetof(FillNode, to), offsetof(CUDA_MEMSET_NODE_PARAMS, dst));
  EXPECT_EQ(offsetof(CUlaunchConfig, gridDimZ), 2 * sizeof(unsigned));
}

}  // namespace
}  // namespace snug::cuda
