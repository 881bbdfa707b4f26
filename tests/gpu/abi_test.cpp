#include "backend/cuda/abi.hpp"

#include <cuda.h>
#include <gtest/gtest.h>

#include "base/units.hpp"

namespace snug::cuda {
namespace {

TEST(CudaAbi, ConstantsMatchTheToolkit) {
  EXPECT_EQ(success, CUDA_SUCCESS);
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
  EXPECT_EQ(allocation_pinned, CU_MEM_ALLOCATION_TYPE_PINNED);
  EXPECT_EQ(location_device, CU_MEM_LOCATION_TYPE_DEVICE);
  EXPECT_EQ(access_read_write, CU_MEM_ACCESS_FLAGS_PROT_READWRITE);
  EXPECT_EQ(granularity_minimum, CU_MEM_ALLOC_GRANULARITY_MINIMUM);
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
  EXPECT_EQ(offsetof(AllocationProperties, flags), offsetof(CUmemAllocationProp, allocFlags));
  EXPECT_EQ(sizeof(AccessDescription), sizeof(CUmemAccessDesc));
  EXPECT_EQ(offsetof(AccessDescription, flags), offsetof(CUmemAccessDesc, flags));
}

}  // namespace
}  // namespace snug::cuda
