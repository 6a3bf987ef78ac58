find_package(CLI11 2 QUIET)
find_package(nlohmann_json 3 QUIET)
find_package(ICU QUIET COMPONENTS uc)
find_path(MJGRAD_BOOST_INCLUDE boost/spirit/home/x3.hpp)
find_path(MJGRAD_RAPIDJSON_INCLUDE rapidjson/encodedstream.h)
if(NOT CLI11_FOUND OR NOT nlohmann_json_FOUND OR NOT ICU_FOUND
    OR NOT MJGRAD_BOOST_INCLUDE OR NOT MJGRAD_RAPIDJSON_INCLUDE)
  message(WARNING "Building the library without the mjgrad command line, which "
    "needs CLI11 2, nlohmann_json 3, ICU, Boost's headers and RapidJSON "
    "(Debian: libcli11-dev nlohmann-json3-dev libicu-dev libboost-dev rapidjson-dev).")
  return()
endif()

# The log reader, which a fuzzer also links.
file(GLOB sources CONFIGURE_DEPENDS log_*.cc)
add_library(mjgrad_log_reader STATIC ${sources})
mjgrad_compile_by_folder(mjgrad_log_reader)
target_include_directories(mjgrad_log_reader
  PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/include)
target_include_directories(mjgrad_log_reader
  SYSTEM PRIVATE ${MJGRAD_BOOST_INCLUDE} ${MJGRAD_RAPIDJSON_INCLUDE})
target_link_libraries(mjgrad_log_reader
  PRIVATE absl::strings absl::str_format ICU::uc)

# Commands and demos register themselves, so these are objects: a linker would
# drop them from an archive. The tests link them too.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(REMOVE_ITEM sources ${CMAKE_CURRENT_SOURCE_DIR}/main.cc)
list(FILTER sources EXCLUDE REGEX "/(optimal_control/|log_)[^/]*$")
add_library(mjgrad_commands OBJECT ${sources})
target_link_libraries(mjgrad_commands
  PUBLIC mjgrad_identification mjgrad_log_reader mjgrad_tool_support
    nlohmann_json::nlohmann_json
  PRIVATE Eigen3::Eigen)

find_path(MJGRAD_LBFGS_INCLUDE lbfgs.h)
find_library(MJGRAD_LBFGS_LIBRARY lbfgs)
if(MJGRAD_LBFGS_INCLUDE AND MJGRAD_LBFGS_LIBRARY)
  file(GLOB sources CONFIGURE_DEPENDS optimal_control/*.cc)
  target_sources(mjgrad_commands PRIVATE ${sources})
  target_include_directories(mjgrad_commands SYSTEM PRIVATE ${MJGRAD_LBFGS_INCLUDE})
  target_link_libraries(mjgrad_commands PUBLIC ${MJGRAD_LBFGS_LIBRARY})
else()
  message(STATUS "Skipping the optimal-control demos, which need libLBFGS "
    "(Debian: liblbfgs-dev)")
endif()
mjgrad_compile_by_folder(mjgrad_commands)
# The work is in the library, and Eigen and JSON are slow to optimise.
target_compile_options(mjgrad_commands PRIVATE $<$<CONFIG:Release>:-O1>)

add_executable(mjgrad_cli main.cc)
set_target_properties(mjgrad_cli PROPERTIES OUTPUT_NAME mjgrad)
target_link_libraries(mjgrad_cli PRIVATE mjgrad_commands CLI11::CLI11)
target_compile_definitions(mjgrad_cli PRIVATE MJGRAD_VERSION="${PROJECT_VERSION}")
# Parsing arguments takes no time, but optimising the parser does.
target_compile_options(mjgrad_cli PRIVATE -O0 -U_FORTIFY_SOURCE)
