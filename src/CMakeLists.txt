find_package(fmt 9 REQUIRED)
find_package(Threads REQUIRED)

# The layers below the API. Static and with fmt inlined, so that the shared library needs only the C
# and C++ runtimes.
add_library(snug_core STATIC
  base/error.cpp
  base/settings.cpp
  base/text.cpp
  backend/cuda/cuda_backend.cpp
  backend/cuda/cuda_memory.cpp
  backend/cuda/cuda_streams.cpp
  backend/cuda/driver.cpp
  backend/host/host_backend.cpp
  backend/registry.cpp
  backend/sim/model.cpp
  backend/sim/sim_memory.cpp
  backend/sim/sim_streams.cpp
  heap/aliases.cpp
  heap/free_space.cpp
  heap/growth.cpp
  heap/heap.cpp
  heap/holes.cpp
  heap/page_table.cpp
  heap/pager.cpp
  heap/stream_order.cpp
  heap/timeline.cpp
  heap/verify.cpp
  runtime/device_allocator.cpp
  runtime/pressure_hooks.cpp
  runtime/runtime.cpp
  runtime/shortage.cpp)
target_include_directories(snug_core PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(snug_core PUBLIC SNUG_VERSION="${PROJECT_VERSION}")
target_link_libraries(snug_core PUBLIC fmt::fmt-header-only Threads::Threads ${CMAKE_DL_LIBS})

add_library(snugalloc SHARED api/c_api.cpp api/handle.cpp api/status.cpp api/torch.cpp)
add_library(snugalloc::snugalloc ALIAS snugalloc)
target_include_directories(snugalloc PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(snugalloc PRIVATE snug_core)
# Never unloaded: the default allocator, and the memory it holds, last as long as the process.
target_link_options(snugalloc PRIVATE
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map LINKER:-z,nodelete)
set_target_properties(snugalloc PROPERTIES
  SOVERSION 0 LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/api/exports.map)

if(SNUG_BUILD_CLI OR SNUG_BUILD_TESTS OR SNUG_BUILD_BENCHMARKS)
  find_package(ZLIB REQUIRED)
  add_library(snug_trace STATIC trace/csv_trace.cpp trace/line_reader.cpp trace/replay.cpp)
  target_link_libraries(snug_trace PUBLIC snug_core PRIVATE ZLIB::ZLIB)
endif()

if(SNUG_BUILD_CLI)
  find_package(CLI11 2 REQUIRED)
  find_package(nlohmann_json 3.9 REQUIRED)
  add_executable(snug_cli cli/info_command.cpp cli/main.cpp cli/replay_command.cpp)
  target_link_libraries(snug_cli PRIVATE snug_trace CLI11::CLI11 nlohmann_json::nlohmann_json)
  set_target_properties(snug_cli PROPERTIES OUTPUT_NAME snugalloc)
endif()
