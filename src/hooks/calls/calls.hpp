// The hooks that entries.hpp names. Each has its entry point's parameters, and words for those that
// it only passes on. One that throws has changed nothing, unless the error says otherwise.
#pragma once

#include "backend/cuda/abi.hpp"
#include "hooks/calls/call.hpp"

namespace snug::hooks {

// HIP's are laid out as CUDA's. A pool's properties start as a page's do.
using Access = cuda::AccessDescription;
using Properties = cuda::AllocationProperties;

// allocations.cpp
Result allocate_plain(const Call& call, void** pointer, std::size_t size);
Result allocate_pitched(const Call& call, void** pointer, std::size_t* pitch, std::size_t width,
                        std::size_t height, unsigned element_size);
Result allocate_in_order(const Call& call, void** pointer, std::size_t size, StreamHandle given);
Result allocate_from_pool(const Call& call, void** pointer, std::size_t size, void* pool,
                          StreamHandle given);

// frees.cpp
Result free_plain(const Call& call, void* pointer);
Result free_in_order(const Call& call, void* pointer, StreamHandle given);

// streams.cpp
Result create_stream(const Call& call, StreamHandle* stream, Word flags, Word priority);
Result destroy_stream(const Call& call, StreamHandle stream);
Result begin_capture(const Call& call, StreamHandle given, Word b, Word c, Word d, Word e, Word f);
Result end_capture(const Call& call, StreamHandle given, Word graph);

// contexts.cpp
Result reset_context(const Call& call, int device);
Result reset_current_device(const Call& call);
Result enable_peer_context(const Call& call, void* peer, unsigned flags);
Result enable_peer_device(const Call& call, int peer, unsigned flags);

// pools.cpp
Result get_memory_info(const Call& call, std::size_t* free, std::size_t* total);
Result create_pool(const Call& call, void** pool, const Properties* properties);
Result destroy_pool(const Call& call, void* pool);
Result set_current_pool(const Call& call, Word a, Word b, Word c);
Result get_pool_attribute(const Call& call, void* pool, PoolAttribute attribute, void* value);
Result set_pool_attribute(const Call& call, void* pool, PoolAttribute attribute, void* value);
Result set_pool_access(const Call& call, void* pool, const Access* list, std::size_t count);
Result trim_default_pool(const Call& call, void* pool, std::size_t keep);

// pointers.cpp
Result get_address_range(const Call& call, Address* start, std::size_t* size, Address address);
Result get_pointer_attribute(const Call& call, void* value, int attribute, Address address);
Result get_pointer_attributes(const Call& call, unsigned count, const int* attributes,
                              void** values, Address address);
Result set_pointer_attribute(const Call& call, const void* value, int attribute, Address address);
Result get_ipc_handle(const Call& call, IpcHandle* handle, Address address);
Result open_ipc_handle(const Call& call, Address* address, IpcHandle handle, unsigned flags);
Result close_ipc_handle(const Call& call, Address address);

// pages.cpp
Result create_page(const Call& call, Word* page, std::size_t size, const Properties* properties,
                   Word flags);
Result retain_page(const Call& call, Word* page, Address address);
Result get_range_handle(const Call& call, Word handle, Address address, std::size_t size, Word type,
                        Word flags);
Result bind_to_multicast(const Call& call, Word group, Word offset, Address address,
                         std::size_t size, Word flags);
Result release_page(const Call& call, Word page);
Result map_page(const Call& call, Address address, std::size_t size, std::size_t offset, Word page,
                Word flags);
Result unmap_pages(const Call& call, Address address, std::size_t size);

}  // namespace snug::hooks
