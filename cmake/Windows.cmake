# What a build for Windows needs besides.
if(MSVC)
  message(FATAL_ERROR "Treadle does not build with MSVC; use MinGW-w64 (docs/windows.md)")
endif()
enable_language(RC)

# These give C99's printf, files over 2 GiB and localtime_r. GCC would still check formats against Microsoft's printf.
add_compile_definitions(__USE_MINGW_ANSI_STDIO=1 _FILE_OFFSET_BITS=64 _POSIX_THREAD_SAFE_FUNCTIONS)
add_compile_options(-Wno-format)

# Clocks and threads come from winpthreads, which is linked in so that no DLL of the compiler's is needed.
add_link_options(-static -pthread)

# Has these programs take their arguments and paths, and write to the console, in UTF-8.
function(treadle_use_utf8)
  set(folder ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/windows)
  foreach(target IN LISTS ARGN)
    get_target_property(type ${target} TYPE)
    if(type STREQUAL EXECUTABLE)
      target_sources(${target} PRIVATE ${folder}/console.c ${folder}/utf8.rc)
    endif()
  endforeach()
endfunction()
