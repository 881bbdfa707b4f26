# Shows that the model test can fail. A copy of the heap and the runtime has all these bugs in it,
# each where BUG is true, and SNUG_BUG switches one on. Its test passes if the model then finds it.
set(patched ${CMAKE_CURRENT_BINARY_DIR}/planted)
set(bugs 0)
set(files "")

function(snug_plant name file right wrong symptom)
  set(original ${PROJECT_SOURCE_DIR}/src/${file})
  if(NOT file IN_LIST files)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${original})
    file(READ ${original} text_of_${file})
    set(files ${files} ${file} PARENT_SCOPE)
  endif()
  math(EXPR bugs "${bugs} + 1")
  string(REPLACE BUG "(planted_bug == ${bugs})" wrong "${wrong}")
  string(REPLACE "${right}" "${wrong}" text "${text_of_${file}}")
  if(text STREQUAL text_of_${file})
    message(FATAL_ERROR "Bug ${name}: src/${file} no longer contains '${right}'")
  endif()
  set(text_of_${file} "${text}" PARENT_SCOPE)
  set(bugs ${bugs} PARENT_SCOPE)

  # Through a shell, since CTest takes any abort for a failure.
  add_test(NAME ModelCatches.${name} COMMAND sh -c "\"$@\"; true" sh $<TARGET_FILE:snug_planted_bugs>
    --gtest_fail_fast --gtest_filter=Model.*:Failure.*)
  set_tests_properties(ModelCatches.${name} PROPERTIES
    ENVIRONMENT SNUG_BUG=${bugs} PASS_REGULAR_EXPRESSION "${symptom}")
endfunction()

set(unmapped "unmap of memory that queued work uses")
set(early "memory reused while|${unmapped}")
set(books "differ|internal error")

# Stream order.
snug_plant(event_taken_for_finished heap/timeline.cpp
  "done = device_.query(" "done = BUG || device_.query(" "${early}")
snug_plant(old_event_proves_later_frees heap/timeline.cpp
  "passed_ = oldest.tick;" "passed_ = BUG ? latest_ : oldest.tick;" "${early}")
snug_plant(recorded_stream_ignored heap/heap.cpp
  "name.id != stream.id" "!BUG && name.id != stream.id" "${early}")
snug_plant(previous_user_ignored heap/heap.cpp
  "wait_for_mark(block.mark());" "if (!BUG) wait_for_mark(block.mark());" "${early}")
snug_plant(queued_copy_ignored heap/heap.cpp
  "wait_for_mark(work);" "if (!BUG) wait_for_mark(work);" "${early}")
snug_plant(host_does_not_wait heap/heap.cpp
  "any_stream_id || block->for_host ||" "any_stream_id || (!BUG && block->for_host) ||" "${early}")
snug_plant(hold_ignored heap/heap.cpp
  "(!pending.holds.empty() ||" "((!BUG && !pending.holds.empty()) ||" "${early}|unmapped memory")
snug_plant(last_launch_not_awaited heap/heap.cpp
  "order_.passed(arena.last_launch)" "(BUG || order_.passed(arena.last_launch))" "${unmapped}")
snug_plant(quick_free_on_another_stream heap/heap.hpp
  "*stream != block->stream ||" "(!BUG && *stream != block->stream) ||"
  "${early}|another device's stream")
snug_plant(merge_keeps_the_older_mark heap/block_list.hpp
  "later(block->mark(), upper->mark())"
  "BUG && block->tick > 0 ? block->mark() : later(block->mark(), upper->mark())" "${early}")
snug_plant(merge_takes_a_busy_middle_for_idle heap/block_list.hpp
  "upper->clean == upper->size ?" "BUG || upper->clean == upper->size ?" "${early}")
snug_plant(unannounced_streams_ignored heap/stream_order.cpp
  "return slot.distrusted ?" "return !BUG && slot.distrusted ?" "${early}")
snug_plant(recycled_stream_not_ordered heap/stream_order.cpp
  "device.order_after(handle," "if (!BUG) device.order_after(handle," "${early}")
snug_plant(output_follows_the_graph_that_frees_it heap/heap.cpp
  "(!stream.capturing || !pending" "(!stream.capturing || !BUG && !pending" "${early}")
