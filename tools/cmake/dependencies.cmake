# Defines abseil's targets and Eigen3::Eigen. Each is the enclosing project's, or
# else an installed package that is new enough, or else a pinned release.
#
# The downloads have the names that MuJoCo's build gives them, so that a project
# with both fetches each once. FETCHCONTENT_SOURCE_DIR_ABSEIL-CPP and
# FETCHCONTENT_SOURCE_DIR_EIGEN3 name folders to use instead.

include(FetchContent)
set(abseil_oldest 20230125)  # The first with AbslStringify.
set(eigen_oldest 3.4)

# Sets `folder` to a package that is new enough. Loading an older one would take
# the names of the targets, so this asks for a version that none has, and reads
# what CMake turned down.
function(mjgrad_find_newer package oldest folder)
  find_package(${package} 1.0.1 EXACT CONFIG QUIET)
  foreach(file version IN ZIP_LISTS
      ${package}_CONSIDERED_CONFIGS ${package}_CONSIDERED_VERSIONS)
    # abseil has no version between its releases.
    if(version STREQUAL "unknown" OR version VERSION_GREATER_EQUAL oldest)
      cmake_path(GET file PARENT_PATH found)
      set(${folder} "${found}" PARENT_SCOPE)
      return()
    endif()
    message(STATUS "Passing over ${package} ${version}: mjgrad needs ${oldest}")
  endforeach()
endfunction()

# Sets `folder` to the sources, without adding them to the build.
function(mjgrad_fetch name url hash folder)
  message(STATUS "Using the pinned release of ${name}")
  FetchContent_Declare(${name} URL ${url} URL_HASH SHA256=${hash}
    DOWNLOAD_EXTRACT_TIMESTAMP OFF SOURCE_SUBDIR no-such-folder)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR sources)
  set(${folder} "${sources}" PARENT_SCOPE)
endfunction()

function(mjgrad_build_abseil)
  mjgrad_fetch(abseil-cpp
    https://github.com/abseil/abseil-cpp/releases/download/20250814.1/abseil-cpp-20250814.1.tar.gz
    1692f77d1739bacf3f94337188b78583cf09bab7e420d2dc6c5605a4f86785a1 sources)
  set(BUILD_SHARED_LIBS OFF)
  set(BUILD_TESTING OFF)
  set(ABSL_USE_SYSTEM_INCLUDES ON)
  set(CMAKE_POSITION_INDEPENDENT_CODE ON)
  add_subdirectory("${sources}" abseil EXCLUDE_FROM_ALL)
endfunction()

function(mjgrad_check_abseil_version)
  get_target_property(includes absl::config INTERFACE_INCLUDE_DIRECTORIES)
  string(REGEX REPLACE "\\$<BUILD_INTERFACE:([^>]*)>" "\\1" includes "${includes}")
  find_file(header absl/base/config.h PATHS ${includes}
    NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH NO_CACHE)
  if(header)
    file(STRINGS "${header}" line REGEX "^#define ABSL_LTS_RELEASE_VERSION ")
    if(line MATCHES "[0-9]+" AND CMAKE_MATCH_0 LESS abseil_oldest)
      message(FATAL_ERROR "mjgrad needs abseil ${abseil_oldest} or newer, but this "
        "project has ${CMAKE_MATCH_0}:\n  ${header}")
    endif()
  endif()
endfunction()

# libmjgrad is a shared library, so an abseil that the enclosing project compiles
# must be position independent.
function(mjgrad_make_position_independent)
  set(left ${ARGN})
  while(left)
    list(POP_FRONT left target)
    if(target IN_LIST seen OR NOT target MATCHES "^absl::" OR NOT TARGET "${target}")
      continue()
    endif()
    list(APPEND seen ${target})
    get_target_property(own ${target} ALIASED_TARGET)
    if(own)
      set_property(TARGET ${own} PROPERTY POSITION_INDEPENDENT_CODE ON)
      get_target_property(needs ${own} INTERFACE_LINK_LIBRARIES)
      list(APPEND left ${needs})
    endif()
  endwhile()
endfunction()

if(TARGET absl::statusor)
  mjgrad_check_abseil_version()
  mjgrad_make_position_independent(absl::statusor absl::strings absl::str_format)
else()
  if(NOT MJGRAD_FETCH_ABSEIL)
    mjgrad_find_newer(absl ${abseil_oldest} abseil_package)
  endif()
  if(abseil_package)
    find_package(absl CONFIG REQUIRED PATHS "${abseil_package}" NO_DEFAULT_PATH)
  else()
    mjgrad_build_abseil()
  endif()
endif()

if(NOT TARGET Eigen3::Eigen)
  mjgrad_find_newer(Eigen3 ${eigen_oldest} eigen_package)
  if(eigen_package)
    find_package(Eigen3 CONFIG REQUIRED PATHS "${eigen_package}" NO_DEFAULT_PATH)
  else()
    mjgrad_fetch(Eigen3
      https://gitlab.com/libeigen/eigen/-/archive/3.4.0/eigen-3.4.0.tar.gz
      8586084f71f9bde545ee7fa6d00288b264a2b7ac3607b974e54d13e7162c1c72 eigen_sources)
    add_library(Eigen3::Eigen INTERFACE IMPORTED)
    target_include_directories(Eigen3::Eigen INTERFACE "${eigen_sources}")
  endif()
endif()
