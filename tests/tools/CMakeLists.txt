if(TARGET mjgrad_cli)
  # Links the shared library, as the program does, and not its objects.
  file(GLOB sources CONFIGURE_DEPENDS *.cc)
  if(MJGRAD_LBFGS_INCLUDE AND MJGRAD_LBFGS_LIBRARY)
    file(GLOB optimal_control CONFIGURE_DEPENDS optimal_control/*.cc)
    list(APPEND sources ${optimal_control})
  endif()
  add_executable(tools_test ${sources})
  mjgrad_compile_by_folder(tools_test)
  add_dependencies(tools_test mjgrad_cli example_ilqr)
  target_link_libraries(tools_test PRIVATE mjgrad_commands GTest::gmock_main)
  target_compile_options(tools_test PRIVATE -O0 -U_FORTIFY_SOURCE)
  target_compile_definitions(tools_test PRIVATE
    MJGRAD_PROGRAM="$<TARGET_FILE:mjgrad_cli>"
    MJGRAD_ILQR="$<TARGET_FILE:example_ilqr>"
    MJGRAD_CMAKE="${CMAKE_COMMAND}"
    MJGRAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
    MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
  gtest_discover_tests(tools_test DISCOVERY_MODE PRE_TEST)
endif()

# The humanoid stays up, tracks to under 1 mm with the drift terms, and to over
# 2 mm without.
if(TARGET example_whole_body_qp)
  add_test(NAME WholeBodyQp.TracksBetterWithTheDriftTerms
    COMMAND example_whole_body_qp)
  set_tests_properties(WholeBodyQp.TracksBetterWithTheDriftTerms PROPERTIES
    PASS_REGULAR_EXPRESSION "\nwith +0\\.[^\n]*\nwithout +[2-9]\\."
    FAIL_REGULAR_EXPRESSION "fell")
endif()
