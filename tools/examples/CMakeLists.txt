# One program for each file: NAME.cc gives build/bin/example_NAME.
file(GLOB examples CONFIGURE_DEPENDS *.cc *.c)
foreach(source ${examples})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} ${source})
  target_link_libraries(example_${name} PRIVATE mjgrad::mjgrad Eigen3::Eigen)
endforeach()

add_subdirectory(whole_body_qp)
add_subdirectory(ilqr)
