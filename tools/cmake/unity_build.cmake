# Compiles a target's sources as one file for each folder. That parses the heavy
# headers far less often, but names in a folder's unnamed namespaces must differ.
function(mjgrad_compile_by_folder target)
  set_target_properties(${target} PROPERTIES
    UNITY_BUILD ${MJGRAD_UNITY_BUILD} UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  list(FILTER sources INCLUDE REGEX "\\.cc$")
  foreach(source ${sources})
    cmake_path(ABSOLUTE_PATH source NORMALIZE)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    set_property(SOURCE ${source} PROPERTY UNITY_GROUP ${folder})
  endforeach()
endfunction()
