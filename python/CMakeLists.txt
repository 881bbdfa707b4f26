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

set(CMAKE_INSTALL_MESSAGE NEVER)
add_subdirectory(native)

set(component COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY snugalloc/ DESTINATION . ${component} PATTERN __pycache__ EXCLUDE)
install(DIRECTORY ../include/snugalloc DESTINATION include ${component})
install(TARGETS snug_cli RUNTIME DESTINATION bin ${component})
# A wheel would turn the link into a second copy, with a heap of its own.
install(TARGETS snugalloc LIBRARY DESTINATION lib ${component} NAMELINK_SKIP)
install(TARGETS snug_hooks LIBRARY DESTINATION lib ${component})
foreach(module snug_hip snug_sycl ${SNUG_ROCM_MODULES})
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
  add_dependencies(snug_python snug_native snug_frames snug_saver_preload snug_cli)
  set_target_properties(snug_python PROPERTIES INTERPRETER ${Python_EXECUTABLE})
endif()
