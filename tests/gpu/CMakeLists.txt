include(CheckLanguage)
check_language(CUDA)
if(NOT CUDAToolkit_FOUND OR NOT CMAKE_CUDA_COMPILER)
  snug_skip(Gpu "no CUDA 13 toolkit to build the kernels")
  return()
endif()

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(CMAKE_CUDA_ARCHITECTURES 75)  # With PTX, which the driver compiles for any later GPU.
endif()
set(CMAKE_CUDA_STANDARD 17)
enable_language(CUDA)

add_library(snug_gpu_kernels OBJECT kernels.cu)
target_include_directories(snug_gpu_kernels PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(snug_gpu_kernels PUBLIC CUDA::cudart_static)
add_executable(snug_gpu_neighbour neighbour.cpp)
target_link_libraries(snug_gpu_neighbour PRIVATE snug_gpu_kernels)

snug_add_tests(snug_gpu_tests SERIAL LIBRARIES snug_core snugalloc snug_gpu_kernels SOURCES
  abi_test.cpp cases_test.cpp debug_test.cpp kinds_test.cpp streams_test.cpp stress_test.cpp
  thrust_test.cu)
add_dependencies(snug_gpu_tests snug_gpu_neighbour)

add_subdirectory(hooks)
add_subdirectory(spilling)

# Needs the headers of HIP's NVIDIA platform as Debian 12 has them.
if(EXISTS ${SNUG_HIP_INCLUDE_DIR}/hip/nvidia_detail/nvidia_hip_runtime_api.h AND TARGET snug_hip)
  file(STRINGS ${SNUG_HIP_INCLUDE_DIR}/hip/hip_version.h is_5 REGEX "HIP_VERSION_MAJOR 5")
endif()
if(is_5)
  snug_add_module(snug_hip_on_cuda hip ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/hip_on_cuda
    INCLUDES ${PROJECT_SOURCE_DIR}/tests LIBRARIES CUDA::cudart_static CUDA::cuda_driver)
  target_compile_options(snug_hip_on_cuda PRIVATE -include vendors/hip_on_cuda.hpp)
  set_target_properties(snug_hip_on_cuda PROPERTIES EXPORT_COMPILE_COMMANDS OFF SKIP_BUILD_RPATH ON)
endif()
