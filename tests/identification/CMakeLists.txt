if(TARGET mjgrad_identification AND TARGET mjgrad_tool_support)
  # Links the shared library, as the engine's users do, and not its objects.
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  add_executable(identification_test ${sources})
  mjgrad_compile_by_folder(identification_test)
  target_link_libraries(identification_test PRIVATE
    mjgrad_identification mjgrad_tool_support GTest::gmock_main)
  target_compile_options(identification_test PRIVATE -O0 -U_FORTIFY_SOURCE)
  gtest_discover_tests(identification_test DISCOVERY_MODE PRE_TEST)
endif()
