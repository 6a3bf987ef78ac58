# Finds Python, NumPy and nanobind. If the `mujoco` package carries its own library
# and headers, as its wheels do, find_mujoco.cmake is pointed at those.

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module NumPy)

function(mjgrad_find_python_package name folder)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c "import importlib.util, os
print(os.path.dirname(importlib.util.find_spec('${name}').origin))"
    OUTPUT_VARIABLE found OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(${folder} "${found}" PARENT_SCOPE)
endfunction()

mjgrad_find_python_package(nanobind nanobind_folder)
find_package(nanobind 2 CONFIG REQUIRED HINTS "${nanobind_folder}/cmake")

mjgrad_find_python_package(mujoco mujoco_folder)
if(mujoco_folder AND EXISTS "${mujoco_folder}/include/mujoco/mujoco.h")
  # Not cached: pip's build environment is gone by the next build.
  file(GLOB MUJOCO_LIBRARY "${mujoco_folder}/libmujoco.so.*")
  if(MUJOCO_LIBRARY)
    set(MUJOCO_INCLUDE_DIR "${mujoco_folder}/include")
  else()
    unset(MUJOCO_LIBRARY)
  endif()
endif()
