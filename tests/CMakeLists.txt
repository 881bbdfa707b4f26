find_package(GTest REQUIRED)
find_program(SNUG_PYTHON python3 REQUIRED)
find_package(CUDAToolkit 13 QUIET)
include(GoogleTest)

add_library(snug_test_support INTERFACE)
target_include_directories(snug_test_support INTERFACE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(snug_test_support INTERFACE GTest::gtest_main)

# Tests run in the project's root. Any that may reach the GPU run alone, since some of them fill it.
function(snug_add_tests name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SERIAL" "" "SOURCES;LIBRARIES")
  add_executable(${name} ${arg_SOURCES})
  target_link_libraries(${name} PRIVATE snug_test_support ${arg_LIBRARIES})
  gtest_discover_tests(${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR} DISCOVERY_MODE PRE_TEST
    NO_PRETTY_VALUES PROPERTIES RUN_SERIAL ${arg_SERIAL})
endfunction()

add_library(snug_model_test OBJECT model/model_test.cpp model/random_user.cpp)
target_link_libraries(snug_model_test PUBLIC snug_test_support snug_core)

snug_add_tests(snug_tests LIBRARIES snug_model_test snug_trace SOURCES
  base/settings_test.cpp
  backend/sim_test.cpp
  heap/placement_test.cpp
  heap/paging_test.cpp
  heap/stream_order_test.cpp
  runtime/cases_test.cpp
  runtime/driver_failure_test.cpp
  runtime/limits_test.cpp
  runtime/stats_test.cpp
  runtime/teardown_test.cpp
  trace/reader_test.cpp
  trace/traces_test.cpp)
snug_add_tests(snug_thread_tests LIBRARIES snug_core SOURCES runtime/threads_test.cpp)
snug_add_tests(snug_contract_tests SERIAL LIBRARIES snug_core SOURCES backend/contract_test.cpp)
snug_add_tests(snug_api_tests LIBRARIES snugalloc SOURCES
  api/c_api_test.cpp api/cpp_api_test.cpp api/from_c.c api/torch_test.cpp)

if(NOT SNUG_SANITIZE)
  include(model/mutants.cmake)
  add_subdirectory(gpu)
endif()

function(snug_add_python_test name script)
  add_test(NAME ${name} COMMAND ${SNUG_PYTHON} -B ${CMAKE_CURRENT_SOURCE_DIR}/${script}
    WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT SNUG_BUILD=${PROJECT_BINARY_DIR} RUN_SERIAL ON SKIP_RETURN_CODE 77)
endfunction()

if(SNUG_BUILD_CLI)
  snug_add_python_test(Command cli/command_test.py)
endif()
if(NOT SNUG_SANITIZE)
  snug_add_python_test(PyTorch gpu/pytorch_test.py)
  snug_add_python_test(Layers project/layers_test.py)
  snug_add_python_test(SharedLibrary project/library_test.py)
endif()
