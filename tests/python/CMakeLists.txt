if(NOT TARGET snug_python)
  snug_skip(Python "the package is not built; see SNUG_BUILD_PYTHON and `scripts/setup python`")
  return()
endif()
get_target_property(python snug_python INTERPRETER)

function(snug_add_pytest name interpreter)
  add_test(NAME ${name} COMMAND ${interpreter} -B -m pytest -q ${ARGN}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  # pytest succeeds when it skips everything.
  set_tests_properties(${name} PROPERTIES ENVIRONMENT SNUG_BUILD=${PROJECT_BINARY_DIR}
    SKIP_REGULAR_EXPRESSION "\n[0-9]+ skipped(, [0-9]+ (deselected|warnings?))* in [0-9.]+s")
endfunction()

# For the releases of PyTorch that are built for CUDA 12.
snug_add_stand_in(snug_cuda_12_stand_in cuda_12_stand_in cudart 12 LINKER:--default-symver)

snug_add_pytest(Python ${python} . --ignore=gpu --ignore=test_adapters.py --ignore=test_rocm_adapter.py)
snug_add_pytest(Adapters.Oldest ${python} test_adapters.py test_rocm_adapter.py -k "not newest")
snug_add_pytest(Adapters.Newest ${python} test_adapters.py test_rocm_adapter.py -k newest)

# The frameworks are in the user's own Python, from which .venv was made.
execute_process(COMMAND ${SNUG_PYTHON} -c "import pytest" RESULT_VARIABLE no_pytest ERROR_QUIET)
if(no_pytest)
  snug_add_pytest(PythonGpu ${python} gpu)
else()
  snug_add_pytest(PythonGpu ${SNUG_PYTHON} gpu)
endif()
set_tests_properties(PythonGpu PROPERTIES RUN_SERIAL ON TIMEOUT 1800)

add_test(NAME Wheel COMMAND ${python} -B tests/project/wheel_test.py
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
snug_add_pytest(PortableWheel ${python} ../project/portable_wheel_test.py)
set_tests_properties(Wheel PortableWheel PROPERTIES COST 100)

# Never built: these give clang-tidy the commands for the adapters, which users' machines compile.
function(snug_describe_adapter name)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/python/snugalloc/adapters/${name}/*.cpp)
  if(sources)
    add_library(snug_${name} OBJECT EXCLUDE_FROM_ALL ${sources})
    target_include_directories(snug_${name} SYSTEM PRIVATE ${SNUG_TORCH_DIR}/include ${ARGN})
    target_compile_definitions(snug_${name} PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
    target_link_libraries(snug_${name} PRIVATE snugalloc)
  endif()
endfunction()

if(SNUG_TORCH_DIR)
  snug_describe_adapter(torch_autograd)
endif()
if(SNUG_TORCH_DIR AND CUDAToolkit_FOUND)
  snug_describe_adapter(torch_cuda ${CUDAToolkit_INCLUDE_DIRS})
  # Its tests, which test_adapters.py compiles, go into the same unit.
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/vendors/torch_cuda/*.cpp)
  target_sources(snug_torch_cuda PRIVATE ${sources})
  target_link_libraries(snug_torch_cuda PRIVATE snug_test_support)
endif()
if(SNUG_TORCH_DIR AND TARGET snug_sycl)
  # Only PyTorch's builds for Intel GPUs have this header.
  file(CONFIGURE OUTPUT generated/c10/xpu/impl/xpu_cmake_macros.h CONTENT "")
  snug_describe_adapter(torch_xpu ${SNUG_SYCL_INCLUDE_DIR} ${CMAKE_CURRENT_BINARY_DIR}/generated)
endif()
