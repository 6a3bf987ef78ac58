set(sources aba.cc acceleration_benchmark.cc)
if(NOT MJGRAD_PINOCCHIO)
  # Never built: it gives clang-tidy the compile commands that it needs.
  add_library(mjgrad_pinocchio_lint OBJECT EXCLUDE_FROM_ALL ${sources})
  target_link_libraries(mjgrad_pinocchio_lint PRIVATE
    mjgrad_tool_support benchmark::benchmark Eigen3::Eigen)
  return()
endif()

# Pinocchio's CMake package is passed over: it would pair the library with this
# project's Eigen, and not with the one beside it that it was compiled against.
find_library(MJGRAD_PINOCCHIO_LIBRARY pinocchio_default
  HINTS ${MJGRAD_PINOCCHIO}/lib NO_DEFAULT_PATH REQUIRED)

add_executable(mjgrad_pinocchio_benchmark
  ${sources} ../comparison.cc ../main.cc ../models.cc)
target_include_directories(mjgrad_pinocchio_benchmark SYSTEM PRIVATE
  ${MJGRAD_PINOCCHIO}/include ${MJGRAD_PINOCCHIO}/include/eigen3)
target_link_libraries(mjgrad_pinocchio_benchmark PRIVATE
  mjgrad_tool_support benchmark::benchmark ${MJGRAD_PINOCCHIO_LIBRARY})
# The algorithm that is timed is then the one compiled into that library.
target_compile_definitions(mjgrad_pinocchio_benchmark PRIVATE
  PINOCCHIO_ENABLE_TEMPLATE_INSTANTIATION
  BOOST_MPL_LIMIT_LIST_SIZE=30 BOOST_MPL_LIMIT_VECTOR_SIZE=30
  MJGRAD_HAS_PINOCCHIO MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
