# Joins the files of page/ and dygraphs into one page, and that into a source file. This is done when
# configuring, so that clang-tidy finds the file in a folder that was never built.
function(snug_embed_page output)
  set(page ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page)
  set(dygraphs ${PROJECT_SOURCE_DIR}/third_party/dygraphs)
  macro(join variable)
    set(${variable} "")
    foreach(file ${ARGN})
      file(READ ${file} text)
      # A browser's tools would ask for the map.
      string(REGEX REPLACE "/[/*]# sourceMappingURL=[^\n]*" "" text "${text}")
      string(APPEND ${variable} "${text}")
    endforeach()
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  endmacro()

  set(scripts text.js curves.js chart.js rows.js sections.js main.js)
  list(TRANSFORM scripts PREPEND ${page}/)
  join(script ${scripts})
  join(style ${page}/page.css)
  join(dygraphs_script ${dygraphs}/dygraph.min.js)
  join(dygraphs_style ${dygraphs}/dygraph.min.css)
  join(dygraphs_licence ${dygraphs}/LICENSE)
  join(html ${page}/page.html)
  string(CONFIGURE "${html}" html @ONLY)

  file(CONFIGURE OUTPUT ${output} @ONLY CONTENT [[
// Made by page.cmake.
#include "trace/report/page.hpp"

#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Woverlength-strings"
std::string_view snug::reporting::page_template() {
  return R"snug_page(@html@)snug_page";
}
#pragma GCC diagnostic pop
]])
endfunction()
