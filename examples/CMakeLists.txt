# A project of its own too: cmake -S examples -B DIR -DCMAKE_PREFIX_PATH=WHERE_IT_IS_INSTALLED
cmake_minimum_required(VERSION 3.25)
project(snugalloc_examples LANGUAGES C CXX)

if(NOT TARGET snugalloc::snugalloc)
  find_package(snugalloc 0.1 REQUIRED)
endif()

add_executable(snug_example_c round_trip.c)
target_link_libraries(snug_example_c PRIVATE snugalloc::snugalloc)

add_executable(snug_example_cpp crop.cpp)
target_link_libraries(snug_example_cpp PRIVATE snugalloc::snugalloc)
set_target_properties(snug_example_cpp PROPERTIES CXX_STANDARD 17)
