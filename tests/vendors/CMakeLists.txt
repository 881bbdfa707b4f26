# Tests that need a vendor's SDK but no GPU. `scripts/setup vendors` fills .sdk.
set(sdk ${PROJECT_SOURCE_DIR}/.sdk)

if(TARGET snug_sycl)
  snug_add_tests(snug_sycl_tests LIBRARIES snugalloc ${SNUG_SYCL_LIBRARY} SOURCES
    sycl_test.cpp torch_xpu_test.cpp)
  target_include_directories(snug_sycl_tests PRIVATE ${PROJECT_SOURCE_DIR}/python/snugalloc/adapters)
  target_include_directories(snug_sycl_tests SYSTEM PRIVATE ${SNUG_SYCL_INCLUDE_DIR})
  target_compile_definitions(snug_sycl_tests PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)

  snug_add_tests(snug_sycl_rules_tests LIBRARIES snug_core ${SNUG_SYCL_LIBRARY} SOURCES
    sycl_rules_test.cpp)
  target_include_directories(snug_sycl_rules_tests SYSTEM PRIVATE ${SNUG_SYCL_INCLUDE_DIR})
  target_compile_definitions(snug_sycl_rules_tests PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
  add_dependencies(snug_sycl_rules_tests snug_sycl)
else()
  snug_skip(SyclQueues "no SYCL runtime")
endif()

# These two put functions of their own in place of the vendor's.
if(CUDAToolkit_FOUND)
  snug_add_tests(snug_cuda_rules_tests LIBRARIES snug_core SOURCES cuda_rules_test.cpp)
  target_include_directories(snug_cuda_rules_tests SYSTEM PRIVATE ${CUDAToolkit_INCLUDE_DIRS})
  target_link_options(snug_cuda_rules_tests PRIVATE LINKER:--wrap=dlopen,--wrap=dlsym)
else()
  snug_skip(CudaRules "no CUDA 13 toolkit")
endif()
if(TARGET snug_hip)
  snug_add_tests(snug_hip_rules_tests LIBRARIES snug_core SOURCES hip_rules_test.cpp)
  target_include_directories(snug_hip_rules_tests SYSTEM PRIVATE ${SNUG_HIP_INCLUDE_DIR})
  target_compile_definitions(snug_hip_rules_tests PRIVATE __HIP_PLATFORM_AMD__)
  set_target_properties(snug_hip_rules_tests PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(snug_hip_rules_tests snug_hip)
else()
  snug_skip(HipRules "no ROCm")
endif()

# The module is built against the ROCm that is installed, and here compiled against ROCm 6 too.
set(rocm6 ${sdk}/rocm6/triton/backends/amd/include)
if(EXISTS ${rocm6})
  snug_add_module(snug_hip_rocm6 hip ${PROJECT_BINARY_DIR}/rocm6 INCLUDES ${rocm6})
  target_compile_definitions(snug_hip_rocm6 PRIVATE __HIP_PLATFORM_AMD__)
  set_target_properties(snug_hip_rocm6 PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()

function(snug_add_cccl_tests name)
  snug_add_tests(${name} PREFIX ${name}. LIBRARIES snugalloc CUDA::cudart_static SOURCES cccl_test.cpp)
  target_include_directories(${name} SYSTEM BEFORE PRIVATE ${ARGN})
  target_compile_definitions(${name} PRIVATE
    THRUST_DEVICE_SYSTEM=THRUST_DEVICE_SYSTEM_CPP LIBCUDACXX_ENABLE_EXPERIMENTAL_MEMORY_RESOURCE)
endfunction()

if(CUDAToolkit_FOUND AND CUDAToolkit_VERSION VERSION_LESS 13.1)
  list(TRANSFORM CUDAToolkit_INCLUDE_DIRS APPEND /cccl OUTPUT_VARIABLE cccl)
  snug_add_cccl_tests(snug_toolkit_tests ${cccl})
  set_target_properties(snug_toolkit_tests PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
if(CUDAToolkit_FOUND AND EXISTS ${sdk}/rmm)
  snug_add_cccl_tests(snug_rmm_tests ${sdk}/rmm/librmm/include/rapids ${sdk}/rmm/librmm/include)
else()
  snug_skip(CudaMr "no CUDA 13 toolkit, or no RMM")
endif()
