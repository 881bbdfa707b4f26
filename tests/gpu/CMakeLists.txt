include(CheckLanguage)
check_language(CUDA)
if(NOT CUDAToolkit_FOUND OR NOT CMAKE_CUDA_COMPILER)
  add_test(NAME Gpu COMMAND ${CMAKE_COMMAND} -E echo "Skipped: no CUDA 13 toolkit to build the kernels")
  set_tests_properties(Gpu PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75)  # With PTX, which the driver compiles for any later GPU.
endif()
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)

snug_add_tests(snug_gpu_tests SERIAL LIBRARIES snug_core snugalloc CUDA::cudart_static SOURCES
  abi_test.cpp cases_test.cpp kernels.cu streams_test.cpp stress_test.cpp)
