# Builds each C++ program in README.md and runs it from the repository's root.
# Its output must be the text of its "// Prints: " comment.
set(readme ${PROJECT_SOURCE_DIR}/README.md)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${readme})
file(READ ${readme} rest)

set(count 0)
while(rest MATCHES "```cpp\r?\n([^`]*)```(.*)")
  set(program "${CMAKE_MATCH_1}")
  set(rest "${CMAKE_MATCH_2}")
  math(EXPR count "${count} + 1")
  if(NOT program MATCHES "// Prints: ([^\r\n]+)")
    message(FATAL_ERROR "Program ${count} of README.md needs a \"// Prints: \" comment")
  endif()
  string(REGEX REPLACE "[][.*+?^$()|\\]" "\\\\\\0" expected "${CMAKE_MATCH_1}")

  set(name readme_${count})
  file(CONFIGURE OUTPUT ${name}.cc CONTENT "@program@" @ONLY)
  add_executable(${name} ${CMAKE_CURRENT_BINARY_DIR}/${name}.cc)
  target_link_libraries(${name} PRIVATE mjgrad::mjgrad)
  add_test(NAME Readme.Program${count} COMMAND ${name} WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
  set_tests_properties(Readme.Program${count} PROPERTIES PASS_REGULAR_EXPRESSION "^${expected}\n$")
endwhile()
if(count EQUAL 0)
  message(FATAL_ERROR "README.md has no C++ program to test")
endif()

add_executable(release_example release_example.cc)
target_link_libraries(release_example PRIVATE mjgrad::mjgrad)
add_test(NAME Readme.ProgramOfTheRelease COMMAND release_example
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
set_tests_properties(Readme.ProgramOfTheRelease PROPERTIES
  PASS_REGULAR_EXPRESSION "^height 1\\.200, slope -1\\.000\n$")
