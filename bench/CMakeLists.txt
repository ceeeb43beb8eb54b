add_executable(treadle-host-bench host.c)
target_link_libraries(treadle-host-bench PRIVATE treadle)

add_executable(treadle-encode-bench encode.c)
target_link_libraries(treadle-encode-bench PRIVATE treadle)
