# Install rules.
install(DIRECTORY include/ TYPE INCLUDE)
install(TARGETS treadle treadle_static)
