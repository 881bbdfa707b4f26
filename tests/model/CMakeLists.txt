include(user.cmake)

add_library(snug_model_cases OBJECT failure_test.cpp model_test.cpp soak_test.cpp)
set_target_properties(snug_model_cases PROPERTIES UNITY_BUILD ON)
target_link_libraries(snug_model_cases PUBLIC snug_test_support snug_model_user)
target_compile_options(snug_model_cases PRIVATE -O0)

# A program of its own, since it replaces `operator new`.
set(model snug_model_cases snug_model_user snug_api)
snug_add_tests(snug_model_tests LIBRARIES ${model})

if(NOT SNUG_SANITIZE AND NOT CMAKE_UNITY_BUILD)
  include(planted_bugs.cmake)
endif()
