cmake_minimum_required(VERSION 3.25)
project(snugalloc VERSION 0.1.0 LANGUAGES C CXX)

option(SNUG_BUILD_CLI "Build the snugalloc command" ${PROJECT_IS_TOP_LEVEL})
option(SNUG_BUILD_TESTS "Build the tests" OFF)
option(SNUG_BUILD_BENCHMARKS "Build the benchmarks" OFF)
option(SNUG_WERROR "Treat warnings as errors" OFF)
set(SNUG_SANITIZE "" CACHE STRING "Sanitizers to build with, as for -fsanitize=")

include(cmake/Options.cmake)
add_subdirectory(src)

if(SNUG_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SNUG_BUILD_BENCHMARKS)
  add_subdirectory(bench)
endif()
