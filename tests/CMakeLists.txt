find_package(GTest REQUIRED)
find_program(SNUG_PYTHON python3 REQUIRED)
find_package(CUDAToolkit 13 QUIET)
include(GoogleTest)

add_library(snug_test_support INTERFACE)
target_include_directories(snug_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(snug_test_support INTERFACE GTest::gtest_main)

# Intel's wheel does not register its CPU device with the system.
set(environment "")
if(TARGET snug_sycl)
  get_filename_component(folder ${SNUG_SYCL_LIBRARY} DIRECTORY)
  if(EXISTS ${folder}/libintelocl.so)
    set(environment ENVIRONMENT_MODIFICATION OCL_ICD_FILENAMES=set:${folder}/libintelocl.so)
  endif()
endif()

# Tests run in the project's root, and are labelled with their program's name. Any that may fill the GPU run alone.
# Most of a test file's build time is its headers', so files are compiled several at a time.
function(snug_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "PREFIX" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE snug_test_support ${arg_LIBRARIES})
  if(NOT CMAKE_UNITY_BUILD)
    set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  endif()
  # Optimising a test takes longer than running it.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  gtest_discover_tests(${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
    TEST_PREFIX "${arg_PREFIX}" NO_PRETTY_VALUES PROPERTIES LABELS ${name} RUN_SERIAL ${arg_SERIAL}
    ${environment})
endfunction()

function(snug_skip name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

add_subdirectory(model)

# Whole folders, so that no new file can be left out.
file(GLOB sources CONFIGURE_DEPENDS base/*.cpp backend/*.cpp heap/*.cpp runtime/*.cpp)
snug_add_tests(snug_tests LIBRARIES snug_core SOURCES ${sources})
add_custom_target(snug_quick DEPENDS snug_tests snug_model_tests)
file(GLOB sources CONFIGURE_DEPENDS trace/*.cpp)
snug_add_tests(snug_trace_tests LIBRARIES snug_trace SOURCES ${sources})
file(GLOB sources CONFIGURE_DEPENDS threads/*.cpp)
snug_add_tests(snug_thread_tests LIBRARIES snug_api snug_trace SOURCES ${sources})
# A program of its own, since it forks, and so must have no threads and no neighbourhood itself.
file(GLOB sources CONFIGURE_DEPENDS neighbours/*.cpp)
snug_add_tests(snug_neighbour_tests LIBRARIES snug_core SOURCES ${sources})
snug_add_tests(snug_contract_tests SERIAL LIBRARIES snug_core SOURCES
  contract/backend_test.cpp contract/copy_test.cpp contract/heap_test.cpp contract/pinned_test.cpp)
add_dependencies(snug_contract_tests snug_modules)
snug_add_tests(snug_api_tests LIBRARIES snugalloc SOURCES
  api/c_api_test.cpp api/cpp_api_test.cpp api/from_c.c api/kinds_test.cpp api/pools_test.cpp
  api/debug_test.cpp api/spilling_test.cpp api/torch_test.cpp)

add_subdirectory(census)
add_subdirectory(vendors/cuda_stand_in)
if(NOT SNUG_SANITIZE)
  add_subdirectory(gpu)
  add_subdirectory(python)
  add_subdirectory(vendors)
endif()

function(snug_add_python_test name script)
  add_test(NAME ${name} COMMAND ${SNUG_PYTHON} -B ${PROJECT_SOURCE_DIR}/tests/${script}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SNUG_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 ${environment})
endfunction()

add_subdirectory(hooks)

if(SNUG_BUILD_CLI AND SNUG_SANITIZE)
  target_compile_options(snug_cli PRIVATE -O0)  # For the same reason.
  target_compile_options(snug_check PRIVATE -O0)
endif()
if(SNUG_BUILD_CLI)
  snug_add_python_test(Command cli/command_test.py)
  snug_add_python_test(Fit cli/fit_test.py)
  snug_add_python_test(Formats cli/formats_test.py)
  snug_add_python_test(ReplaySpilling cli/spilling_test.py)
endif()
if(SNUG_BUILD_CLI AND NOT SNUG_SANITIZE)
  snug_add_python_test(Check cli/check_test.py)
  snug_add_python_test(CheckAdapters cli/check_adapters_test.py)
  snug_add_python_test(Patterns cli/patterns_test.py)
  snug_add_python_test(ReportPage cli/report_test.py)
  add_executable(snug_fake_neighbour cli/fake_neighbour.cpp)
  target_link_libraries(snug_fake_neighbour PRIVATE snug_core)
  target_compile_options(snug_fake_neighbour PRIVATE -O0)
  snug_add_python_test(Top cli/top_test.py)
  snug_add_python_test(TopOnATerminal cli/top_terminal_test.py)
  snug_add_python_test(TrimAndRecord cli/trim_record_test.py)
endif()
if(NOT SNUG_SANITIZE)
  snug_add_python_test(HipOnCuda gpu/hip_on_cuda_test.py)
  snug_add_python_test(PyTorch gpu/pytorch_test.py)
  snug_add_python_test(PlantedBugs model/planted_bugs_test.py)
  snug_add_python_test(Install project/install_test.py)
  snug_add_python_test(Layers project/layers_test.py)
  snug_add_python_test(SharedLibrary project/library_test.py)
  snug_add_python_test(Surface project/surface_test.py)
  set_tests_properties(HipOnCuda PyTorch PROPERTIES RUN_SERIAL ON)
  # The longest start first.
  set_tests_properties(Install PROPERTIES COST 100)
  set_tests_properties(PlantedBugs PROPERTIES COST 90)
endif()
