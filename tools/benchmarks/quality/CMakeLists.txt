file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(mjgrad_gradient_quality ${sources})
target_link_libraries(mjgrad_gradient_quality PRIVATE mjgrad_tool_support)
