# A libFuzzer target for each reader. `any` covers recognition, headers and gzip.
function(snug_add_fuzzer target reader)
  target_include_directories(${target} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_definitions(${target} PRIVATE SNUG_READER="${reader}")
  target_link_libraries(${target} PRIVATE snug_trace)
endfunction()

if(NOT SNUG_BUILD_FUZZERS)
  # Never built: it gives clang-tidy a command.
  add_library(snug_fuzzer OBJECT EXCLUDE_FROM_ALL reader_fuzzer.cpp)
  snug_add_fuzzer(snug_fuzzer any)
  return()
endif()

# The heap is left out, so that the fuzzers look for new paths through the readers.
target_compile_options(snug_trace PRIVATE -fsanitize=fuzzer-no-link)
foreach(reader any buffer_list csv_trace profile recording rmm_log snapshot)
  add_executable(snug_fuzz_${reader} reader_fuzzer.cpp)
  snug_add_fuzzer(snug_fuzz_${reader} ${reader})
  target_link_options(snug_fuzz_${reader} PRIVATE -fsanitize=fuzzer)
endforeach()
