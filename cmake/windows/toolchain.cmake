# Cross-compiles with Debian's MinGW-w64, against what scripts/windows.sh has built.
set(CMAKE_SYSTEM_NAME Windows)
set(CMAKE_SYSTEM_PROCESSOR x86_64)
set(CMAKE_C_COMPILER x86_64-w64-mingw32-gcc)
set(CMAKE_CXX_COMPILER x86_64-w64-mingw32-g++)
set(CMAKE_RC_COMPILER x86_64-w64-mingw32-windres)

cmake_path(SET prefix NORMALIZE ${CMAKE_CURRENT_LIST_DIR}/../../.deps/windows)
set(CMAKE_FIND_ROOT_PATH ${prefix} /usr/x86_64-w64-mingw32)
set(CMAKE_FIND_ROOT_PATH_MODE_INCLUDE ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_LIBRARY ONLY)
set(CMAKE_FIND_ROOT_PATH_MODE_PACKAGE ONLY)
set(CMAKE_CROSSCOMPILING_EMULATOR ${CMAKE_CURRENT_LIST_DIR}/../../scripts/wine.sh)

# The dependencies are static libraries.
set(CMAKE_C_FLAGS_INIT "-DZIP_STATIC -DONIG_STATIC -DUTF8PROC_STATIC")
set(TREADLE_zip_NEEDS /usr/x86_64-w64-mingw32/lib/libz.a)
set(TREADLE_png_NEEDS /usr/x86_64-w64-mingw32/lib/libz.a)
set(TREADLE_WEBGPU_LIBRARY ${prefix}/bin/wgpu_native.dll CACHE FILEPATH "")
