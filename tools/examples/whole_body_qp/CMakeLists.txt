# Some packages of OSQP 1.0 state no version, so look for a header that it added.
find_package(osqp QUIET)
if(TARGET osqp::osqp)
  get_target_property(osqp_folders osqp::osqp INTERFACE_INCLUDE_DIRECTORIES)
  find_file(MJGRAD_OSQP_HEADER osqp_api_functions.h
    PATHS ${osqp_folders} NO_DEFAULT_PATH)
endif()
if(NOT TARGET osqp::osqp OR NOT MJGRAD_OSQP_HEADER)
  message(STATUS "Skipping example_whole_body_qp, which needs OSQP 1.0")
  return()
endif()

add_executable(example_whole_body_qp controller.cc main.cc quadratic_program.cc)
target_link_libraries(example_whole_body_qp PRIVATE
  mjgrad_tool_support Eigen3::Eigen osqp::osqp)
target_compile_definitions(example_whole_body_qp PRIVATE
  MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
