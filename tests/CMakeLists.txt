find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
add_library(mjgrad_test_support STATIC ${support_sources})
target_link_libraries(mjgrad_test_support PUBLIC mjgrad_objects GTest::gmock)
set_property(SOURCE support/models.cc PROPERTY COMPILE_DEFINITIONS
  MJGRAD_SOURCE_DIR="${PROJECT_SOURCE_DIR}"
  MJGRAD_SAMPLE_MODELS="${MJGRAD_SAMPLE_MODELS}")
# The work is in the library and in MuJoCo, so tests favour compile time.
target_compile_options(mjgrad_test_support PUBLIC -O0 -U_FORTIFY_SOURCE)
mjgrad_compile_by_folder(mjgrad_test_support)

# One program for each folder, such as build/bin/traced_step_test. A folder with
# other needs brings its own CMakeLists.txt.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *)
foreach(folder ${folders})
  file(GLOB tests CONFIGURE_DEPENDS ${folder}/*_test.cc)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  elseif(tests)
    file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cc)
    add_executable(${folder}_test ${sources})
    target_link_libraries(${folder}_test PRIVATE
      mjgrad_objects mjgrad_test_support GTest::gmock_main)
    mjgrad_compile_by_folder(${folder}_test)
    gtest_discover_tests(${folder}_test DISCOVERY_MODE PRE_TEST)
  endif()
endforeach()

if(MJGRAD_BUILD_BENCHMARKS)
  add_subdirectory(soft/benchmark)
  add_subdirectory(traced_step/benchmark)
endif()
