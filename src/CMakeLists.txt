find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)

# The layers below the API are static, with fmt inlined, so that the shared library needs only the C
# and C++ runtimes. This part goes into the modules too.
add_library(snug_base STATIC
  base/error.cpp
  base/frame.cpp
  base/printable.cpp
  base/program_clock.cpp
  base/settings.cpp
  base/text.cpp
  base/turn_lock.cpp
  backend/backend.cpp
  backend/host/capacity.cpp
  backend/host/system.cpp)
set_target_properties(snug_base PROPERTIES UNITY_BUILD ON)
target_include_directories(snug_base PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(snug_base PUBLIC SNUG_VERSION="${PROJECT_VERSION}")
set(fmt fmt::fmt-header-only)
if(SNUG_SANITIZE)
  set(fmt fmt::fmt)  # Instrumenting it again in each unit would take a quarter of the build's time.
endif()
target_link_libraries(snug_base PUBLIC ${fmt} Threads::Threads ${CMAKE_DL_LIBS})

add_library(snug_core STATIC
  backend/cuda/census.cpp
  backend/cuda/cuda_backend.cpp
  backend/cuda/cuda_memory.cpp
  backend/cuda/cuda_streams.cpp
  backend/cuda/driver.cpp
  backend/cuda/nvml.cpp
  backend/host/host_backend.cpp
  backend/module.cpp
  backend/registry.cpp
  backend/sim/model.cpp
  backend/sim/sim_memory.cpp
  backend/sim/sim_streams.cpp
  backend/sim/sim_transfers.cpp
  order/pending_frees.cpp
  order/stream_order.cpp
  order/stream_table.cpp
  order/timeline.cpp
  pages/host_pages.cpp
  pages/mover.cpp
  pages/page_store.cpp
  pages/relocator.cpp
  placement/budget.cpp
  placement/paged/aliases.cpp
  placement/paged/audit.cpp
  placement/paged/best_fit.cpp
  placement/paged/free_space.cpp
  placement/paged/grower.cpp
  placement/paged/holes.cpp
  placement/paged/idle_pages.cpp
  placement/paged/lender.cpp
  placement/paged/page_sizes.cpp
  placement/paged/paged.cpp
  placement/paged/releaser.cpp
  placement/paged/spots.cpp
  placement/paged/unused_pages.cpp
  placement/plain/allocations.cpp
  placement/plain/plain.cpp
  placement/quarantine/poison.cpp
  placement/quarantine/quarantine.cpp
  placement/strategy.cpp
  heap/arenas.cpp
  heap/buffer_stacks.cpp
  heap/collector.cpp
  heap/heap.cpp
  heap/pacer.cpp
  heap/recent_use.cpp
  heap/supplier.cpp
  heap/walks.cpp
  runtime/channel.cpp
  runtime/descriptor.cpp
  runtime/heap_lock.cpp
  runtime/idle_reclaim.cpp
  runtime/launch_grace.cpp
  runtime/limits.cpp
  runtime/locked_heap.cpp
  runtime/out_of_memory.cpp
  runtime/outside_memory.cpp
  runtime/pools.cpp
  runtime/pressure_hooks.cpp
  runtime/proc.cpp
  runtime/process.cpp
  runtime/reclaimer.cpp
  runtime/registry.cpp
  runtime/runtime.cpp
  runtime/slow_path.cpp
  runtime/stacks/native_stack.cpp
  runtime/stacks/stacks.cpp
  runtime/stacks/symbols.cpp
  runtime/tracked_memory.cpp
  runtime/unasked_release.cpp
  runtime/worker.cpp
  features/copies/copies.cpp
  features/copies/hints.cpp
  features/copies/pointers.cpp
  features/debug/debugging.cpp
  features/graphs/graphs.cpp
  features/neighbours/appeal.cpp
  features/neighbours/desk.cpp
  features/neighbours/directory.cpp
  features/neighbours/errands.cpp
  features/neighbours/giver.cpp
  features/neighbours/neighbourhood.cpp
  features/neighbours/neighbours.cpp
  features/neighbours/others.cpp
  features/neighbours/petitioner.cpp
  features/neighbours/post.cpp
  features/neighbours/reporter.cpp
  features/recording/dumps.cpp
  features/recording/file.cpp
  features/recording/format.cpp
  features/recording/heap_recorder.cpp
  features/recording/paths.cpp
  features/recording/recorder.cpp
  features/recording/recording.cpp
  features/sharing/exporter.cpp
  features/sharing/importer.cpp
  features/sharing/mirror.cpp
  features/sleep/sleeping_arena.cpp
  features/sleep/sleeping_pools.cpp
  features/spilling/exchange.cpp
  features/spilling/plan.cpp
  features/spilling/policy.cpp
  features/spilling/spiller.cpp
  features/spilling/spilling.cpp
  features/spilling/standstill.cpp
  features/spilling/survey.cpp
  features/spilling/uses.cpp
  features/streams/attachments.cpp
  features/summary/summary.cpp)
target_link_libraries(snug_core PUBLIC snug_base)
# Debian's and Ubuntu's GCC come with it. Without it, native stacks have no source lines.
execute_process(COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libbacktrace.a
  OUTPUT_VARIABLE backtrace OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(REPLACE_FILENAME backtrace include/backtrace.h OUTPUT_VARIABLE backtrace_header)
if(IS_ABSOLUTE "${backtrace}" AND EXISTS "${backtrace_header}")
  target_compile_definitions(snug_core PRIVATE SNUG_BACKTRACE_HEADER="${backtrace_header}")
  target_link_libraries(snug_core PRIVATE ${backtrace})
endif()
# Most of each file's build time would go to its headers, so a layer is one unit.
if(NOT CMAKE_UNITY_BUILD)
  set_target_properties(snug_core PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(layer backend "order|pages|heap" placement runtime features)
    get_target_property(sources snug_core SOURCES)
    list(FILTER sources INCLUDE REGEX "^(${layer})/")
    string(MAKE_C_IDENTIFIER ${layer} unit)
    set_source_files_properties(${sources} PROPERTIES UNITY_GROUP ${unit})
  endforeach()
endif()

include(backend/modules.cmake)

# Apart from the library, so that tests can put the API over a simulated machine of their own.
add_library(snug_api OBJECT
  api/allocators.cpp
  api/buffers.cpp
  api/events.cpp
  api/handle.cpp
  api/limits.cpp
  api/places.cpp
  api/pools.cpp
  api/recording.cpp
  api/sharing.cpp
  api/spilling.cpp
  api/stacks.cpp
  api/statistics.cpp
  api/status.cpp
  api/torch.cpp
  api/transfers.cpp)
set_target_properties(snug_api PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
target_include_directories(snug_api PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(snug_api PUBLIC snug_core)

include(hooks/hooks.cmake)

add_library(snugalloc SHARED $<TARGET_OBJECTS:snug_api> $<TARGET_OBJECTS:snug_hooked_calls>)
add_library(snugalloc::snugalloc ALIAS snugalloc)
target_include_directories(snugalloc PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
add_dependencies(snugalloc snug_modules snug_hooks)
target_link_libraries(snugalloc PRIVATE snug_core)
# Never unloaded: the default allocator, and the memory it holds, last as long as the process.
target_link_options(snugalloc PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map LINKER:-z,nodelete)
set_target_properties(snugalloc PROPERTIES
  SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)

if(SNUG_BUILD_CLI OR SNUG_BUILD_TESTS OR SNUG_BUILD_BENCHMARKS OR SNUG_BUILD_FUZZERS)
  find_package(ZLIB REQUIRED)
  find_package(nlohmann_json 3.9 REQUIRED)
  include(trace/report/page.cmake)
  snug_embed_page(${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp)
  add_library(snug_trace STATIC
    ${CMAKE_CURRENT_BINARY_DIR}/page_template.cpp
    trace/builder.cpp
    trace/contender.cpp
    trace/expandable/model.cpp
    trace/expandable/replay.cpp
    trace/expandable/segment.cpp
    trace/fit.cpp
    trace/fit_all.cpp
    trace/formats/buffer_list.cpp
    trace/formats/csv_trace.cpp
    trace/formats/pickle.cpp
    trace/formats/profile.cpp
    trace/formats/profile_entry.cpp
    trace/formats/profile_json.cpp
    trace/formats/recording.cpp
    trace/formats/recording_chunks.cpp
    trace/formats/rmm_log.cpp
    trace/formats/snapshot.cpp
    trace/formats/table.cpp
    trace/formats/table_formats.cpp
    trace/formats/viewer_page.cpp
    trace/input.cpp
    trace/launcher.cpp
    trace/player.cpp
    trace/read.cpp
    trace/replay.cpp
    trace/report/census.cpp
    trace/report/chart_data.cpp
    trace/report/curve.cpp
    trace/report/floors.cpp
    trace/report/frame_table.cpp
    trace/report/growth.cpp
    trace/report/holding.cpp
    trace/report/origins.cpp
    trace/report/page.cpp
    trace/report/report.cpp
    trace/report/script_json.cpp
    trace/report/spill_history.cpp
    trace/stacks.cpp
    trace/trace.cpp
    trace/trace_set.cpp
    trace/verdict.cpp)
  set_target_properties(snug_trace PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  target_link_libraries(snug_trace PUBLIC snug_core PRIVATE ZLIB::ZLIB nlohmann_json::nlohmann_json)
endif()

if(SNUG_BUILD_CLI)
  find_package(CLI11 2 REQUIRED)
  include(${PROJECT_SOURCE_DIR}/cmake/Curses.cmake)
  add_library(snug_check OBJECT
    cli/check/adapters.cpp
    cli/check/alias_check.cpp
    cli/check/bench.cpp
    cli/check/buffers_check.cpp
    cli/check/child.cpp
    cli/check/cuda_kernels.cpp
    cli/check/facts.cpp
    cli/check/hardware.cpp
    cli/check/hip_kernels.cpp
    cli/check/json_output.cpp
    cli/check/lane.cpp
    cli/check/order_check.cpp
    cli/check/peer_check.cpp
    cli/check/sharing_check.cpp
    cli/check/spill_check.cpp
    cli/check/test_heap.cpp
    cli/check/text_output.cpp
    cli/check/verdicts.cpp
    cli/check/words.cpp
    cli/check_command.cpp)
  target_link_libraries(snug_check PRIVATE snug_core nlohmann_json::nlohmann_json)
  add_executable(snug_cli
    cli/fit_command.cpp
    cli/info_command.cpp
    cli/job.cpp
    cli/main.cpp
    cli/output_file.cpp
    cli/record_command.cpp
    cli/replay_command.cpp
    cli/report_command.cpp
    cli/run_command.cpp
    cli/run_hooks.cpp
    cli/run_libraries.cpp
    cli/run_python.cpp
    cli/top/charts.cpp
    cli/top/columns.cpp
    cli/top/driver_figures.cpp
    cli/top/json_output.cpp
    cli/top/live_view.cpp
    cli/top/metrics_output.cpp
    cli/top/surveyor.cpp
    cli/top/table.cpp
    cli/top/terminal.cpp
    cli/top_command.cpp
    cli/trace_output.cpp
    cli/trim_command.cpp)
  # ncurses has global names such as `box` and `raw`.
  set_source_files_properties(cli/top/terminal.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  set_target_properties(snug_cli snug_check PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
  # It only parses and prints, and its libraries are slow to optimise.
  target_compile_options(snug_cli PRIVATE $<$<CONFIG:Release>:-O1>)
  target_compile_options(snug_check PRIVATE $<$<CONFIG:Release>:-O1>)
  target_link_libraries(snug_cli PRIVATE
    snug_check snug_trace snug_curses CLI11::CLI11 nlohmann_json::nlohmann_json)
  set_target_properties(snug_cli PROPERTIES OUTPUT_NAME snugalloc)
  file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  target_compile_definitions(snug_cli PRIVATE SNUG_INSTALLED_LIBRARIES="${to_libraries}")
  add_dependencies(snug_cli snugalloc)
endif()
