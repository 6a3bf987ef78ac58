# Installs libmjgrad into `folder`, for the CMake package and for the wheel.
# Further arguments go to install(TARGETS).
#
# abseil's shared libraries change their names with each release, so the
# destination is unlikely to have the right ones. Copies go into `folder`/mjgrad,
# where other programs do not see them. MuJoCo is never copied: a process must
# hold only one, since it has the table of plugins.
function(mjgrad_install_library folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "EXPORT" "")
  if(arg_EXPORT)
    set(export EXPORT ${arg_EXPORT})
  endif()
  get_target_property(abseil_type absl::status TYPE)
  if(NOT MJGRAD_BUNDLE_ABSEIL OR NOT abseil_type STREQUAL "SHARED_LIBRARY")
    install(TARGETS mjgrad ${export}
      LIBRARY DESTINATION ${folder} ${arg_UNPARSED_ARGUMENTS})
    return()
  endif()

  install(TARGETS mjgrad ${export} RUNTIME_DEPENDENCY_SET mjgrad_abseil
    LIBRARY DESTINATION ${folder} ${arg_UNPARSED_ARGUMENTS})
  install(RUNTIME_DEPENDENCY_SET mjgrad_abseil
    PRE_INCLUDE_REGEXES "^libabsl_" PRE_EXCLUDE_REGEXES "."
    DIRECTORIES $<TARGET_FILE_DIR:absl::status>
    LIBRARY DESTINATION ${folder}/mjgrad)
  install(FILES ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/abseil_notice.txt
    DESTINATION ${folder}/mjgrad)
  set_property(TARGET mjgrad APPEND PROPERTY INSTALL_RPATH "$ORIGIN/mjgrad")
  # Unlike RUNPATH, RPATH also serves the copies' dependencies on each other.
  target_link_options(mjgrad PRIVATE "LINKER:--disable-new-dtags")
endfunction()
