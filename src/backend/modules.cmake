# The backends that are loaded at run time. Each is built where its SDK is found.
option(SNUG_HIP "Build the hip backend if ROCm is found" ON)
option(SNUG_SYCL "Build the sycl backend if a SYCL runtime is found" ON)

# A module and its loader must agree on the C++ interface between them.
set(build_id ${PROJECT_VERSION})
foreach(header backend/backend.hpp backend/box.hpp backend/module.hpp base/error.hpp base/span.hpp)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(READ ${header} text)
  string(MD5 build_id "${build_id}${text}")
endforeach()
set(SNUG_BUILD_ID ${build_id} CACHE INTERNAL "")
file(RELATIVE_PATH to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
target_compile_definitions(snug_core PRIVATE
  SNUG_BUILD_ID="${build_id}" SNUG_LIBRARY_FROM_COMMAND="${to_library}")

# Makes FOLDER/snugalloc/BACKEND.so.
function(snug_add_module target backend folder)
  cmake_parse_arguments(PARSE_ARGV 3 arg "" "" "INCLUDES;LIBRARIES")
  add_library(${target} MODULE ${PROJECT_SOURCE_DIR}/src/backend/${backend}/${backend}_backend.cpp)
  target_compile_definitions(${target} PRIVATE SNUG_BUILD_ID="${SNUG_BUILD_ID}")
  target_include_directories(${target} SYSTEM PRIVATE ${arg_INCLUDES})
  target_link_libraries(${target} PRIVATE snug_base ${arg_LIBRARIES})
  target_link_options(${target} PRIVATE
    LINKER:--version-script=${PROJECT_SOURCE_DIR}/src/api/exports.map)
  # Installed, it goes on using the SDK it was built with.
  list(TRANSFORM arg_LIBRARIES REPLACE "/[^/]*$" "" OUTPUT_VARIABLE sdk_folder)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${backend}
    LIBRARY_OUTPUT_DIRECTORY ${folder}/snugalloc INSTALL_RPATH "${sdk_folder}")
endfunction()

add_custom_target(snug_modules)

if(SNUG_HIP)
  set(hints HINTS ENV ROCM_PATH /opt/rocm)
  find_path(SNUG_HIP_INCLUDE_DIR hip/hip_runtime_api.h ${hints} PATH_SUFFIXES include)
  find_library(SNUG_HIP_LIBRARY amdhip64 ${hints} PATH_SUFFIXES lib)
endif()
if(SNUG_HIP AND SNUG_HIP_INCLUDE_DIR AND SNUG_HIP_LIBRARY)
  snug_add_module(snug_hip hip ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    INCLUDES ${SNUG_HIP_INCLUDE_DIR} LIBRARIES ${SNUG_HIP_LIBRARY})
  target_compile_definitions(snug_hip PRIVATE __HIP_PLATFORM_AMD__)
  add_dependencies(snug_modules snug_hip)
else()
  message(STATUS "snugalloc: no hip backend; ROCM_PATH names the SDK")
endif()

# A wheel cannot know which ROCm it will meet. It has a module for each major release, hip-MAJOR.so,
# which is linked to no runtime.
set(SNUG_ROCM_HEADERS "" CACHE STRING "Include folders of the ROCm releases to make such modules for")
set(modules "")
foreach(headers IN LISTS SNUG_ROCM_HEADERS)
  file(STRINGS ${headers}/hip/hip_version.h major REGEX "define HIP_VERSION_MAJOR")
  string(REGEX MATCH "[0-9]+" major ${major})
  snug_add_module(snug_hip_${major} hip ${CMAKE_LIBRARY_OUTPUT_DIRECTORY} INCLUDES ${headers})
  set_target_properties(snug_hip_${major} PROPERTIES OUTPUT_NAME hip-${major})
  target_compile_definitions(snug_hip_${major} PRIVATE __HIP_PLATFORM_AMD__)
  list(APPEND modules snug_hip_${major})
endforeach()
set(SNUG_ROCM_MODULES ${modules} CACHE INTERNAL "")

if(SNUG_SYCL)
  set(hints HINTS ENV SYCL_ROOT ENV CMPLR_ROOT ${PROJECT_SOURCE_DIR}/.sdk/sycl)
  find_path(SNUG_SYCL_INCLUDE_DIR sycl/ext/oneapi/virtual_mem/virtual_mem.hpp ${hints}
    PATH_SUFFIXES include)
  find_library(SNUG_SYCL_LIBRARY sycl ${hints} PATH_SUFFIXES lib)
endif()
if(SNUG_SYCL AND SNUG_SYCL_INCLUDE_DIR AND SNUG_SYCL_LIBRARY)
  snug_add_module(snug_sycl sycl ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}
    INCLUDES ${SNUG_SYCL_INCLUDE_DIR} LIBRARIES ${SNUG_SYCL_LIBRARY})
  # It has no kernels, so any C++ compiler will do.
  target_compile_definitions(snug_sycl PRIVATE SYCL_DISABLE_FSYCL_SYCLHPP_WARNING)
  add_dependencies(snug_modules snug_sycl)
  if(SNUG_SYCL_RPATH)
    set_target_properties(snug_sycl PROPERTIES INSTALL_RPATH ${SNUG_SYCL_RPATH})
  endif()
else()
  message(STATUS "snugalloc: no sycl backend; SYCL_ROOT names the SDK")
endif()
