find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
file(GLOB soft_sources CONFIGURE_DEPENDS soft_*.cc)
list(REMOVE_ITEM sources ${soft_sources})
add_executable(mjgrad_benchmarks ${sources})
mjgrad_compile_by_folder(mjgrad_benchmarks)
target_link_libraries(mjgrad_benchmarks PRIVATE
  mjgrad_tool_support benchmark::benchmark Eigen3::Eigen)
target_compile_definitions(mjgrad_benchmarks PRIVATE
  MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")

# The soft-body baselines replace one part of the solver, so this program links
# the library's objects, as the tests do.
add_executable(mjgrad_soft_benchmarks ${soft_sources} comparison.cc
  ../support/timing.cc)
mjgrad_compile_by_folder(mjgrad_soft_benchmarks)
target_link_libraries(mjgrad_soft_benchmarks PRIVATE
  mjgrad_objects benchmark::benchmark_main)

add_subdirectory(quality)
