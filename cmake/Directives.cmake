# Lines such as "// Links: treadle_io" in a test or an example, which save each a place in a list.

# Sets `variable` to the words after "// KEY:" in the file, or to the remaining arguments.
function(treadle_read_directive variable source key)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(STRINGS ${source} line REGEX "^// ${key}:" LIMIT_COUNT 1)
  string(REPLACE "// ${key}:" "" line "${line}")
  separate_arguments(words UNIX_COMMAND "${line}")
  if(NOT words)
    set(words ${ARGN})
  endif()
  set(${variable} ${words} PARENT_SCOPE)
endfunction()

# Adds an executable that links the remaining arguments and its "Links", unless one of them is missing.
function(treadle_add_single_file target source)
  treadle_read_directive(libraries ${source} Links)
  foreach(library IN LISTS ARGN libraries)
    if(NOT TARGET ${library})
      message(STATUS "Treadle: leaving out ${target}, which needs ${library}")
      return()
    endif()
  endforeach()
  add_executable(${target} ${source})
  target_link_libraries(${target} PRIVATE ${ARGN} ${libraries})
endfunction()
