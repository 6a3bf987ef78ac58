add_test(NAME Architecture.IncludesRunOneWay
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake)
cmake_path(REPLACE_FILENAME mujoco_header mjspec.h OUTPUT_VARIABLE mjspec)
add_test(NAME Architecture.NoCppObjectCrossesIntoMujoco
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR} -DMJSPEC=${mjspec}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_mujoco_boundary.cmake)
add_test(NAME Architecture.NoValueOfMujocosIsMisread
  COMMAND ${CMAKE_COMMAND} -DROOT=${PROJECT_SOURCE_DIR}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/check_mujoco_enums.cmake)
