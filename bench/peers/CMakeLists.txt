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

add_executable(snug_bench_peers replay_peers.cpp)
# Last, since PyTorch brings a fmt of its own.
target_compile_options(snug_bench_peers PRIVATE -idirafter ${torch_dir}/include)
target_link_libraries(snug_bench_peers PRIVATE
  snugalloc snug_trace CUDA::cudart ${torch_dir}/lib/libc10.so ${torch_dir}/lib/libc10_cuda.so)
