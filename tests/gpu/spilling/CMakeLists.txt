# A CUDA program that checks its data while pages move. tests/python/gpu/test_spilling.py runs it.
add_library(snug_spilling_kernels OBJECT pass.cu)
target_include_directories(snug_spilling_kernels PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(snug_spilling_kernels PUBLIC CUDA::cudart_static)

add_executable(snug_spilling_cases limits.cpp main.cpp stress.cpp without_hooks.cpp)
target_link_libraries(snug_spilling_cases PRIVATE snugalloc snug_spilling_kernels)
target_compile_options(snug_spilling_cases PRIVATE -O1)
set_target_properties(snug_spilling_cases PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
