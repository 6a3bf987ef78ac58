# `mjgrad plugin install` finds it in mjgrad/ beside libmjgrad.
add_library(mjgrad_plugin_loader MODULE plugin_loader.c)
target_compile_definitions(mjgrad_plugin_loader PRIVATE _GNU_SOURCE
  MUJOCO_VERSION="${mujoco_found}" MJGRAD_SONAME="$<TARGET_SONAME_FILE_NAME:mjgrad>")
target_link_libraries(mjgrad_plugin_loader PRIVATE ${CMAKE_DL_LIBS})
# Unlike RUNPATH, RPATH also serves the dependencies of what it loads.
target_link_options(mjgrad_plugin_loader PRIVATE "LINKER:--disable-new-dtags")
set_target_properties(mjgrad_plugin_loader PROPERTIES
  PREFIX "" OUTPUT_NAME plugin_loader INSTALL_RPATH "$ORIGIN/mjgrad"
  LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:mjgrad>/mjgrad)
if(TARGET mjgrad_cli)
  add_dependencies(mjgrad_cli mjgrad_plugin_loader)
endif()
