// Our declarations of NVML, against the toolkit's.
#include <nvml.h>

#include <bit>
#include <cstddef>

#include "backend/cuda/nvml_abi.hpp"

namespace snug::nvml {

static_assert(sizeof(Result) == sizeof(nvmlReturn_t));
static_assert(success == NVML_SUCCESS);
static_assert(error_not_supported == NVML_ERROR_NOT_SUPPORTED);
static_assert(error_no_permission == NVML_ERROR_NO_PERMISSION);
static_assert(error_not_found == NVML_ERROR_NOT_FOUND);
static_assert(error_insufficient_size == NVML_ERROR_INSUFFICIENT_SIZE);
static_assert(error_driver_not_loaded == NVML_ERROR_DRIVER_NOT_LOADED);
static_assert(mig_enabled == NVML_DEVICE_MIG_ENABLE);
static_assert(text_size == NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(text_size == NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(std::bit_cast<long long>(not_available) == NVML_VALUE_NOT_AVAILABLE);

static_assert(Memory().version == nvmlMemory_v2);
static_assert(offsetof(Memory, total) == offsetof(nvmlMemory_v2_t, total));
static_assert(offsetof(Memory, used) == offsetof(nvmlMemory_v2_t, used));

static_assert(sizeof(ProcessInfo) == sizeof(nvmlProcessInfo_v2_t));
static_assert(offsetof(ProcessInfo, pid) == offsetof(nvmlProcessInfo_v2_t, pid));
static_assert(offsetof(ProcessInfo, used) == offsetof(nvmlProcessInfo_v2_t, usedGpuMemory));

}  // namespace snug::nvml
