# find_package(mjgrad) gives mjgrad::mjgrad, which brings MuJoCo with it.

# A function keeps the search's variables out of the caller's project.
function(_mjgrad_find_mujoco)
  include("${CMAKE_CURRENT_FUNCTION_LIST_DIR}/find_mujoco.cmake")
endfunction()
_mjgrad_find_mujoco()

include("${CMAKE_CURRENT_LIST_DIR}/mjgrad-targets.cmake")
