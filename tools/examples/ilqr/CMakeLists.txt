add_executable(example_ilqr humanoid_tasks.cc ilqr.cc main.cc receding_horizon.cc)
target_link_libraries(example_ilqr PRIVATE mjgrad_tool_support Eigen3::Eigen)
target_compile_definitions(example_ilqr PRIVATE
  MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
