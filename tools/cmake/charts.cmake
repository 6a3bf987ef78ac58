# Draws SVG, for the programs and for the Python package's reports of fits.
include_guard(GLOBAL)

set(folder ${PROJECT_SOURCE_DIR}/tools/support)
add_library(mjgrad_charts STATIC EXCLUDE_FROM_ALL
  ${folder}/chart.cc ${folder}/markup.cc ${folder}/svg.cc)
set_target_properties(mjgrad_charts PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(mjgrad_charts PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(mjgrad_charts PRIVATE absl::strings absl::str_format)
