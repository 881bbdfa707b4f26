# What the hooks do, which goes into libsnugalloc.
add_library(snug_hooked_calls OBJECT
  hooks/calls/allocations.cpp
  hooks/calls/call.cpp
  hooks/calls/contexts.cpp
  hooks/calls/copies.cpp
  hooks/calls/frees.cpp
  hooks/calls/pages.cpp
  hooks/calls/pointers.cpp
  hooks/calls/pools.cpp
  hooks/calls/streams.cpp
  hooks/cuda_vendor.cpp
  hooks/dispatch.cpp
  hooks/driver_view.cpp
  hooks/hip_vendor.cpp
  hooks/known_streams.cpp
  hooks/libraries.cpp
  hooks/served_buffers.cpp
  hooks/spilling/graph_words.cpp
  hooks/spilling/kernel_words.cpp
  hooks/spilling/launches.cpp
  hooks/summary.cpp)
set_target_properties(snug_hooked_calls PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(snug_hooked_calls PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(snug_hooked_calls PRIVATE snug_core)

# The library that is preloaded. It is in programs of every kind, so it is linked as C, and has no
# sanitizer. It is always optimised, since its `dlsym` must end in a jump.
add_library(snug_hooks MODULE hooks/preload/loader.cpp hooks/preload/preload.cpp)
set_target_properties(snug_hooks PROPERTIES OUTPUT_NAME snugalloc_hooks LINKER_LANGUAGE C
  UNITY_BUILD ON)
target_include_directories(snug_hooks PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_options(snug_hooks PRIVATE -O2 -foptimize-sibling-calls -fno-exceptions -fno-rtti
  -fno-sanitize=all -U_GLIBCXX_ASSERTIONS)
target_link_options(snug_hooks PRIVATE -fno-sanitize=all
  LINKER:-Bsymbolic-functions,--as-needed,--no-undefined,-z,now)
target_link_libraries(snug_hooks PRIVATE ${CMAKE_DL_LIBS})
