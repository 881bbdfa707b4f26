# The model's user, for the tests and for the fuzzer. It is optimised, since it runs for long.
set(sources faults.cpp host_memory.cpp ledger.cpp random_program.cpp user.cpp user_buffers.cpp
  user_pools.cpp user_spilling.cpp user_streams.cpp)
list(TRANSFORM sources PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
add_library(snug_model_user OBJECT ${sources})
set_target_properties(snug_model_user PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(snug_model_user PUBLIC ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(snug_model_user PUBLIC snug_api)
target_compile_options(snug_model_user PRIVATE $<$<CONFIG:Release>:-O1>)
