# HIP's runtime over CUDA's driver, under the name that the hip module is linked to.
file(REAL_PATH ${SNUG_HIP_LIBRARY} real)
string(REGEX REPLACE ".*[.]so[.]([0-9]+).*" "\\1" major ${real})

# The module asks for each symbol in the version of the release that brought it. The loader takes
# one with no version too, if the library knows the version's name.
set(versions "")
foreach(release RANGE 4 ${major})
  foreach(minor RANGE 9)
    string(APPEND versions "hip_${release}.${minor} {};\n")
  endforeach()
endforeach()
file(CONFIGURE OUTPUT versions.map CONTENT "${versions}")

add_library(snug_hip_stand_in SHARED runtime.cpp)
target_include_directories(snug_hip_stand_in PRIVATE
  ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(snug_hip_stand_in PRIVATE ${CMAKE_DL_LIBS})
target_compile_definitions(snug_hip_stand_in PRIVATE SNUG_HIP_MAJOR=${major})
target_compile_options(snug_hip_stand_in PRIVATE -O0)
target_link_options(snug_hip_stand_in PRIVATE
  LINKER:-Bsymbolic-functions,--version-script=${CMAKE_CURRENT_BINARY_DIR}/versions.map)
set_target_properties(snug_hip_stand_in PROPERTIES OUTPUT_NAME amdhip64 SOVERSION ${major}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/hip_stand_in)
