include(user.cmake)

add_library(snug_model_cases OBJECT failure_test.cpp model_test.cpp ranks_test.cpp soak_test.cpp)
set_target_properties(snug_model_cases PROPERTIES UNITY_BUILD ON)
target_link_libraries(snug_model_cases PUBLIC snug_test_support snug_model_user)
target_compile_options(snug_model_cases PRIVATE -O0)

# A program of its own, since it replaces `operator new`.
set(model snug_model_cases snug_model_user snug_api)
snug_add_tests(snug_model_tests LIBRARIES ${model})

if(NOT SNUG_SANITIZE AND NOT CMAKE_UNITY_BUILD)
  # The library once more, with its planted bugs. These objects come before the static library, so
  # the linker takes only the backends from there.
  get_target_property(sources snug_core SOURCES)
  list(FILTER sources EXCLUDE REGEX ^backend/)
  list(TRANSFORM sources PREPEND ${PROJECT_SOURCE_DIR}/src/)
  add_executable(snug_planted_bugs planted_bugs.cpp ${sources})
  set_target_properties(snug_planted_bugs PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_compile_definitions(snug_planted_bugs PRIVATE SNUG_PLANT_BUGS)
  target_compile_options(snug_planted_bugs PRIVATE -O0)
  target_link_libraries(snug_planted_bugs PRIVATE ${model})
endif()
