# Script: writes OUTPUT, an initialiser list of {name, text} for FOLDER/*.xml.
file(GLOB names RELATIVE "${FOLDER}" "${FOLDER}/*.xml")
set(entries "")
foreach(name ${names})
  file(READ "${FOLDER}/${name}" text)
  string(APPEND entries "{\"${name}\", R\"mjcf(${text})mjcf\"},\n")
endforeach()
file(WRITE "${OUTPUT}" "${entries}")
