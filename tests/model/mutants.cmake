# Shows that the model test can fail: each mutant is the allocator with one stream check taken out,
# and passes only if the model test then reports the damage.
function(snug_add_mutant name source check replacement symptom)
  cmake_parse_arguments(PARSE_ARGV 5 arg "" "SCENARIO" "")
  set(original ${PROJECT_SOURCE_DIR}/src/${source})
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
  file(READ ${original} text)
  string(REPLACE "${check}" "${replacement}" mutated "${text}")
  if(mutated STREQUAL text)
    message(FATAL_ERROR "Mutant ${name}: src/${source} no longer contains '${check}'")
  endif()
  file(CONFIGURE OUTPUT ${name}.mutant.cc CONTENT "${mutated}" @ONLY)

  # Its object comes before the static library, so the linker never takes the original.
  add_executable(snug_mutant_${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.mutant.cc)
  target_link_libraries(snug_mutant_${name} PRIVATE snug_model_test)
  target_compile_options(snug_mutant_${name} PRIVATE -w -O0)
  add_test(NAME ModelTestCatches.${name} COMMAND snug_mutant_${name} --gtest_fail_fast
    --gtest_filter=*/${arg_SCENARIO}*)
  # The run lists the tests it then leaves out as skipped; only the symptom counts.
  set_tests_properties(ModelTestCatches.${name} PROPERTIES PASS_REGULAR_EXPRESSION "${symptom}")
endfunction()

set(reused "memory reused while another stream uses it|unmap of memory that queued work uses")
snug_add_mutant(no_event_check heap/timeline.cpp
  "done = device_.query(oldest.event->handle())" "done = true" "${reused}")
snug_add_mutant(no_recorded_stream_check heap/heap.cpp
  "name.id != stream.id" "false" "${reused}")
snug_add_mutant(no_previous_user_check heap/heap.cpp
  "wait_for_mark(block.mark());" "" "${reused}")
snug_add_mutant(no_check_before_release heap/paged/pager.cpp
  "!order_.passed(hole->mark())" "false" "unmap of memory that queued work uses")
snug_add_mutant(no_check_before_unmapping_alias heap/paged/aliases.cpp
  "std::ranges::all_of(it->uses, passed)" "true" "unmap of memory that queued work uses")
snug_add_mutant(no_check_before_evicting heap/plain/plain.cpp
  "!shared_.order.passed(each.first->mark())" "false" "${reused}" SCENARIO Segments)
snug_add_mutant(no_wait_for_the_host heap/heap.cpp
  "stream.id == any_stream_id || block->for_host ||" "stream.id == any_stream_id ||" "${reused}"
  SCENARIO Pinned)
snug_add_mutant(no_order_after_a_recycled_stream heap/stream_order.cpp
  "device.order_after(handle, fence->event->handle());" "" "${reused}" SCENARIO RecycledIds)
