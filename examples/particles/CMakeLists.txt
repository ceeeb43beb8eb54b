if(NOT TARGET treadle::png)
  message(STATUS "Treadle: leaving out the particles example, which needs libpng")
  return()
endif()
add_executable(example_particles main.c renderer.c)
set_target_properties(example_particles PROPERTIES OUTPUT_NAME particles
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin/examples)
target_link_libraries(example_particles PRIVATE treadle treadle::png)

# The window takes its surface from X11.
treadle_find(glfw glfw GLFW/glfw3.h)
find_path(TREADLE_X11_INCLUDE_DIR X11/extensions/Xrandr.h)
if(TARGET treadle::glfw AND TREADLE_X11_INCLUDE_DIR AND NOT APPLE AND NOT WIN32)
  target_sources(example_particles PRIVATE window.c)
  target_compile_definitions(example_particles PRIVATE HAVE_WINDOW)
  target_link_libraries(example_particles PRIVATE treadle::glfw)
endif()
