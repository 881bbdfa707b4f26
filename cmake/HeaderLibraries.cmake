# `pip install` cannot ask for system packages first. So in a wheel's build, a header-only library
# that is missing is unpacked from the system's archive into the build folder.
include(CMakePackageConfigHelpers)

# Each entry: CMake's package, its least version, the target that is used, and Debian's package.
set(libraries
  "fmt 9 fmt::fmt-header-only libfmt-dev"
  "CLI11 2 CLI11::CLI11 libcli11-dev"
  "nlohmann_json 3.9 nlohmann_json::nlohmann_json nlohmann-json3-dev")
set(unpacked ${PROJECT_BINARY_DIR}/headers)

set(missing "")
set(packages "")
foreach(library IN LISTS libraries)
  string(REPLACE " " ";" fields ${library})
  list(POP_FRONT fields name version target package)
  find_package(${name} ${version} QUIET)
  if(NOT ${name}_FOUND)
    list(APPEND missing ${library})
    list(APPEND packages ${package})
  endif()
endforeach()
if(NOT missing)
  return()
endif()

list(JOIN packages " " names)
message(STATUS "snugalloc: unpacking ${names} into ${unpacked}")
execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/unpack-debs ${unpacked} ${packages}
  RESULT_VARIABLE failed)
if(failed)
  message(FATAL_ERROR "snugalloc needs header-only libraries that are missing and could not be "
    "fetched. Install these Debian packages, or your system's equivalents: ${names}")
endif()

# The packages' own CMake files name shared libraries, which are neither there nor needed.
foreach(library IN LISTS missing)
  string(REPLACE " " ";" fields ${library})
  list(POP_FRONT fields name version target package)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${unpacked}/usr/include)
  if(name STREQUAL fmt)
    target_compile_definitions(${target} INTERFACE FMT_HEADER_ONLY=1)
  endif()
  file(STRINGS ${unpacked}/${package}.version version)
  string(REGEX MATCH "[0-9]+(\\.[0-9]+)+" version ${version})
  file(TOUCH ${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${name}Config.cmake)
  write_basic_package_version_file(${CMAKE_FIND_PACKAGE_REDIRECTS_DIR}/${name}ConfigVersion.cmake
    VERSION ${version} COMPATIBILITY AnyNewerVersion)
endforeach()
