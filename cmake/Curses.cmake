# ncurses, for `snugalloc top`, as the target snug_curses. It is linked statically wherever the system
# has it that way, so that the command runs on machines without it and has no more to load.
function(snug_find_curses)
  find_path(SNUG_CURSES_INCLUDE_DIR curses.h HINTS ${ARGN} PATH_SUFFIXES include/ncursesw include ncursesw)
  set(suffixes PATH_SUFFIXES lib/${CMAKE_LIBRARY_ARCHITECTURE})
  find_library(SNUG_CURSES_LIBRARY NAMES libncursesw.a ncursesw HINTS ${ARGN} ${suffixes})
  find_library(SNUG_TINFO_LIBRARY NAMES libtinfow.a libtinfo.a tinfow tinfo HINTS ${ARGN} ${suffixes})
endfunction()

snug_find_curses()
# As in HeaderLibraries.cmake.
if(SKBUILD AND NOT (SNUG_CURSES_INCLUDE_DIR AND SNUG_CURSES_LIBRARY))
  set(unpacked ${PROJECT_BINARY_DIR}/curses)
  message(STATUS "snugalloc: unpacking libncurses-dev into ${unpacked}")
  execute_process(COMMAND bash ${PROJECT_SOURCE_DIR}/scripts/unpack-debs ${unpacked} libncurses-dev)
  foreach(part CURSES_INCLUDE_DIR CURSES_LIBRARY TINFO_LIBRARY)
    unset(SNUG_${part} CACHE)
  endforeach()
  snug_find_curses(${unpacked}/usr)
endif()
if(NOT (SNUG_CURSES_INCLUDE_DIR AND SNUG_CURSES_LIBRARY))
  message(FATAL_ERROR "The snugalloc command needs ncurses with wide characters. Install Debian's "
    "libncurses-dev, or your system's equivalent.")
endif()

add_library(snug_curses INTERFACE IMPORTED)
target_include_directories(snug_curses INTERFACE ${SNUG_CURSES_INCLUDE_DIR})
target_link_libraries(snug_curses INTERFACE ${SNUG_CURSES_LIBRARY})
# Some systems have it inside ncurses.
if(SNUG_TINFO_LIBRARY)
  target_link_libraries(snug_curses INTERFACE ${SNUG_TINFO_LIBRARY})
endif()
