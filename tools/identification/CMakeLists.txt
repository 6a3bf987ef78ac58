# The engine behind `mjgrad identify` and Python's mjgrad.identify.
include(../cmake/charts.cmake)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_library(mjgrad_identification STATIC EXCLUDE_FROM_ALL ${sources})
mjgrad_compile_by_folder(mjgrad_identification)
set_target_properties(mjgrad_identification PROPERTIES
  POSITION_INDEPENDENT_CODE ON CXX_VISIBILITY_PRESET hidden)
target_include_directories(mjgrad_identification PUBLIC ${PROJECT_SOURCE_DIR})
target_link_libraries(mjgrad_identification
  PUBLIC mjgrad::mjgrad absl::strings absl::str_format
  PRIVATE mjgrad_charts Eigen3::Eigen Threads::Threads)
# The work is in the library, and Eigen is slow to optimise.
target_compile_options(mjgrad_identification PRIVATE $<$<CONFIG:Release>:-O1>)
