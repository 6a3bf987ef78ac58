# A project of its own, which uses mjgrad as a controller would.
cmake_minimum_required(VERSION 3.24)
project(controller LANGUAGES C CXX)

if(MJGRAD_GIT_URL)
  include(FetchContent)
  FetchContent_Declare(mjgrad
    GIT_REPOSITORY "${MJGRAD_GIT_URL}" GIT_TAG "${MJGRAD_GIT_TAG}")
  FetchContent_MakeAvailable(mjgrad)
  get_property(folders DIRECTORY "${mjgrad_SOURCE_DIR}" PROPERTY SUBDIRECTORIES)
  if(NOT folders STREQUAL "${mjgrad_SOURCE_DIR}/plugin")
    message(FATAL_ERROR "More than the library would be built: ${folders}")
  endif()
else()
  find_package(mjgrad 0.1 REQUIRED)
endif()

add_executable(regulator regulator.cc)
target_link_libraries(regulator PRIVATE mjgrad::mjgrad)

add_executable(drop_in drop_in.c)
target_link_libraries(drop_in PRIVATE mjgrad::mjgrad m)
set_target_properties(drop_in PROPERTIES C_STANDARD 11 C_EXTENSIONS OFF)
target_compile_options(drop_in PRIVATE -Wall -Wextra -Wpedantic -Werror)

add_executable(plugin_host plugin_host.c)
target_link_libraries(plugin_host PRIVATE mujoco::mujoco)

add_executable(foreign_host foreign_host.c)
set_target_properties(foreign_host PROPERTIES ENABLE_EXPORTS ON)
target_link_libraries(foreign_host PRIVATE ${CMAKE_DL_LIBS})
