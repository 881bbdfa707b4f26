# What `cmake --install` puts in place. The tree can be moved afterwards.
include(CMakePackageConfigHelpers)

install(TARGETS snugalloc EXPORT snugalloc)
install(TARGETS snug_hooks DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(DIRECTORY include/snugalloc TYPE INCLUDE)
foreach(module snug_hip snug_sycl)
  if(TARGET ${module})
    install(TARGETS ${module} DESTINATION ${CMAKE_INSTALL_LIBDIR}/snugalloc)
  endif()
endforeach()
if(TARGET snug_cli)
  install(TARGETS snug_cli)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/snugalloc)
install(EXPORT snugalloc NAMESPACE snugalloc:: FILE snugalloc-config.cmake DESTINATION ${package})
write_basic_package_version_file(snugalloc-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/snugalloc-config-version.cmake DESTINATION ${package})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
file(CONFIGURE OUTPUT snugalloc.pc @ONLY CONTENT [[
libdir=${pcfiledir}/..
includedir=${pcfiledir}/@to_headers@

Name: snugalloc
Description: A memory allocator for GPUs and the host
Version: @PROJECT_VERSION@
Cflags: -I${includedir}
Libs: -L${libdir} -lsnugalloc
]])
install(FILES ${PROJECT_BINARY_DIR}/snugalloc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
