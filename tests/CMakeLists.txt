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

# Tests run in the project's root. Any that may fill the GPU run alone.
# Most of a test file's build time is its headers', so files are compiled several at a time.
function(snug_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "PREFIX" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE snug_test_support ${arg_LIBRARIES})
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 16)
  # Optimising a test takes longer than running it.
  target_compile_options(${name} PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O0>)
  gtest_discover_tests(${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
    TEST_PREFIX "${arg_PREFIX}" NO_PRETTY_VALUES PROPERTIES RUN_SERIAL ${arg_SERIAL} ${environment})
endfunction()

function(snug_skip name reason)
  add_test(NAME ${name} COMMAND ${CMAKE_COMMAND} -E echo "Skipped: ${reason}")
  set_tests_properties(${name} PROPERTIES SKIP_REGULAR_EXPRESSION Skipped)
endfunction()

add_subdirectory(model)

snug_add_tests(snug_tests LIBRARIES snug_trace SOURCES
  base/settings_test.cpp
  backend/host_test.cpp
  backend/sim_test.cpp
  heap/allowance_test.cpp
  heap/buffers_test.cpp
  heap/host_order_test.cpp
  heap/placement_test.cpp
  heap/paging_test.cpp
  heap/recycled_ids_test.cpp
  heap/running_ahead_test.cpp
  heap/segments_test.cpp
  heap/stream_order_test.cpp
  heap/device_synced_test.cpp
  runtime/capture_test.cpp
  runtime/cases_test.cpp
  runtime/debug_test.cpp
  runtime/driver_failure_test.cpp
  runtime/events_test.cpp
  runtime/limits_test.cpp
  runtime/pools_test.cpp
  runtime/recorder_test.cpp
  runtime/sleep_test.cpp
  runtime/soft_limits_test.cpp
  runtime/stats_test.cpp
  runtime/teardown_test.cpp
  runtime/transfers_test.cpp
  trace/reader_test.cpp
  trace/recording_damage_test.cpp
  trace/recording_test.cpp
  trace/report_test.cpp
  trace/traces_test.cpp)
snug_add_tests(snug_thread_tests LIBRARIES snug_api SOURCES
  api/process_test.cpp base/turn_lock_test.cpp runtime/background_test.cpp
  runtime/contention_test.cpp runtime/sharing_test.cpp runtime/threads_test.cpp)
snug_add_tests(snug_contract_tests SERIAL LIBRARIES snug_core SOURCES
  contract/backend_test.cpp contract/copy_test.cpp contract/heap_test.cpp contract/pinned_test.cpp)
add_dependencies(snug_contract_tests snug_modules)
snug_add_tests(snug_api_tests LIBRARIES snugalloc SOURCES
  api/c_api_test.cpp api/cpp_api_test.cpp api/from_c.c api/kinds_test.cpp api/pools_test.cpp
  api/debug_test.cpp api/torch_test.cpp)

if(NOT SNUG_SANITIZE)
  add_subdirectory(gpu)
  add_subdirectory(python)
  add_subdirectory(vendors)
endif()

function(snug_add_python_test name script)
  add_test(NAME ${name} COMMAND ${SNUG_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SNUG_BUILD=${PROJECT_BINARY_DIR} SKIP_RETURN_CODE 77 ${environment})
endfunction()

if(SNUG_BUILD_CLI AND SNUG_SANITIZE)
  target_compile_options(snug_cli PRIVATE -O0)  # For the same reason.
endif()
if(SNUG_BUILD_CLI)
  snug_add_python_test(Command cli/command_test.py)
  snug_add_python_test(Fit cli/fit_test.py)
  snug_add_python_test(Formats cli/formats_test.py)
endif()
if(SNUG_BUILD_CLI AND NOT SNUG_SANITIZE)
  snug_add_python_test(Patterns cli/patterns_test.py)
  snug_add_python_test(ReportPage cli/report_test.py)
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
endif()
