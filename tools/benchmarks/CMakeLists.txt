find_package(benchmark REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(mjgrad_benchmarks ${sources})
mjgrad_compile_by_folder(mjgrad_benchmarks)
target_link_libraries(mjgrad_benchmarks PRIVATE
  mjgrad_tool_support benchmark::benchmark Eigen3::Eigen)
target_compile_definitions(mjgrad_benchmarks PRIVATE
  MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")

add_subdirectory(quality)
add_subdirectory(pinocchio)
