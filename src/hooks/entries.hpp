// The drivers' entry points that are hooked, as X(symbol, arguments, hook).
//
// `arguments` is the number of words that the call passes. Six stands for up to six, since those
// travel in registers. `hook` names the function in hooks/calls that takes the call.
#pragma once

// clang-format off
// With the twin whose null stream is the thread's default stream.
#define SNUG_PTSZ(X, symbol, arguments, hook) X(symbol, arguments, hook) X(symbol##_ptsz, arguments, hook)
#define SNUG_PTDS(X, symbol, hook) X(symbol, 6, hook) X(symbol##_ptds, 6, hook)
#define SNUG_SPT(X, symbol, hook) X(symbol, 6, hook) X(symbol##_spt, 6, hook)

// A program must reach these through the hooks, or no buffer may be served.
#define SNUG_ESSENTIAL_ENTRIES(X) \
  X(cuMemFree_v2, 6, free_plain) \
  SNUG_PTSZ(X, cuMemFreeAsync, 6, free_in_order) \
  X(cuStreamDestroy, 6, destroy_stream) \
  X(cuStreamDestroy_v2, 6, destroy_stream) \
  SNUG_PTSZ(X, cuStreamBeginCapture, 6, begin_capture) \
  SNUG_PTSZ(X, cuStreamBeginCapture_v2, 6, begin_capture) \
  SNUG_PTSZ(X, cuStreamBeginCaptureToGraph, 6, begin_capture) \
  SNUG_PTSZ(X, cuStreamEndCapture, 6, end_capture) \
  X(cuDevicePrimaryCtxReset, 6, reset_context) \
  X(cuDevicePrimaryCtxReset_v2, 6, reset_context) \
  X(cuCtxEnablePeerAccess, 6, enable_peer_context) \
  X(cuDeviceSetMemPool, 6, set_current_pool) \
  X(cuMemSetMemPool, 6, set_current_pool) \
  X(cuMemPoolSetAccess, 6, set_pool_access)

#define SNUG_CUDA_MEMORY_ENTRIES(X) \
  X(cuMemAlloc_v2, 6, allocate_plain) \
  X(cuMemAllocPitch_v2, 6, allocate_pitched) \
  SNUG_PTSZ(X, cuMemAllocAsync, 6, allocate_in_order) \
  SNUG_PTSZ(X, cuMemAllocFromPoolAsync, 6, allocate_from_pool) \
  X(cuMemGetInfo_v2, 6, get_memory_info) \
  X(cuStreamCreate, 6, create_stream) \
  X(cuStreamCreateWithPriority, 6, create_stream) \
  X(cuMemPoolCreate, 6, create_pool) \
  X(cuMemPoolDestroy, 6, destroy_pool) \
  X(cuMemPoolGetAttribute, 6, get_pool_attribute) \
  X(cuMemPoolSetAttribute, 6, set_pool_attribute) \
  X(cuMemPoolTrimTo, 6, trim_default_pool) \
  X(cuMemGetAddressRange_v2, 6, get_address_range) \
  X(cuPointerGetAttribute, 6, get_pointer_attribute) \
  X(cuPointerGetAttributes, 6, get_pointer_attributes) \
  X(cuPointerSetAttribute, 6, set_pointer_attribute) \
  X(cuIpcGetMemHandle, 6, get_ipc_handle) \
  X(cuIpcOpenMemHandle, ipc, open_ipc_handle) \
  X(cuIpcOpenMemHandle_v2, ipc, open_ipc_handle) \
  X(cuIpcCloseMemHandle, 6, close_ipc_handle) \
  X(cuMemCreate, 6, create_page) \
  X(cuMemRetainAllocationHandle, 6, retain_page) \
  X(cuMemGetHandleForAddressRange, 6, get_range_handle) \
  X(cuMulticastBindAddr, 6, bind_to_multicast) \
  X(cuMemRelease, 6, release_page) \
  X(cuMemMap, 6, map_page) \
  X(cuMemUnmap, 6, unmap_pages)

