# The objects are compiled once: the shared library exports the public API
# alone, and the tests link the objects to reach the internals.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
add_library(mjgrad_objects OBJECT ${sources})
set_target_properties(mjgrad_objects PROPERTIES
  POSITION_INDEPENDENT_CODE ON
  CXX_VISIBILITY_PRESET hidden
  VISIBILITY_INLINES_HIDDEN ON)
# Packing a Var's or a Vec3's numbers into vectors costs more than it saves.
target_compile_options(mjgrad_objects PRIVATE
  -fno-math-errno -fno-tree-slp-vectorize)
mjgrad_compile_by_folder(mjgrad_objects)
target_include_directories(mjgrad_objects PUBLIC
  ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(mjgrad_objects PUBLIC
  mujoco::mujoco Eigen3::Eigen Threads::Threads ${CMAKE_DL_LIBS}
  absl::status absl::statusor absl::strings absl::str_format
  absl::function_ref absl::cleanup)

add_library(mjgrad SHARED)
add_library(mjgrad::mjgrad ALIAS mjgrad)
target_link_libraries(mjgrad PUBLIC mujoco::mujoco
  PRIVATE $<BUILD_INTERFACE:mjgrad_objects>)
target_include_directories(mjgrad PUBLIC
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(mjgrad INTERFACE cxx_std_20)

# Option structs may grow in a minor release, which changes the binary interface.
set(exports ${PROJECT_SOURCE_DIR}/tools/cmake/exports.map)
set_target_properties(mjgrad PROPERTIES
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LINK_DEPENDS ${exports})
# MuJoCo cannot unregister a plugin, so dlclose must not unload its callbacks.
target_link_options(mjgrad PRIVATE
  "LINKER:--version-script=${exports}" "LINKER:-z,nodelete")
