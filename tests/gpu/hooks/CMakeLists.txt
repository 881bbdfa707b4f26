# A plain CUDA program, which knows nothing of snugalloc. tests/python/gpu/test_hooks.py runs it.
add_executable(snug_hooks_cases
  captures.cpp card.cpp errors.cpp main.cpp order.cpp pointers.cpp pools.cpp processes.cpp)
target_link_libraries(snug_hooks_cases PRIVATE snug_gpu_kernels)
target_compile_options(snug_hooks_cases PRIVATE -O0)
set_target_properties(snug_hooks_cases PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
