# The rules of `cmake --install` and CPack. The tree finds its own parts by
# relative paths, so it can be moved.

include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# Copies the command line's libLBFGS, with the licence that opens its header.
function(mjgrad_install_lbfgs folder)
  file(REAL_PATH "${MJGRAD_LBFGS_LIBRARY}" library)
  file(GLOB names "${MJGRAD_LBFGS_LIBRARY}.*")  # Links such as its soname.
  file(READ "${MJGRAD_LBFGS_INCLUDE}/lbfgs.h" header)
  string(FIND "${header}" "*/" end)
  string(SUBSTRING "${header}" 0 ${end} licence)
  set(notice "${PROJECT_BINARY_DIR}/lbfgs_notice.txt")
  file(WRITE "${notice}" "${licence}*/\n")
  install(FILES "${library}" ${names} "${notice}" DESTINATION ${folder})
endfunction()

mjgrad_install_library(${CMAKE_INSTALL_LIBDIR} EXPORT mjgrad_targets)
install(DIRECTORY include/mjgrad TYPE INCLUDE)
install(DIRECTORY models DESTINATION ${CMAKE_INSTALL_DATADIR}/mjgrad)
install(DIRECTORY docs TYPE DOC)
install(FILES README.md TYPE DOC)
target_include_directories(mjgrad INTERFACE
  $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)

# libmjgrad gets no folder for MuJoCo: it must share its host's. conda's compilers
# still add their own folder, for their C++ runtime.
set(installed mjgrad)
if(NOT MJGRAD_BUNDLE_ABSEIL)
  set_property(TARGET mjgrad APPEND PROPERTY INSTALL_RPATH "$ORIGIN")
endif()
if(TARGET mjgrad_cli)
  list(APPEND installed mjgrad_cli mjgrad_plugin_loader)
  install(TARGETS mjgrad_plugin_loader DESTINATION ${CMAKE_INSTALL_LIBDIR}/mjgrad)
  install(TARGETS mjgrad_cli RUNTIME_DEPENDENCY_SET mjgrad_cli_needs)
  if(MJGRAD_BUNDLE_ABSEIL)
    get_filename_component(icu_folder "${ICU_UC_LIBRARY_RELEASE}" DIRECTORY)
    install(RUNTIME_DEPENDENCY_SET mjgrad_cli_needs
      DIRECTORIES $<TARGET_FILE_DIR:absl::status> ${icu_folder}
      PRE_INCLUDE_REGEXES "^lib(absl_|icu)" PRE_EXCLUDE_REGEXES "."
      LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/mjgrad)
    install(FILES tools/cmake/log_reader_notice.txt DESTINATION ${CMAKE_INSTALL_LIBDIR}/mjgrad)
  endif()
  if(MJGRAD_BUNDLE_ABSEIL AND MJGRAD_LBFGS_INCLUDE AND MJGRAD_LBFGS_LIBRARY MATCHES "\\.so$")
    mjgrad_install_lbfgs(${CMAKE_INSTALL_LIBDIR}/mjgrad)
  endif()
  file(RELATIVE_PATH to_libraries
    ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
  set_property(TARGET mjgrad_cli APPEND PROPERTY INSTALL_RPATH
    "$ORIGIN/${to_libraries}" "$ORIGIN/${to_libraries}/mjgrad")
  target_link_options(mjgrad_cli PRIVATE "LINKER:--disable-new-dtags")
endif()
# The command line looks for MuJoCo beside libmjgrad, and then where the build found it.
# conda's compilers add their own folder, which must not come first.
get_target_property(mujoco_imported mujoco::mujoco IMPORTED)
if(mujoco_imported AND TARGET mjgrad_cli)
  get_target_property(mujoco_library mujoco::mujoco LOCATION)
  get_filename_component(mujoco_folder "${mujoco_library}" DIRECTORY)
  set_property(TARGET mjgrad_cli APPEND PROPERTY INSTALL_RPATH "${mujoco_folder}")
endif()
set_target_properties(${installed} PROPERTIES INSTALL_REMOVE_ENVIRONMENT_RPATH ON)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/mjgrad)
install(EXPORT mjgrad_targets NAMESPACE mjgrad::
  FILE mjgrad-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(mjgrad-config-version.cmake
  COMPATIBILITY SameMajorVersion)
configure_file(tools/cmake/mjgrad-config.cmake mjgrad-config.cmake @ONLY)
install(FILES
  tools/cmake/find_mujoco.cmake ${PROJECT_BINARY_DIR}/mjgrad-config.cmake
  ${PROJECT_BINARY_DIR}/mjgrad-config-version.cmake
  DESTINATION ${package_folder})

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR})
  set(CPACK_SYSTEM_NAME linux-${CMAKE_SYSTEM_PROCESSOR})
  set(CPACK_SOURCE_GENERATOR TGZ)
  set(CPACK_SOURCE_IGNORE_FILES "^${PROJECT_SOURCE_DIR}/(build|\\.git|\\.toolchain|\\.cache)")
  set(CPACK_VERBATIM_VARIABLES ON)
  include(CPack)
endif()
