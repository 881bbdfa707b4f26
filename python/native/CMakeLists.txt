# The extensions. The portable wheel also builds this folder alone, for each further release of
# Python, against the library in SNUG_PACKAGE.
if(CMAKE_SOURCE_DIR STREQUAL CMAKE_CURRENT_SOURCE_DIR)
  cmake_minimum_required(VERSION 3.25)
  project(snugalloc_extensions LANGUAGES C CXX)
  include(../../cmake/Options.cmake)
  add_library(snugalloc SHARED IMPORTED)
  set_target_properties(snugalloc PROPERTIES IMPORTED_LOCATION ${SNUG_PACKAGE}/lib/libsnugalloc.so.0
    INTERFACE_INCLUDE_DIRECTORIES ${SNUG_PACKAGE}/include)
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module ${SKBUILD_SABI_COMPONENT})

function(snug_add_extension target name)
  target_link_libraries(${target} PRIVATE snugalloc)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} UNITY_BUILD ON
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR} INSTALL_RPATH $ORIGIN/lib)
  install(TARGETS ${target} LIBRARY DESTINATION . COMPONENT python EXCLUDE_FROM_ALL)
endfunction()

Python_add_library(snug_frames MODULE WITH_SOABI frames.c frames_module.cpp stacks.cpp)
snug_add_extension(snug_frames _frames)

# Launchers look for this name beside the package torch_memory_saver.
if(NOT SNUG_PACKAGE)
  Python_add_library(snug_saver_preload MODULE saver_preload.c)
  set_target_properties(snug_saver_preload PROPERTIES
    OUTPUT_NAME torch_memory_saver_hook_mode_preload.abi3
    LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  install(TARGETS snug_saver_preload LIBRARY DESTINATION _sleep COMPONENT python EXCLUDE_FROM_ALL)
endif()

# From 3.12 on, the wheel's one build of _native serves all.
if(SNUG_PACKAGE AND Python_VERSION VERSION_GREATER_EQUAL 3.12)
  return()
endif()
if(NOT nanobind_ROOT)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
    OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
endif()
find_package(nanobind CONFIG REQUIRED)
nanobind_add_module(snug_native STABLE_ABI dlpack.cpp module.cpp)
snug_add_extension(snug_native _native)

# nanobind's own code is not held to this project's warnings.
foreach(library nanobind-static nanobind-static-abi3)
  if(TARGET ${library})
    set_target_properties(${library} PROPERTIES SYSTEM ON EXPORT_COMPILE_COMMANDS OFF)
    target_compile_options(${library} PRIVATE -w)
  endif()
endforeach()
