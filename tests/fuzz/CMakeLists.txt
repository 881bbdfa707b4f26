# A libFuzzer target for the model, and one for each reader. `any` covers recognition, headers and
# gzip.
function(snug_add_fuzzer target reader)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${target} PRIVATE SNUG_READER="${reader}")
  target_link_libraries(${target} PRIVATE snug_trace)
endfunction()

if(NOT SNUG_BUILD_FUZZERS)
  # Never built: it gives clang-tidy a command.
  add_library(snug_fuzzer OBJECT EXCLUDE_FROM_ALL model_fuzzer.cpp reader_fuzzer.cpp)
  set_target_properties(snug_fuzzer PROPERTIES UNITY_BUILD OFF)
  snug_add_fuzzer(snug_fuzzer any)
  target_link_libraries(snug_fuzzer PRIVATE snug_api)
  return()
endif()

include(../model/user.cmake)
foreach(target snug_api snug_core snug_trace)
  target_compile_options(${target} PRIVATE -fsanitize=fuzzer-no-link)
endforeach()

add_executable(snug_fuzz_model model_fuzzer.cpp)
target_link_libraries(snug_fuzz_model PRIVATE snug_model_user snug_api)
target_link_options(snug_fuzz_model PRIVATE -fsanitize=fuzzer)
foreach(reader any buffer_list csv_trace profile recording rmm_log snapshot)
  add_executable(snug_fuzz_${reader} reader_fuzzer.cpp)
  snug_add_fuzzer(snug_fuzz_${reader} ${reader})
  target_link_options(snug_fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
