# find_package(mjgrad) gives mjgrad::mjgrad, which brings MuJoCo with it.

# A function keeps the search's variables out of the caller's project.
function(_mjgrad_find_mujoco)
  include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/find_mujoco.cmake")
  if(NOT mujoco_found VERSION_EQUAL "@mujoco_found@")
    message(FATAL_ERROR "mjgrad was built for MuJoCo @mujoco_found@, but found "
      "${mujoco_found}:\n  ${mujoco_header}\nPoint CMAKE_PREFIX_PATH at that MuJoCo, "
      "or build mjgrad again.")
  endif()
endfunction()
_mjgrad_find_mujoco()

include("${CMAKE_CURRENT_LIST_DIR}/mjgrad-targets.cmake")
