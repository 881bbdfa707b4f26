find_package(benchmark REQUIRED)
add_executable(snug_bench_calls calls.cpp)
target_link_libraries(snug_bench_calls PRIVATE snugalloc benchmark::benchmark_main)

add_subdirectory(peers)
