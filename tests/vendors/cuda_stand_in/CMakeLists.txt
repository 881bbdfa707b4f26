# CUDA's driver and runtime over `sim`.
add_library(snug_stand_in_code OBJECT
  buffers.cpp check_kernels.cpp contexts.cpp kernels.cpp lookup.cpp pages.cpp patterns.cpp pools.cpp
  probe.cpp runtime.cpp streams.cpp work.cpp)
set_source_files_properties(patterns.cpp PROPERTIES COMPILE_OPTIONS -O3)
target_include_directories(snug_stand_in_code PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(snug_stand_in_code PUBLIC snug_core)
target_compile_options(snug_stand_in_code PRIVATE -O0)
set_target_properties(snug_stand_in_code PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)

# Each has a folder of its own, where no other program looks for the real ones. As in the real
# driver, its calls and lookups reach its own functions, whatever is preloaded.
function(snug_add_stand_in target folder name version)
  add_library(${target} SHARED)
  target_link_libraries(${target} PRIVATE snug_stand_in_code)
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder})
endfunction()

snug_add_stand_in(snug_driver_stand_in driver_stand_in cuda 1)
if(NOT SNUG_SANITIZE)
  # tests/python/test_adapters.py runs PyTorch's adapter on this one. PyTorch asks for the runtime's
  # symbols in a version that is named after the library.
  snug_add_stand_in(snug_cuda_stand_in cuda_stand_in cudart 13 LINKER:--default-symver)
  snug_add_stand_in(snug_old_driver_stand_in old_driver_stand_in cuda 1
    LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/cuda_11.map)
endif()
