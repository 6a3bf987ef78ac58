file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(mjgrad_gradient_quality ${sources})
mjgrad_compile_by_folder(mjgrad_gradient_quality)
target_link_libraries(mjgrad_gradient_quality PRIVATE mjgrad_tool_support)
