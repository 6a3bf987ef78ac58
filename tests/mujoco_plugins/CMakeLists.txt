file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(mujoco_plugins_test ${sources} ../impact/scenes.cc)
target_link_libraries(mujoco_plugins_test PRIVATE
  mjgrad_objects mjgrad_test_support GTest::gmock_main)
mjgrad_compile_by_folder(mujoco_plugins_test)
gtest_discover_tests(mujoco_plugins_test DISCOVERY_MODE PRE_TEST)
