# libtreadle and libtreadle_io, each compiled once for its shared and its static form.

file(GLOB_RECURSE treadle_sources CONFIGURE_DEPENDS src/*.c)
file(GLOB_RECURSE treadle_io_sources CONFIGURE_DEPENDS src/io/*.c)
file(GLOB_RECURSE treadle_webgpu_sources CONFIGURE_DEPENDS src/gpu/webgpu/*.c)
file(GLOB_RECURSE treadle_web_sources CONFIGURE_DEPENDS src/gpu/web/*.c)
file(GLOB_RECURSE treadle_wgsl_files CONFIGURE_DEPENDS src/wgsl/*.wgsl)
list(REMOVE_ITEM treadle_sources ${treadle_io_sources} ${treadle_webgpu_sources} ${treadle_web_sources})

# A file's removal changes no time stamp, so the list itself is a dependency too.
file(CONFIGURE OUTPUT wgsl_files.txt CONTENT "${treadle_wgsl_files}")
add_custom_command(
  OUTPUT wgsl_files.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=wgsl_files.c -P ${CMAKE_CURRENT_LIST_DIR}/EmbedWgsl.cmake
  DEPENDS ${treadle_wgsl_files} ${PROJECT_BINARY_DIR}/wgsl_files.txt ${CMAKE_CURRENT_LIST_DIR}/EmbedWgsl.cmake
  COMMENT "Embedding WGSL")

function(treadle_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE TD_BUILD_SHARED)
endfunction()

# Defines NAME and NAME_static, also known as treadle::ALIAS and treadle::ALIAS_static.
function(treadle_add_libraries name alias)
  add_library(${name} SHARED ${ARGN})
  add_library(${name}_static STATIC ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${alias})
  if(NOT SKBUILD) # A wheel cannot hold links.
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  set_target_properties(${name}_static PROPERTIES EXPORT_NAME ${alias}_static OUTPUT_NAME ${name})
  foreach(suffix "" _static)
    add_library(treadle::${alias}${suffix} ALIAS ${name}${suffix})
    target_include_directories(${name}${suffix} PUBLIC
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
endfunction()

treadle_add_objects(treadle_objects ${treadle_sources} ${PROJECT_BINARY_DIR}/wgsl_files.c)
set(treadle_core $<TARGET_OBJECTS:treadle_objects>)
if(treadle_webgpu_sources)
  treadle_add_objects(treadle_webgpu_objects ${treadle_webgpu_sources})
  target_link_libraries(treadle_webgpu_objects PRIVATE treadle::webgpu)
  list(APPEND treadle_core $<TARGET_OBJECTS:treadle_webgpu_objects>)
endif()
treadle_add_libraries(treadle treadle ${treadle_core})
target_link_libraries(treadle PUBLIC treadle::webgpu m)
target_link_libraries(treadle_static PUBLIC treadle::webgpu m)

if(treadle_io_sources AND TARGET treadle::jansson AND TARGET treadle::zip)
  treadle_add_objects(treadle_io_objects ${treadle_io_sources})
  target_link_libraries(treadle_io_objects PRIVATE treadle::jansson treadle::zip Threads::Threads)
  treadle_add_libraries(treadle_io io $<TARGET_OBJECTS:treadle_io_objects>)
  target_link_libraries(treadle_io PUBLIC treadle PRIVATE treadle::jansson treadle::zip Threads::Threads)
  target_link_libraries(treadle_io_static PUBLIC treadle_static PRIVATE treadle::jansson treadle::zip Threads::Threads)
  # libtreadle exports none of its utilities, so the shared form compiles those that it uses.
  target_sources(treadle_io PRIVATE src/base/alloc.c src/base/arena.c src/base/error.c src/base/text.c)
  target_include_directories(treadle_io PRIVATE src)
else()
  message(STATUS "Treadle: leaving out libtreadle_io, which needs jansson and libzip")
endif()
