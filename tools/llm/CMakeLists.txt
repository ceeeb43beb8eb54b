# The models need the core library alone; the benchmark links them too.
file(GLOB model_sources CONFIGURE_DEPENDS model/*.c)
add_library(treadle_llm_model STATIC ${model_sources} generate.c)
target_include_directories(treadle_llm_model PUBLIC . PRIVATE ${PROJECT_SOURCE_DIR}/include)

add_executable(treadle-decode-bench ../../bench/decode/main.c ../../bench/decode/weights.c)
target_link_libraries(treadle-decode-bench PRIVATE treadle_llm_model treadle)

if(NOT TARGET treadle_io OR NOT TARGET treadle::pcre2)
  message(STATUS "Treadle: leaving out treadle-llm, which needs libtreadle_io and PCRE2")
  return()
endif()

file(GLOB tokenizer_sources CONFIGURE_DEPENDS tokenizer/*.c)
add_executable(treadle-llm main.c checkpoint.c options.c utf8.c ${tokenizer_sources})
target_link_libraries(treadle-llm PRIVATE treadle_llm_model treadle_io treadle::jansson treadle::pcre2)
if(TREADLE_INSTALL)
  install(TARGETS treadle-llm)
endif()
