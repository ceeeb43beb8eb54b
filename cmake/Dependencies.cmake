# Finds WebGPU, and gives `treadle_find` for the optional libraries.

# Defines the imported target treadle::NAME if the library and its header are installed.
function(treadle_find name library header)
  find_library(TREADLE_${name}_LIBRARY ${library})
  find_path(TREADLE_${name}_INCLUDE_DIR ${header} PATH_SUFFIXES ${ARGN})
  if(TREADLE_${name}_LIBRARY AND TREADLE_${name}_INCLUDE_DIR AND NOT TARGET treadle::${name})
    add_library(treadle::${name} UNKNOWN IMPORTED GLOBAL)
    set_target_properties(treadle::${name} PROPERTIES
      IMPORTED_LOCATION ${TREADLE_${name}_LIBRARY}
      INTERFACE_INCLUDE_DIRECTORIES ${TREADLE_${name}_INCLUDE_DIR})
  endif()
endfunction()

treadle_find(jansson jansson jansson.h)
treadle_find(zip zip zip.h)
treadle_find(png png png.h)
treadle_find(pcre2 pcre2-8 pcre2.h)
treadle_find(cmocka cmocka cmocka.h)

find_library(TREADLE_WEBGPU_LIBRARY wgpu_native)
find_path(TREADLE_WEBGPU_INCLUDE_DIR webgpu.h PATH_SUFFIXES webgpu)
if(NOT TREADLE_WEBGPU_LIBRARY OR NOT TREADLE_WEBGPU_INCLUDE_DIR)
  message(FATAL_ERROR "wgpu-native was not found: add its prefix to CMAKE_PREFIX_PATH")
endif()

# wgpu-native has no soname, so linking it by path would put that path into every binary.
add_library(treadle::webgpu SHARED IMPORTED GLOBAL)
set_target_properties(treadle::webgpu PROPERTIES
  IMPORTED_LOCATION ${TREADLE_WEBGPU_LIBRARY}
  IMPORTED_NO_SONAME TRUE
  INTERFACE_INCLUDE_DIRECTORIES ${TREADLE_WEBGPU_INCLUDE_DIR})
