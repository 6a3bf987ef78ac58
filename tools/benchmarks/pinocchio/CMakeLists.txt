set(aba_sources aba.cc acceleration_benchmark.cc)
set(stance_sources stance.cc stance_benchmark.cc)
if(NOT MJGRAD_PINOCCHIO)
  # Never built: it gives clang-tidy the compile commands that it needs.
  add_library(mjgrad_pinocchio_lint OBJECT EXCLUDE_FROM_ALL
    ${aba_sources} ${stance_sources})
  target_link_libraries(mjgrad_pinocchio_lint PRIVATE
    mjgrad_tool_support benchmark::benchmark Eigen3::Eigen)
  return()
endif()

# Pinocchio's CMake package is passed over: it would pair the library with this
# project's Eigen, and not with the one beside it that it was compiled against.
find_library(MJGRAD_PINOCCHIO_LIBRARY pinocchio_default
  HINTS ${MJGRAD_PINOCCHIO}/lib NO_DEFAULT_PATH REQUIRED)

function(mjgrad_add_peer_benchmark target)
  add_executable(${target} ${ARGN} ../comparison.cc ../main.cc ../models.cc)
  target_include_directories(${target} SYSTEM PRIVATE
    ${MJGRAD_PINOCCHIO}/include ${MJGRAD_PINOCCHIO}/include/eigen3)
  target_link_libraries(${target} PRIVATE
    mjgrad_tool_support benchmark::benchmark ${MJGRAD_PINOCCHIO_LIBRARY})
  # The algorithm that is timed is then the one compiled into that library.
  target_compile_definitions(${target} PRIVATE
    PINOCCHIO_ENABLE_TEMPLATE_INSTANTIATION
    BOOST_MPL_LIMIT_LIST_SIZE=30 BOOST_MPL_LIMIT_VECTOR_SIZE=30
    MJGRAD_HAS_PINOCCHIO MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
endfunction()

mjgrad_add_peer_benchmark(mjgrad_pinocchio_benchmark ${aba_sources})

# Built only by name, since it needs Crocoddyl in the same prefix.
mjgrad_add_peer_benchmark(mjgrad_crocoddyl_benchmark
  EXCLUDE_FROM_ALL ${stance_sources})
target_link_directories(mjgrad_crocoddyl_benchmark PRIVATE
  ${MJGRAD_PINOCCHIO}/lib)
target_link_libraries(mjgrad_crocoddyl_benchmark PRIVATE crocoddyl)
target_compile_definitions(mjgrad_crocoddyl_benchmark PRIVATE
  PINOCCHIO_ENABLE_COMPATIBILITY_WITH_VERSION_2 PINOCCHIO_WITH_HPP_FCL)
