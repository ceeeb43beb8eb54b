# Each NAME.c here is the program example_NAME, built as bin/examples/NAME; a line "// Links: TARGET..." in
# it names more libraries. An example of several files has a folder with a CMakeLists.txt of its own.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/examples)

file(GLOB sources CONFIGURE_DEPENDS *.c)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  treadle_add_single_file(example_${name} ${source} treadle)
  if(TARGET example_${name})
    set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  endif()
endforeach()
