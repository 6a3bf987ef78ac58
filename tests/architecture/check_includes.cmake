# Holds the tree to docs/architecture.md, whose table orders plugin/'s folders.
cmake_minimum_required(VERSION 3.24)

# Fails for each #include under `folder` that matches `forbidden`.
function(forbid folder forbidden)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.h ${ROOT}/${folder}/*.c
    ${ROOT}/${folder}/*.cc)
  if(NOT files)
    message(SEND_ERROR "${folder}/ has no sources")
  endif()
  foreach(file ${files})
    file(STRINGS ${ROOT}/${file} lines REGEX "^#include [\"<](${forbidden}|\\.\\.)/")
    foreach(line ${lines})
      message(SEND_ERROR "${file} may not have ${line}")
    endforeach()
  endforeach()
endfunction()

file(READ ${ROOT}/docs/architecture.md page)
string(REGEX MATCHALL "\n\\| `[a-z_]+/`" below "${page}")
list(TRANSFORM below REPLACE "\n\\| `(.*)/`" "plugin/\\1")

file(GLOB entries RELATIVE ${ROOT} ${ROOT}/plugin/*)
list(REMOVE_ITEM entries plugin/CMakeLists.txt ${below})
if(entries)
  message(SEND_ERROR "docs/architecture.md does not list ${entries}")
endif()

while(below)
  list(POP_FRONT below folder)
  string(JOIN "|" forbidden tests tools ${below})
  forbid(${folder} ${forbidden})
endwhile()
forbid(include "plugin|tests|tools|absl|Eigen")
forbid(tools "plugin|tests")