// These take device memory on the side, or prepare work.
#define SNUG_CUDA_TAKING_ENTRIES(X) \
  X(cuArrayCreate_v2, 6, take_memory) \
  X(cuArray3DCreate_v2, 6, take_memory) \
  X(cuMipmappedArrayCreate, 6, take_memory) \
  X(cuDevicePrimaryCtxRetain, 6, retain_context) \
  X(cuCtxCreate_v2, 6, create_context) \
  X(cuCtxCreate_v3, 6, create_context) \
  X(cuCtxCreate_v4, 6, create_context) \
  X(cuGreenCtxCreate, 6, take_memory) \
  X(cuGreenCtxStreamCreate, 6, take_memory) \
  X(cuMemSetAccess, 6, take_memory) \
  X(cuFuncLoad, 6, take_memory) \
  X(cuCtxSetLimit, 6, take_memory) \
  X(cuModuleLoad, 6, take_memory) \
  X(cuModuleLoadData, 6, take_memory) \
  X(cuModuleLoadDataEx, 6, take_memory) \
  X(cuModuleLoadFatBinary, 6, take_memory) \
  X(cuModuleGetFunction, 6, take_memory) \
  X(cuLibraryLoadData, 8, take_memory) \
  X(cuLibraryLoadFromFile, 8, take_memory) \
  X(cuLibraryGetModule, 6, take_memory) \
  X(cuKernelGetFunction, 6, take_memory) \
  X(cuGraphInstantiate_v2, 6, instantiate_graph) \
  X(cuGraphInstantiateWithFlags, 6, instantiate_graph) \
  SNUG_PTSZ(X, cuGraphInstantiateWithParams, 6, instantiate_graph) \
  X(cuGraphExecUpdate, 6, update_graph) \
  X(cuGraphExecUpdate_v2, 6, update_graph) \
  X(cuGraphExecDestroy, 6, destroy_graph) \
  SNUG_PTSZ(X, cuGraphUpload, 6, prepare_work) \
  X(cuGraphAddNode, 6, prepare_work) \
  X(cuGraphAddNode_v2, 6, prepare_work) \
  X(cuGraphAddMemcpyNode, 6, prepare_work) \
  X(cuGraphAddMemsetNode, 6, prepare_work) \
  X(cuGraphAddBatchMemOpNode, 6, prepare_work) \
  X(cuGraphAddChildGraphNode, 6, prepare_work) \
  X(cuGraphClone, 6, prepare_work) \
  X(cuGraphNodeSetParams, 6, prepare_work) \
  X(cuGraphMemcpyNodeSetParams, 6, prepare_work) \
  X(cuGraphMemsetNodeSetParams, 6, prepare_work) \
  X(cuGraphBatchMemOpNodeSetParams, 6, prepare_work) \
  X(cuGraphExecNodeSetParams, 6, prepare_work) \
  X(cuGraphExecMemcpyNodeSetParams, 6, prepare_work) \
  X(cuGraphExecMemsetNodeSetParams, 6, prepare_work) \
  X(cuGraphExecBatchMemOpNodeSetParams, 6, prepare_work) \
  X(cuGraphExecChildGraphNodeSetParams, 6, prepare_work) \
  X(cuTexObjectCreate, 6, prepare_work)

