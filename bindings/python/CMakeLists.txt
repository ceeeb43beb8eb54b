# The compiled extension, on Python's stable ABI. The package works without it, with more host time for each op.
if(NOT PROJECT_IS_TOP_LEVEL OR CMAKE_CROSSCOMPILING OR WIN32 OR TREADLE_SANITIZE)
  return()
endif()
find_package(Python 3.11 QUIET COMPONENTS Interpreter Development.Module)
if(NOT Python_FOUND OR Python_SOABI MATCHES "[0-9]t-" OR NOT CMAKE_SIZEOF_VOID_P EQUAL 8)
  message(STATUS "Treadle: leaving out the Python extension, which needs the headers of a 64-bit Python "
                 "3.11 or later that is not free-threaded")
  return()
endif()

set(description ${PROJECT_SOURCE_DIR}/include/treadle.json)
add_custom_command(
  OUTPUT functions.c
  COMMAND ${Python_EXECUTABLE} ${CMAKE_CURRENT_SOURCE_DIR}/extension/tabulate.py ${description} functions.c
  DEPENDS extension/tabulate.py ${description}
  COMMENT "Tabulating the functions that the Python extension calls")

file(GLOB sources CONFIGURE_DEPENDS extension/*.c)
add_library(treadle_python MODULE ${sources} functions.c)
set_target_properties(treadle_python PROPERTIES
  PREFIX "" OUTPUT_NAME _treadle SUFFIX .abi3.so LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_include_directories(treadle_python PRIVATE extension ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(treadle_python PRIVATE Python::Module)
# The package in a checkout loads the build's libraries, so whatever builds the core must keep this current.
add_dependencies(treadle treadle_python)
if(SKBUILD)
  install(TARGETS treadle_python DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
