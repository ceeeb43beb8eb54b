add_executable(treadle-host-bench host.c)
target_link_libraries(treadle-host-bench PRIVATE treadle)
