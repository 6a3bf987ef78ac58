# The humanoid stays up, tracks to under 1 mm with the drift terms, and to over
# 2 mm without.
if(TARGET example_whole_body_qp)
  add_test(NAME WholeBodyQp.TracksBetterWithTheDriftTerms
    COMMAND example_whole_body_qp)
  set_tests_properties(WholeBodyQp.TracksBetterWithTheDriftTerms PROPERTIES
    PASS_REGULAR_EXPRESSION "\nwith +0\\.[^\n]*\nwithout +[2-9]\\."
    FAIL_REGULAR_EXPRESSION "fell")
endif()
