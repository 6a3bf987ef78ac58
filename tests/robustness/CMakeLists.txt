file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(robustness_test ${sources})
target_link_libraries(robustness_test PRIVATE
  mjgrad_objects mjgrad_test_support GTest::gmock_main ${CMAKE_DL_LIBS})
mjgrad_compile_by_folder(robustness_test)
gtest_discover_tests(robustness_test DISCOVERY_MODE PRE_TEST)

# The shared library is loaded as a second copy.
add_dependencies(robustness_test mjgrad)
target_compile_definitions(robustness_test PRIVATE
  MJGRAD_LIBRARY="$<TARGET_FILE:mjgrad>")
