# Defines treadle_dependency, which finds or fetches an optional library.
include(${CMAKE_CURRENT_LIST_DIR}/Fetch.cmake)

# Sets TREADLE_<name>_LIBRARY and TREADLE_<name>_INCLUDE_DIR, and `found` if both are there.
function(treadle_locate name libraries header)
  foreach(variable TREADLE_${name}_LIBRARY TREADLE_${name}_INCLUDE_DIR)
    if(${variable} AND NOT EXISTS "${${variable}}")
      unset(${variable} CACHE)
    endif()
  endforeach()
  find_path(TREADLE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN}
            HINTS ${treadle_conda_prefix}/include ${treadle_wheel_resources})
  # A library is looked for first beside its header, so that the two are of one version.
  if(TREADLE_${name}_INCLUDE_DIR)
    set(headers ${TREADLE_${name}_INCLUDE_DIR})
    find_library(TREADLE_${name}_LIBRARY NAMES ${libraries} NAMES_PER_DIR
                 HINTS ${headers} ${headers}/../lib ${headers}/../../lib)
  endif()
  set(found FALSE PARENT_SCOPE)
  if(TREADLE_${name}_INCLUDE_DIR AND TREADLE_${name}_LIBRARY)
    set(found TRUE PARENT_SCOPE)
  else()
    unset(TREADLE_${name}_INCLUDE_DIR CACHE)
  endif()
endfunction()

# Defines the imported target treadle::NAME if the library and its header are installed.
function(treadle_find name library header)
  treadle_locate(${name} ${library} ${header} ${ARGN})
  if(found AND NOT TARGET treadle::${name})
    add_library(treadle::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(treadle::${name} PROPERTIES
      IMPORTED_LOCATION ${TREADLE_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${TREADLE_${name}_INCLUDE_DIR}
      INTERFACE_LINK_LIBRARIES "${TREADLE_${name}_NEEDS}") # A static library does not name what it needs.
  endif()
endfunction()

# treadle_dependency(NAME LIBRARY library HEADER header CONDA package... [FOR_TESTS])
# Defines treadle::NAME if the library is installed or conda-forge can supply it. A fetched library is
# installed along with Treadle, unless it is only FOR_TESTS.
function(treadle_dependency name)
  cmake_parse_arguments(PARSE_ARGV 1 arg FOR_TESTS "LIBRARY;HEADER" CONDA)
  if(TARGET treadle::${name})
    return()
  endif()
  treadle_find(${name} ${arg_LIBRARY} ${arg_HEADER})
  if(NOT TARGET treadle::${name} AND PROJECT_IS_TOP_LEVEL AND NOT CMAKE_CROSSCOMPILING)
    treadle_fetch_conda(${arg_CONDA})
    treadle_find(${name} ${arg_LIBRARY} ${arg_HEADER})
  endif()
  if(TARGET treadle::${name} AND NOT arg_FOR_TESTS)
    set_property(GLOBAL APPEND PROPERTY treadle_dependencies ${name})
  endif()
endfunction()

if(TREADLE_BUILD_PROGRAMS)
  treadle_dependency(png LIBRARY png HEADER png.h CONDA libpng)
endif()
if(TREADLE_BUILD_TESTS)
  treadle_dependency(cmocka LIBRARY cmocka HEADER cmocka.h CONDA cmocka FOR_TESTS)
endif()
if(TREADLE_WEBGPU)
  include(${CMAKE_CURRENT_LIST_DIR}/WebGPU.cmake)
endif()
