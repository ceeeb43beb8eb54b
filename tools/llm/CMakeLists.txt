add_executable(treadle-decode-bench ../../src/llm/bench/main.c ../../src/llm/bench/weights.c)
target_link_libraries(treadle-decode-bench PRIVATE treadle_llm_model treadle)

if(NOT TARGET treadle::llm)
  message(STATUS "Treadle: leaving out treadle-llm, which needs libtreadle_llm")
  return()
endif()

add_executable(treadle-llm main.c chat.c options.c perplexity.c session.c)
target_link_libraries(treadle-llm PRIVATE treadle::llm)
if(TREADLE_INSTALL)
  install(TARGETS treadle-llm)
endif()
