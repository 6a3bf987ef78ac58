# Everything here uses the library through its public headers alone.

# models/*.xml are compiled in, so that the programs work from any folder.
file(GLOB models CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/models/*.xml)
set(embedded_models ${CMAKE_CURRENT_BINARY_DIR}/embedded_models.inc)
add_custom_command(OUTPUT ${embedded_models}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/models
    -DOUTPUT=${embedded_models}
    -P ${CMAKE_CURRENT_SOURCE_DIR}/cmake/embed_models.cmake
  DEPENDS ${models} cmake/embed_models.cmake
  VERBATIM)

include(cmake/charts.cmake)
file(GLOB support_sources CONFIGURE_DEPENDS support/*.cc)
list(FILTER support_sources EXCLUDE REGEX "/(chart|markup|svg)\\.cc$")
add_library(mjgrad_tool_support STATIC ${support_sources} ${embedded_models})
mjgrad_compile_by_folder(mjgrad_tool_support)
target_include_directories(mjgrad_tool_support
  PUBLIC ${PROJECT_SOURCE_DIR} PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(mjgrad_tool_support PUBLIC
  mjgrad::mjgrad mjgrad_charts absl::strings absl::str_format ${CMAKE_DL_LIBS})

if(MJGRAD_BUILD_TOOLS)
  add_subdirectory(cli)
  add_subdirectory(plugin_loader)
  add_subdirectory(examples)
endif()
if(MJGRAD_BUILD_BENCHMARKS)
  add_subdirectory(benchmarks)
  add_subdirectory(soak)
endif()
