# A new MuJoCo may add a value to any enum, which no branch may take for a known one.
# So each switch on an enum has a default that refuses or falls back, and version.cc
# lists the known values of each enum that the library reads.
cmake_minimum_required(VERSION 3.24)

# A function that returns false or nothing has its result differenced, or refused.
set(safe_default "default:[^\n]*\n *(RefuseUnknown\\(|return (false|std::nullopt\
|absl::[A-Za-z]+Error\\(|TraceFrameSensor\\())")

set(unlisted
  CAMLIGHT CNSTR CNSTRSTATE MESH RAYDATA SENS  # Refused or differenced where read.
  ALIGNFREE BUILTIN INERTIA INERTIAFROMGEOM ORIENTATION  # Parameters checks what compiles.
  CAT LOG PLUGIN TIMER VERSION WARN)  # No step depends on their other values.

# Sets `found` to the first line of a switch that breaks the rule. Formatted code
# closes a switch at its own indentation.
function(find_unsafe_switch text)
  set(found "" PARENT_SCOPE)
  while(text MATCHES "\n( +)(switch \\([^\n]*)")
    set(indent "${CMAKE_MATCH_1}")
    set(head "${CMAKE_MATCH_2}")
    string(FIND "${text}" "${CMAKE_MATCH_0}" start)
    math(EXPR start "${start} + 1")
    string(SUBSTRING "${text}" ${start} -1 text)
    string(FIND "${text}" "\n${indent}}" length)
    string(SUBSTRING "${text}" 0 ${length} body)
    if(body MATCHES "\n${indent}  case mj" AND NOT body MATCHES "\n${indent}  ${safe_default}")
      set(found "${head}" PARENT_SCOPE)
      return()
    endif()
  endwhile()
endfunction()

foreach(ending "" "\n    default:\n      break;" "\n    default:\n      return size;")
  find_unsafe_switch("\n  switch (type) {\n    case mjGEOM_BOX:\n      return 1;${ending}\n  }")
  if(NOT found)
    message(SEND_ERROR "the rule misses a switch that ends in \"${ending}\"")
  endif()
endforeach()

file(READ ${ROOT}/plugin/mujoco_data/version.cc known)
file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/plugin/*.h ${ROOT}/plugin/*.cc
  ${ROOT}/tools/*.h ${ROOT}/tools/*.cc)
foreach(file ${files})
  file(READ ${ROOT}/${file} text)
  find_unsafe_switch("${text}")
  if(found)
    message(SEND_ERROR "${file}: \"${found}\" needs a case for each known value, and a "
      "default that falls back or calls RefuseUnknown.")
  endif()
  if(NOT file MATCHES "^plugin/")
    continue()
  endif()
  string(REGEX MATCHALL "[^A-Za-z_]mj[A-Z]+_" enums "${text}")
  list(TRANSFORM enums REPLACE ".*mj(.*)_" "\\1")
  list(REMOVE_DUPLICATES enums)
  foreach(enum ${enums})
    if(NOT enum IN_LIST unlisted AND NOT known MATCHES "mj${enum}_")
      message(SEND_ERROR "${file} reads mj${enum}_*: list its known values in "
        "plugin/mujoco_data/version.cc.")
    endif()
  endforeach()
endforeach()
