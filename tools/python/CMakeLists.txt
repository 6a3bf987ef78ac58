# The package is assembled in build/python/, where it can be imported as it is.
set(package ${PROJECT_BINARY_DIR}/python/mjgrad)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cc)
nanobind_add_module(mjgrad_python NOMINSIZE NB_DOMAIN mjgrad NB_SUPPRESS_WARNINGS
  ${sources})
mjgrad_compile_by_folder(mjgrad_python)
target_include_directories(mjgrad_python PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(mjgrad_python PRIVATE
  mjgrad::mjgrad mjgrad_identification Python::NumPy ${CMAKE_DL_LIBS})
target_compile_definitions(mjgrad_python PRIVATE
  MJGRAD_VERSION="${PROJECT_VERSION}" NPY_NO_DEPRECATED_API=NPY_1_7_API_VERSION)
set_target_properties(mjgrad_python PROPERTIES
  OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}/mjgrad
  mjgrad/*.py mjgrad/*.pyi mjgrad/py.typed)
foreach(module ${modules})
  configure_file(mjgrad/${module} ${package}/${module} COPYONLY)
endforeach()

# A wheel names no folder for MuJoCo. The loader reuses the library that
# `import mujoco` has loaded.
if(SKBUILD)
  mjgrad_install_library(mjgrad NAMELINK_SKIP)
  install(TARGETS mjgrad_python LIBRARY DESTINATION mjgrad)
  set_property(TARGET mjgrad_python PROPERTY INSTALL_RPATH
    "$ORIGIN" "$ORIGIN/mjgrad")
  # As for libmjgrad, whose copies of abseil this shares.
  target_link_options(mjgrad_python PRIVATE "LINKER:--disable-new-dtags")
  set_target_properties(mjgrad mjgrad_python PROPERTIES
    INSTALL_REMOVE_ENVIRONMENT_RPATH ON)
endif()
