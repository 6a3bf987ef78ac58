# Defines mujoco::mujoco and MJGRAD_SAMPLE_MODELS, and refuses any MuJoCo but
# 3.12: the derivatives follow that version's equations and struct layouts.

# The official binary release has include/ and lib/ but no CMake package.
if(NOT TARGET mujoco::mujoco)
  find_package(mujoco CONFIG QUIET GLOBAL)  # Also for a project that fetches us.
endif()
if(NOT TARGET mujoco::mujoco)
  find_path(MUJOCO_INCLUDE_DIR mujoco/mujoco.h)
  find_library(MUJOCO_LIBRARY mujoco HINTS "${MUJOCO_INCLUDE_DIR}/../lib")
  if(NOT MUJOCO_INCLUDE_DIR OR NOT MUJOCO_LIBRARY)
    message(FATAL_ERROR "MuJoCo was not found. Install MuJoCo 3.12 and point "
      "CMAKE_PREFIX_PATH at the folder that holds its include/ and lib/.")
  endif()
  add_library(mujoco::mujoco SHARED IMPORTED GLOBAL)
  set_target_properties(mujoco::mujoco PROPERTIES
    IMPORTED_LOCATION "${MUJOCO_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${MUJOCO_INCLUDE_DIR}")
endif()

# The header states the version for every kind of installation.
get_target_property(mujoco_includes mujoco::mujoco INTERFACE_INCLUDE_DIRECTORIES)
string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1"
  mujoco_includes "${mujoco_includes}")
find_file(mujoco_header mujoco/mujoco.h PATHS ${mujoco_includes}
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE REQUIRED)
file(STRINGS "${mujoco_header}" mujoco_number REGEX "^#define mjVERSION_HEADER ")
string(REGEX MATCH "[0-9]+" mujoco_number "${mujoco_number}")
if(mujoco_number MATCHES "^([0-9])([0-9])([0-9])$")  # Older releases: 337.
  set(mujoco_found "${CMAKE_MATCH_1}.${CMAKE_MATCH_2}.${CMAKE_MATCH_3}")
elseif(mujoco_number)
  math(EXPR mujoco_major "${mujoco_number} / 1000000")
  math(EXPR mujoco_minor "${mujoco_number} / 1000 % 1000")
  math(EXPR mujoco_patch "${mujoco_number} % 1000")
  set(mujoco_found "${mujoco_major}.${mujoco_minor}.${mujoco_patch}")
else()
  set(mujoco_found "unknown")
endif()
if(NOT mujoco_found MATCHES "^3\\.12\\.")
  # Forget it, so that the next run searches again.
  unset(mujoco_DIR CACHE)
  unset(MUJOCO_INCLUDE_DIR CACHE)
  unset(MUJOCO_LIBRARY CACHE)
  message(FATAL_ERROR "mjgrad needs MuJoCo 3.12, but found ${mujoco_found}:\n"
    "  ${mujoco_header}\nPoint CMAKE_PREFIX_PATH at a MuJoCo 3.12.")
endif()

get_filename_component(mujoco_prefix "${mujoco_header}/../../.." ABSOLUTE)
find_path(MJGRAD_SAMPLE_MODELS humanoid/humanoid.xml
  PATHS "${mujoco_prefix}/share/mujoco/model" "${mujoco_prefix}/model"
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The folder of models that ship with MuJoCo")
