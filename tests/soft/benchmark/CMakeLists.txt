# The baselines replace one part of the solver, so this benchmark links the
# library's objects, as the tests do.
find_package(benchmark REQUIRED)
add_executable(mjgrad_soft_benchmarks baselines.cc cantilever.cc
  ${PROJECT_SOURCE_DIR}/tools/benchmarks/comparison.cc
  ${PROJECT_SOURCE_DIR}/tools/support/timing.cc)
mjgrad_compile_by_folder(mjgrad_soft_benchmarks)
target_link_libraries(mjgrad_soft_benchmarks PRIVATE
  mjgrad_objects benchmark::benchmark_main)
