# Which files under src/ make up the core. The native build, the wasm build and EmbedWgsl.cmake include this.

cmake_path(SET treadle_root NORMALIZE "${CMAKE_CURRENT_LIST_DIR}/../")

# Sets `variable` to the core's files that match `pattern`, at any depth; the remaining arguments go to
# file(GLOB_RECURSE). A folder src/NAME with a CMakeLists.txt is a library of its own, and is left out.
function(treadle_core_files variable pattern)
  file(GLOB_RECURSE paths RELATIVE ${treadle_root}src ${ARGN} ${treadle_root}src/${pattern})
  set(files "")
  foreach(path IN LISTS paths)
    string(REGEX REPLACE "/.*" "" folder ${path})
    if(NOT EXISTS ${treadle_root}src/${folder}/CMakeLists.txt)
      list(APPEND files ${treadle_root}src/${path})
    endif()
  endforeach()
  set(${variable} ${files} PARENT_SCOPE)
endfunction()
