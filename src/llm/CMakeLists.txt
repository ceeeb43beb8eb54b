# The networks need the core alone. The benchmark links them without the tokenizer and the files.
file(GLOB model_sources CONFIGURE_DEPENDS model/*.c support/*.c)
add_library(treadle_llm_model STATIC EXCLUDE_FROM_ALL ${model_sources})
target_include_directories(treadle_llm_model PUBLIC ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(treadle_llm_model PRIVATE treadle_utilities)

treadle_dependency(oniguruma LIBRARY onig HEADER oniguruma.h CONDA oniguruma)
treadle_dependency(utf8proc LIBRARY utf8proc HEADER utf8proc.h CONDA libutf8proc)
treadle_dependency(curl LIBRARY curl HEADER curl/curl.h CONDA libcurl)

file(GLOB sources CONFIGURE_DEPENDS *.c jinja/*.c native/*.c tokenizer/*.c)
set(needs treadle::oniguruma treadle::utf8proc)
if(TARGET treadle::curl)
  list(APPEND needs treadle::curl)
  set_source_files_properties(native/download.c PROPERTIES COMPILE_DEFINITIONS HAS_CURL)
else()
  message(STATUS "Treadle: language models cannot be downloaded without libcurl")
endif()
treadle_library(llm SOURCES ${sources} ${model_sources} USES io NEEDS ${needs})

# Debian's Oniguruma exports a regcomp of its own. Ahead of the C library, that would replace the one that the
# program and its graphics driver call.
if(TARGET treadle_llm_static AND CMAKE_SYSTEM_NAME STREQUAL Linux)
  get_target_property(libraries treadle_llm_static INTERFACE_LINK_LIBRARIES)
  set_target_properties(treadle_llm_static PROPERTIES INTERFACE_LINK_LIBRARIES "c;${libraries}")
endif()
