find_package(benchmark REQUIRED)
add_executable(snug_bench_calls calls.cpp)
target_link_libraries(snug_bench_calls PRIVATE snugalloc benchmark::benchmark_main)

find_package(CUDAToolkit 12 QUIET)
if(CUDAToolkit_FOUND)
  find_package(fmt 9 REQUIRED)
  add_executable(snug_bench_pinning pinning.cpp)
  target_link_libraries(snug_bench_pinning PRIVATE snugalloc CUDA::cudart_static fmt::fmt-header-only)
endif()

add_subdirectory(peers)
