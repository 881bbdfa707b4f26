# In a folder of its own, where no other program looks for the real one.
add_library(snug_nvml_stand_in SHARED nvml_stand_in.cpp)
target_include_directories(snug_nvml_stand_in PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_options(snug_nvml_stand_in PRIVATE -O0)
set_target_properties(snug_nvml_stand_in PROPERTIES OUTPUT_NAME nvidia-ml SOVERSION 1
  CXX_VISIBILITY_PRESET default LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/nvml_stand_in)

snug_add_tests(snug_census_tests LIBRARIES snug_core snug_nvml_stand_in SOURCES census_test.cpp)
# As an RPATH, it goes before a real library on LD_LIBRARY_PATH.
target_link_options(snug_census_tests PRIVATE LINKER:--disable-new-dtags)

find_path(SNUG_NVML_INCLUDE_DIR nvml.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(SNUG_NVML_INCLUDE_DIR)
  target_sources(snug_census_tests PRIVATE abi.cpp)
  set_source_files_properties(abi.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
  target_include_directories(snug_census_tests SYSTEM PRIVATE ${SNUG_NVML_INCLUDE_DIR})
endif()
