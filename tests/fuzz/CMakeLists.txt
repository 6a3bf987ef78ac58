# The ordinary build replays each target's seeds. ./run does the fuzzing.
add_library(mjgrad_fuzz_replay OBJECT replay.cc)
target_link_libraries(mjgrad_fuzz_replay PUBLIC mjgrad_test_support)

foreach(name attributes parameter_names log)
  add_executable(${name}_replay)
  target_link_libraries(${name}_replay PRIVATE mjgrad_fuzz_replay mjgrad_objects)
  add_test(NAME FuzzSeeds.${name}
    COMMAND ${name}_replay ${CMAKE_CURRENT_SOURCE_DIR}/seeds/${name})
endforeach()
target_sources(attributes_replay PRIVATE attributes_fuzz.cc)
target_sources(parameter_names_replay PRIVATE parameter_names_fuzz.cc)
set(log ${PROJECT_SOURCE_DIR}/tools/cli/log)
target_sources(log_replay PRIVATE
  ../tools/log_fuzz.cc ${log}_number.cc ${log}_table.cc ${log}_text.cc)
