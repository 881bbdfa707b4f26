find_package(benchmark REQUIRED)
find_package(nlohmann_json 3.9 REQUIRED)
add_executable(snug_bench_calls calls.cpp)
target_link_libraries(snug_bench_calls PRIVATE snugalloc benchmark::benchmark_main)

find_package(fmt 9 REQUIRED)
add_executable(snug_bench_working_threads working_threads.cpp)
target_link_libraries(snug_bench_working_threads PRIVATE snugalloc fmt::fmt-header-only)

add_executable(snug_bench_scaling scaling.cpp)
target_link_libraries(snug_bench_scaling PRIVATE snugalloc)

add_executable(snug_bench_host host.cpp)
target_link_libraries(snug_bench_host PRIVATE snugalloc snug_trace)

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  add_executable(snug_bench_pinning pinning.cpp)
  target_link_libraries(snug_bench_pinning PRIVATE snugalloc CUDA::cudart_static fmt::fmt-header-only)
endif()
if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION VERSION_GREATER_EQUAL 13)
  add_executable(snug_bench_hooked_calls hooked_calls.cpp)
  target_link_libraries(snug_bench_hooked_calls PRIVATE CUDA::cudart_static fmt::fmt-header-only)
endif()

add_subdirectory(peers)
