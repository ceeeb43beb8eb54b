treadle_dependency(jansson LIBRARY jansson HEADER jansson.h CONDA jansson)
treadle_dependency(zip LIBRARY zip HEADER zip.h CONDA libzip)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
treadle_library(io SOURCES ${sources} NEEDS treadle::jansson treadle::zip Threads::Threads)
