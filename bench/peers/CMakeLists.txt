# Built only where the CUDA toolkit and a CUDA build of PyTorch are installed.
set(SNUG_TORCH_DIR "" CACHE PATH "PyTorch's package folder; by default that of python3")
set(torch_dir ${SNUG_TORCH_DIR})
if(NOT torch_dir)
  execute_process(
    COMMAND python3 -c "import importlib.util as u; print(u.find_spec('torch').submodule_search_locations[0])"
    OUTPUT_VARIABLE torch_dir OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
endif()
if(NOT CUDAToolkit_FOUND OR NOT EXISTS "${torch_dir}/lib/libc10_cuda.so")
  message(STATUS "No CUDA toolkit or no PyTorch for CUDA: not building snug_bench_peers")
  return()
endif()

add_executable(snug_bench_peers main.cpp peers.cpp replays.cpp threads.cpp)
set_target_properties(snug_bench_peers PROPERTIES UNITY_BUILD ON)
# Last, since PyTorch brings a fmt of its own.
target_compile_options(snug_bench_peers PRIVATE -idirafter ${torch_dir}/include)
target_link_libraries(snug_bench_peers PRIVATE snugalloc snug_trace nlohmann_json::nlohmann_json
  CUDA::cudart ${torch_dir}/lib/libc10.so ${torch_dir}/lib/libc10_cuda.so)

# RMM as published; `scripts/setup vendors` unpacks it.
set(rmm ${PROJECT_SOURCE_DIR}/.sdk/rmm/librmm)
set(logger ${PROJECT_SOURCE_DIR}/.sdk/rapids-logger/rapids_logger)
if(EXISTS ${rmm}/lib64 AND EXISTS ${logger})
  target_sources(snug_bench_peers PRIVATE rmm_pool.cpp)
  target_compile_definitions(snug_bench_peers PRIVATE SNUG_HAS_RMM)
  target_include_directories(snug_bench_peers SYSTEM BEFORE PRIVATE
    ${rmm}/include/rapids ${rmm}/include ${logger}/include)
  target_link_libraries(snug_bench_peers PRIVATE ${rmm}/lib64/librmm.so
    -Wl,--push-state,--no-as-needed ${logger}/lib64/librapids_logger.so -Wl,--pop-state)
endif()
