# Defines mujoco::mujoco, its version `mujoco_found`, and MJGRAD_SAMPLE_MODELS.
set(mujoco_oldest 3.11.0)
set(mujoco_verified 3.12.0)

# MUJOCO_INCLUDE_DIR chooses an installation. The release archive and the wheel
# have no CMake package.
if(NOT TARGET mujoco::mujoco AND NOT MUJOCO_INCLUDE_DIR)
  find_package(mujoco CONFIG QUIET GLOBAL)  # Also for a project that fetches us.
endif()
if(NOT TARGET mujoco::mujoco)
  find_path(MUJOCO_INCLUDE_DIR mujoco/mujoco.h)
  # The wheel's library lies beside include/, and has only its full name.
  get_filename_component(mujoco_prefix "${MUJOCO_INCLUDE_DIR}/.." ABSOLUTE)
  file(GLOB mujoco_names RELATIVE "${mujoco_prefix}" "${mujoco_prefix}/libmujoco.so.*")
  find_library(MUJOCO_LIBRARY NAMES ${mujoco_names} mujoco
    PATHS "${mujoco_prefix}" "${mujoco_prefix}/lib" NO_DEFAULT_PATH)
  find_library(MUJOCO_LIBRARY mujoco)
  if(NOT MUJOCO_INCLUDE_DIR OR NOT MUJOCO_LIBRARY)
    message(FATAL_ERROR "MuJoCo was not found. Install MuJoCo ${mujoco_verified} and "
      "point CMAKE_PREFIX_PATH at the folder that holds its include/.")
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
if(mujoco_found VERSION_LESS mujoco_oldest)
  # Forget it, so that the next run searches again.
  unset(mujoco_DIR CACHE)
  unset(MUJOCO_INCLUDE_DIR CACHE)
  unset(MUJOCO_LIBRARY CACHE)
  message(FATAL_ERROR "mjgrad needs MuJoCo 3.12, but found ${mujoco_found}:\n"
    "  ${mujoco_header}\nPoint CMAKE_PREFIX_PATH at MuJoCo ${mujoco_verified}. "
    "Others from ${mujoco_oldest} on are accepted, but not verified.")
endif()

get_filename_component(mujoco_prefix "${mujoco_header}/../../.." ABSOLUTE)
find_path(MJGRAD_SAMPLE_MODELS humanoid/humanoid.xml
  PATHS "${mujoco_prefix}/share/mujoco/model" "${mujoco_prefix}/model"
  NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH
  DOC "The folder of models that ship with MuJoCo")
