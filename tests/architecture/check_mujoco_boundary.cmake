# MuJoCo's releases hold a static libc++, whose strings, vectors and maps are laid
# out unlike ours. In C++ its headers still declare mjString as std::string, and so
# on. Those objects may only be passed to MuJoCo's own accessors, never opened.
cmake_minimum_required(VERSION 3.24)

file(READ ${MJSPEC} header)
string(REGEX MATCHALL "mj(String|[A-Za-z]+Vec)\\* [a-z_0-9]+" fields "${header}")
list(TRANSFORM fields REPLACE ".* " "")
list(REMOVE_DUPLICATES fields)
list(JOIN fields "|" field)
set(field "(->|\\.)(${field})")
set(star "[ (!{]\\*")  # Unary: formatted code has no space after it.
set(rules
  "${field}->"
  "${star}([^ ()]|\\([^ ()]*\\))*${field}[ ,)]"
  "${star}\\([^()]*${field}[ ,)]"
  "${star}mjs_getName"
  "mjs_getName\\([^ ]*\\)->"
  "[ (<]mj(String|[A-Za-z]+Vec)[ &>({]"
  "mjs_[gs]etPluginAttributes|mju_getXMLDependencies")

# Sets `found` to the first text that breaks a rule.
function(find_crossing text)
  string(REGEX REPLACE "//[^\n]*" "" text "${text}")
  string(REGEX REPLACE "[ \n;]+" " " text "${text}")
  foreach(rule ${rules})
    string(REGEX MATCH "${rule}" found "${text}")
    if(found)
      break()
    endif()
  endforeach()
  set(found "${found}" PARENT_SCOPE)
endfunction()

foreach(sample "geom->meshname->c_str()" "f(*mjs_asMesh(e)->file)" "x = *mjs_getName(e)"
    "a / *(t ? c->texturedir : c->meshdir)" "mjs_setPluginAttributes(p, &map)"
    "mjs_getName(e)->empty()" " mjStringVec files")
  find_crossing("${sample}")
  if(NOT found)
    message(SEND_ERROR "the rules miss ${sample}")
  endif()
endforeach()

foreach(folder include plugin tests tools)
  file(GLOB_RECURSE files RELATIVE ${ROOT} ${ROOT}/${folder}/*.h ${ROOT}/${folder}/*.cc)
  # This one passes a map from MuJoCo to MuJoCo.
  list(REMOVE_ITEM files plugin/mujoco_data/plugin_attributes.cc)
  foreach(file ${files})
    file(READ ${ROOT}/${file} text)
    if(text MATCHES "mjs[A-Z_]|mjSpec|Spec(Ptr|Index)|XMLDependencies")
      find_crossing("${text}")
      if(found)
        message(SEND_ERROR "${file} opens one of MuJoCo's C++ objects in \"${found}\". "
          "Use mjs_getString and the like, or plugin/mujoco_data/plugin_attributes.h.")
      endif()
    endif()
  endforeach()
endforeach()