snug_plant(busy_segment_evicted heap/plain/plain.cpp
  "!shared_.order.passed(" "!BUG && !shared_.order.passed(" "${unmapped}")

# Page moves.
snug_plant(busy_page_released heap/paged/pager.cpp
  "order_.passed_up_to(timeline)" "BUG ? order_.now() : order_.passed_up_to(timeline)" "${unmapped}")
snug_plant(page_released_under_an_alias heap/paged/pager.cpp
  "aliases_.unmap_pages(" "if (!BUG) aliases_.unmap_pages(" "release of a mapped page")
snug_plant(busy_alias_unmapped heap/paged/aliases.cpp
  "std::ranges::all_of(it->uses, passed)" "(BUG || std::ranges::all_of(it->uses, passed))" "${unmapped}")
snug_plant(loan_forgets_its_parts_marks heap/paged/free_space.cpp
  "loan->set_mark(" "if (!BUG) loan->set_mark(" "${early}")
snug_plant(loan_comes_back_idle heap/paged/lender.cpp
  "return_loan(loan, mark)" "return_loan(loan, BUG ? Mark{} : mark)" "${early}")
snug_plant(alias_shows_a_page_twice heap/paged/holes.cpp
  "each.whole.end() == shared" "!BUG && each.whole.end() == shared" "overlap|internal error")
snug_plant(wake_restores_the_wrong_bytes heap/paged/sleeper.cpp
  "piece.address, store + piece.offset," "piece.address, store + (BUG ? 0 : piece.offset),"
  "contents changed")
snug_plant(wake_forgets_the_aliases heap/paged/sleeper.cpp
  "aliases_.show();" "if (!BUG) aliases_.show();" "unmapped memory")

# Accounting.
snug_plant(free_counts_the_rounded_size heap/heap.hpp
  "live.remove(zone, requested)" "live.remove(zone, BUG ? size : requested)" "${books}")
snug_plant(free_in_sleep_counted_again heap/heap.hpp
  "if (!arena.asleep)" "if (BUG || !arena.asleep)" "${books}")
snug_plant(page_leaves_the_wrong_zone heap/paged/page_table.cpp
  "remove_held(page.zone," "remove_held(BUG ? Zone::large : page.zone," "${books}")
snug_plant(limit_checked_before_the_growth heap/paged/pager.cpp
  "held() + growth > bounds.hard"
  "held() + (BUG && bounds.hard == account_.limits().hard ? 0 : growth) > bounds.hard" "limit")
snug_plant(padding_not_counted heap/plain/allocations.cpp
  "add_held(block->zone, size)" "add_held(block->zone, BUG ? block->size : size)" "${books}")

foreach(file IN LISTS files)
  file(CONFIGURE OUTPUT ${patched}/${file} CONTENT "${text_of_${file}}" @ONLY)
endforeach()
get_target_property(sources snug_core SOURCES)
list(FILTER sources INCLUDE REGEX "^(heap|runtime)/")
list(TRANSFORM sources REPLACE ".+" "#include <\\0>\n")
string(JOIN "" includes ${sources})
file(CONFIGURE OUTPUT planted_bugs.cc @ONLY CONTENT [[
#include <cstdlib>
static const int planted_bug = std::atoi(std::getenv("SNUG_BUG"));
@includes@]])

# Its object comes before the static library, so the linker never takes those two layers from there.
add_executable(snug_planted_bugs ${CMAKE_CURRENT_BINARY_DIR}/planted_bugs.cc)
target_include_directories(snug_planted_bugs BEFORE PRIVATE ${patched})
target_link_libraries(snug_planted_bugs PRIVATE ${model})
target_compile_options(snug_planted_bugs PRIVATE -w -O0)

add_test(NAME ModelCatches.nothing_without_a_bug COMMAND snug_planted_bugs
  --gtest_filter=Model.*:Failure.*)
set_tests_properties(ModelCatches.nothing_without_a_bug PROPERTIES
  ENVIRONMENT "SNUG_BUG=0;SNUG_MODEL_SEEDS=0:10")
