# The Python package. Its install component, `python`, is both the wheel and build/python/snugalloc.
if(NOT SKBUILD AND NOT Python_EXECUTABLE)
  find_program(SNUG_PYTHON python3)
  foreach(python ${PROJECT_SOURCE_DIR}/.venv/bin/python ${SNUG_PYTHON})
    execute_process(COMMAND ${python} -c "import nanobind" RESULT_VARIABLE failed ERROR_QUIET)
    if(NOT failed)
      set(Python_EXECUTABLE ${python})
      break()
    endif()
  endforeach()
  if(NOT Python_EXECUTABLE)
    message(STATUS "snugalloc: no Python package; `scripts/setup python` installs nanobind")
    return()
  endif()
endif()

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind CONFIG REQUIRED)

nanobind_add_module(snug_native native/dlpack.cpp native/frames.c native/module.cpp
  native/stacks.cpp)
target_link_libraries(snug_native PRIVATE snugalloc)
set_target_properties(snug_native PROPERTIES OUTPUT_NAME _native UNITY_BUILD ON
  LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/native INSTALL_RPATH $ORIGIN/lib)
# nanobind's own code is not held to this project's warnings.
set_target_properties(nanobind-static PROPERTIES SYSTEM ON EXPORT_COMPILE_COMMANDS OFF)
target_compile_options(nanobind-static PRIVATE -w)

set(CMAKE_INSTALL_MESSAGE NEVER)
set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY snugalloc/ DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../include/snugalloc DESTINATION include ${component})
install(TARGETS snug_native LIBRARY DESTINATION . ${component})
install(TARGETS snug_cli RUNTIME DESTINATION bin ${component})
# A wheel would turn the link into a second copy, with a heap of its own.
install(TARGETS snugalloc LIBRARY DESTINATION lib ${component} NAMELINK_SKIP)
install(TARGETS snug_hooks LIBRARY DESTINATION lib ${component})
foreach(module snug_hip snug_sycl)
  if(TARGET ${module})
    install(TARGETS ${module} LIBRARY DESTINATION lib/snugalloc ${component})
  endif()
endforeach()

if(NOT SKBUILD)
  set(package ${CMAKE_CURRENT_BINARY_DIR}/snugalloc)
  add_custom_target(snug_python ALL
    COMMAND ${CMAKE_COMMAND} -E rm -rf ${package}
    COMMAND ${CMAKE_COMMAND} -DCMAKE_INSTALL_PREFIX=${package} -DCMAKE_INSTALL_COMPONENT=python
      -P ${CMAKE_CURRENT_BINARY_DIR}/cmake_install.cmake
    COMMENT "Assembling ${package}")
  add_dependencies(snug_python snug_native snug_cli)
  set_target_properties(snug_python PROPERTIES INTERPRETER ${Python_EXECUTABLE})
endif()
