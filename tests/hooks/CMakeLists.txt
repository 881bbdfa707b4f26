# The driver hooks, on the stand-ins for CUDA's driver and HIP's runtime.
set(preload LD_PRELOAD=${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/libsnugalloc_hooks.so)

# Not optimised, so that no call of theirs becomes a jump and hides its caller.
function(snug_add_hook_sample name source)
  if(ARGN)
    add_library(snug_sample_${name} MODULE samples/${source})
  else()
    add_executable(snug_sample_${name} samples/${source})
  endif()
  target_compile_definitions(snug_sample_${name} PRIVATE _GNU_SOURCE)
  target_compile_options(snug_sample_${name} PRIVATE -O0)
  target_link_libraries(snug_sample_${name} PRIVATE ${CMAKE_DL_LIBS})
  set(folder ${PROJECT_BINARY_DIR}/hook_samples)
  set_target_properties(snug_sample_${name} PROPERTIES OUTPUT_NAME ${name}
    LIBRARY_OUTPUT_DIRECTORY ${folder} RUNTIME_OUTPUT_DIRECTORY ${folder})
endfunction()

# The stand-in comes before any driver on LD_LIBRARY_PATH.
function(snug_add_hooked_program name stand_in)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE snug_test_support snugalloc ${stand_in} ${CMAKE_DL_LIBS})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_options(${name} PRIVATE -O0)
  target_link_options(${name} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
endfunction()

# A message of the library's that the test has not taken is a failure.
function(snug_run_hook_tests prefix filter)
  gtest_discover_tests(snug_hook_tests DISCOVERY_MODE PRE_TEST TEST_PREFIX ${prefix}.
    TEST_FILTER ${filter} EXTRA_ARGS ${ARGN}
    PROPERTIES LABELS ${label} ENVIRONMENT ${preload} FAIL_REGULAR_EXPRESSION "snugalloc: ")
endfunction()

# ThreadSanitizer's build has only the tests with threads.
file(GLOB sources CONFIGURE_DEPENDS threads/*_test.cpp)
if(SNUG_SANITIZE STREQUAL thread)
  set(label snug_thread_tests)
  snug_add_hooked_program(snug_hook_tests snug_driver_stand_in main.cpp ${sources})
  add_dependencies(snug_thread_tests snug_hook_tests)
else()
  set(label snug_hook_tests)
  file(GLOB others CONFIGURE_DEPENDS *_test.cpp)
  snug_add_hooked_program(snug_hook_tests snug_driver_stand_in main.cpp ${sources} ${others})
  snug_add_hook_sample(solver library.c MODULE)
  snug_add_hook_sample(nccl library.c MODULE)
  snug_add_hook_sample(mpi library.c MODULE)
  add_dependencies(snug_hook_tests snug_sample_solver snug_sample_nccl snug_sample_mpi)
  target_compile_definitions(snug_hook_tests PRIVATE SNUG_NETWORK="$<TARGET_FILE:snug_sample_mpi>"
    SNUG_SOLVER="$<TARGET_FILE:snug_sample_solver>" SNUG_TRANSPORT="$<TARGET_FILE:snug_sample_nccl>")
endif()

snug_run_hook_tests(HooksAll * --all)
if(SNUG_SANITIZE)
  return()
endif()
# These scripts make no plain allocation, and so are the same at both levels.
snug_run_hook_tests(Hooks -Plain*:Failures.*)

snug_add_hook_sample(bystander bystander.c)
snug_add_hook_sample(wrap_dlsym wrap_dlsym.c MODULE)
snug_add_hook_sample(wrap_malloc wrap_malloc.c MODULE)
snug_add_python_test(HooksBystanders hooks/bystanders_test.py)
snug_add_python_test(HooksLoading hooks/loading_test.py)

if(NOT TARGET snug_hip)
  snug_skip(HooksHip "no ROCm")
  return()
endif()
add_subdirectory(../vendors/hip_stand_in hip_stand_in)
snug_add_hooked_program(snug_hip_hook_tests snug_hip_stand_in hip/hip_test.cpp)
add_dependencies(snug_hip_hook_tests snug_driver_stand_in)
snug_add_python_test(HooksHip hooks/hip/hip_test.py)