#define SNUG_CUDA_COPY(X, name) \
  SNUG_PTDS(X, cuMemcpy##name##_v2, copy) SNUG_PTSZ(X, cuMemcpy##name##Async_v2, 6, copy)
#define SNUG_CUDA_FILL(X, name) \
  SNUG_PTDS(X, cuMemset##name##_v2, fill) SNUG_PTSZ(X, cuMemset##name##Async, 6, fill)
#define SNUG_CUDA_WORD(X, name) \
  SNUG_PTSZ(X, cuStream##name, 6, other_work) SNUG_PTSZ(X, cuStream##name##_v2, 6, other_work)

// All that makes a device touch memory.
#define SNUG_CUDA_WORK_ENTRIES(X) \
  SNUG_PTSZ(X, cuLaunchKernel, 11, launch) \
  SNUG_PTSZ(X, cuLaunchKernelEx, 6, launch) \
  SNUG_PTSZ(X, cuLaunchCooperativeKernel, 10, launch) \
  SNUG_PTSZ(X, cuGraphLaunch, 6, launch) \
  X(cuLaunchCooperativeKernelMultiDevice, 6, launch) \
  X(cuLaunch, 6, launch) \
  X(cuLaunchGrid, 6, launch) \
  X(cuLaunchGridAsync, 6, launch) \
  SNUG_PTDS(X, cuMemcpy, copy) \
  SNUG_PTDS(X, cuMemcpyPeer, copy) \
  SNUG_PTDS(X, cuMemcpy3DPeer, copy) \
  SNUG_PTDS(X, cuMemcpy2DUnaligned_v2, copy) \
  SNUG_PTDS(X, cuMemcpyAtoA_v2, copy) \
  SNUG_PTDS(X, cuMemcpyAtoD_v2, copy) \
  SNUG_PTDS(X, cuMemcpyDtoA_v2, copy) \
  SNUG_PTSZ(X, cuMemcpyAsync, 6, copy) \
  SNUG_PTSZ(X, cuMemcpyPeerAsync, 6, copy) \
  SNUG_PTSZ(X, cuMemcpy3DPeerAsync, 6, copy) \
  SNUG_PTSZ(X, cuMemcpyBatchAsync, 9, copy) \
  SNUG_PTSZ(X, cuMemcpyBatchAsync_v2, 8, copy) \
  SNUG_PTSZ(X, cuMemcpy3DBatchAsync, 6, copy) \
  SNUG_PTSZ(X, cuMemcpy3DBatchAsync_v2, 6, copy) \
  SNUG_CUDA_COPY(X, HtoD) SNUG_CUDA_COPY(X, DtoH) SNUG_CUDA_COPY(X, DtoD) \
  SNUG_CUDA_COPY(X, HtoA) SNUG_CUDA_COPY(X, AtoH) SNUG_CUDA_COPY(X, 2D) SNUG_CUDA_COPY(X, 3D) \
  SNUG_CUDA_FILL(X, D8) SNUG_CUDA_FILL(X, D16) SNUG_CUDA_FILL(X, D32) \
  SNUG_CUDA_FILL(X, D2D8) SNUG_CUDA_FILL(X, D2D16) SNUG_CUDA_FILL(X, D2D32) \
  SNUG_PTSZ(X, cuMemcpyWithAttributesAsync, 6, copy) \
  SNUG_PTSZ(X, cuMemcpy3DWithAttributesAsync, 6, copy) \
  SNUG_CUDA_WORD(X, WriteValue32) SNUG_CUDA_WORD(X, WriteValue64) \
  SNUG_CUDA_WORD(X, WaitValue32) SNUG_CUDA_WORD(X, WaitValue64) SNUG_CUDA_WORD(X, BatchMemOp) \
  SNUG_PTSZ(X, cuMemBatchDecompressAsync, 6, other_work)

#define SNUG_HIP_ENTRIES(X) \
  X(hipMalloc, 6, allocate_plain) \
  X(hipFree, 6, free_plain) \
  X(hipMallocAsync, 6, allocate_in_order) \
  X(hipMallocFromPoolAsync, 6, allocate_from_pool) \
  X(hipFreeAsync, 6, free_in_order) \
  X(hipMemGetInfo, 6, get_memory_info) \
  X(hipStreamCreate, 6, create_stream) \
  X(hipStreamCreateWithFlags, 6, create_stream) \
  X(hipStreamCreateWithPriority, 6, create_stream) \
  X(hipStreamDestroy, 6, destroy_stream) \
  SNUG_SPT(X, hipStreamBeginCapture, begin_capture) \
  X(hipStreamBeginCaptureToGraph, 6, begin_capture) \
  SNUG_SPT(X, hipStreamEndCapture, end_capture) \
  X(hipDeviceReset, 6, reset_current_device) \
  X(hipDeviceEnablePeerAccess, 6, enable_peer_device) \
  X(hipDeviceSetMemPool, 6, set_current_pool) \
  X(hipMemPoolCreate, 6, create_pool) \
  X(hipMemPoolDestroy, 6, destroy_pool) \
  X(hipMemPoolGetAttribute, 6, get_pool_attribute) \
  X(hipMemPoolSetAttribute, 6, set_pool_attribute) \
  X(hipMemPoolSetAccess, 6, set_pool_access) \
  X(hipMemPoolTrimTo, 6, trim_default_pool)

#define SNUG_ENTRIES(X) \
  SNUG_ESSENTIAL_ENTRIES(X) \
  SNUG_CUDA_MEMORY_ENTRIES(X) \
  SNUG_CUDA_TAKING_ENTRIES(X) \
  SNUG_CUDA_WORK_ENTRIES(X) \
  SNUG_HIP_ENTRIES(X)

// The hook library takes these itself, since they only hand out the others.
#define SNUG_LOOKUP_ENTRIES(X) \
  X(cuGetProcAddress, 6, none) \
  X(cuGetProcAddress_v2, 6, none) \
  X(hipGetProcAddress, 6, none)
// clang-format on
