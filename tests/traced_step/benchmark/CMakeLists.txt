# It times the tests' own models, one for each row of the support table.
add_executable(mjgrad_stock_benchmark against_stock.cc ../features.cc
  ${PROJECT_SOURCE_DIR}/tools/support/timing.cc)
mjgrad_compile_by_folder(mjgrad_stock_benchmark)
target_link_libraries(mjgrad_stock_benchmark PRIVATE
  mjgrad_objects mjgrad_test_support)
