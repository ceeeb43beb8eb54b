# libtreadle, and the functions with which a folder of src/ or bindings/ adds a library beside it.
include(${CMAKE_CURRENT_LIST_DIR}/Sources.cmake)

function(treadle_add_objects name)
  add_library(${name} OBJECT ${ARGN})
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(${name} PRIVATE TD_BUILD_SHARED)
endfunction()

# Defines NAME and NAME_static, also known as treadle::ALIAS and treadle::ALIAS_static, and has them installed.
function(treadle_add_libraries name alias)
  add_library(${name} SHARED ${ARGN})
  add_library(${name}_static STATIC ${ARGN})
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${alias} LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  if(NOT SKBUILD) # A wheel cannot hold links.
    set_target_properties(${name} PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR})
  endif()
  set_target_properties(${name}_static PROPERTIES
    EXPORT_NAME ${alias}_static OUTPUT_NAME ${name} ARCHIVE_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  foreach(suffix "" _static)
    add_library(treadle::${alias}${suffix} ALIAS ${name}${suffix})
    target_include_directories(${name}${suffix} PUBLIC
      $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  endforeach()
  set_property(GLOBAL APPEND PROPERTY treadle_libraries ${name})
endfunction()

# treadle_library(NAME SOURCES file... [USES library...] [NEEDS target...])
# Defines treadle_NAME and treadle_NAME_static, both made of treadle_NAME_objects. USES names Treadle's other
# libraries, such as `io`, and NEEDS other dependencies. If one is missing, it says so and defines nothing.
function(treadle_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SOURCES;USES;NEEDS")
  list(TRANSFORM arg_USES PREPEND treadle_)
  foreach(target IN LISTS arg_USES arg_NEEDS)
    if(NOT TARGET ${target})
      message(STATUS "Treadle: leaving out libtreadle_${name}, which needs ${target}")
      return()
    endif()
  endforeach()
  set(library treadle_${name})
  treadle_add_objects(${library}_objects ${arg_SOURCES})
  target_link_libraries(${library}_objects PRIVATE ${arg_NEEDS})
  treadle_add_libraries(${library} ${name} $<TARGET_OBJECTS:${library}_objects>)
  list(TRANSFORM arg_USES APPEND _static OUTPUT_VARIABLE static_uses)
  target_link_libraries(${library} PUBLIC ${arg_USES} treadle PRIVATE treadle_utilities ${arg_NEEDS})
  target_link_libraries(${library}_static PUBLIC ${static_uses} treadle_static PRIVATE ${arg_NEEDS})
  set_property(GLOBAL APPEND PROPERTY treadle_static_needs ${arg_NEEDS})
endfunction()

# Has a library that something other than CMake builds, by way of `target`, installed beside libtreadle.
function(treadle_install_library file target)
  set_property(GLOBAL APPEND PROPERTY treadle_foreign_libraries ${file})
  set_property(GLOBAL APPEND PROPERTY treadle_foreign_targets ${target})
endfunction()

treadle_core_files(treadle_sources *.c CONFIGURE_DEPENDS)
treadle_core_files(treadle_wgsl_files *.wgsl CONFIGURE_DEPENDS)
file(GLOB_RECURSE treadle_webgpu_sources CONFIGURE_DEPENDS src/gpu/webgpu/*.c)
list(FILTER treadle_sources EXCLUDE REGEX "/src/gpu/web(gpu)?/[^/]*$")

# A file's removal changes no time stamp, so the list itself is a dependency too.
file(CONFIGURE OUTPUT wgsl_files.txt CONTENT "${treadle_wgsl_files}")
add_custom_command(
  OUTPUT wgsl_files.c
  COMMAND ${CMAKE_COMMAND} -DOUTPUT=wgsl_files.c -P ${CMAKE_CURRENT_LIST_DIR}/EmbedWgsl.cmake
  DEPENDS ${treadle_wgsl_files} ${PROJECT_BINARY_DIR}/wgsl_files.txt ${CMAKE_CURRENT_LIST_DIR}/EmbedWgsl.cmake
  COMMENT "Embedding WGSL")

treadle_add_objects(treadle_objects ${treadle_sources} ${PROJECT_BINARY_DIR}/wgsl_files.c)
# Lowering and the rules of transforms run once for each plan or trace, so their size matters more than their speed.
# That is not so for a file with a kernel's CPU twin.
set(treadle_cold_sources ${treadle_sources})
list(FILTER treadle_cold_sources INCLUDE REGEX "/src/(kernels|lower|transform/rules)/")
foreach(source IN LISTS treadle_cold_sources)
  file(STRINGS ${source} has_twin REGEX "tdi_cpu_call")
  if(NOT has_twin AND NOT source MATCHES "_host\\.c$")
    set_source_files_properties(${source} PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-Os>)
  endif()
endforeach()
set(treadle_core $<TARGET_OBJECTS:treadle_objects>)
set(treadle_core_needs m ${CMAKE_DL_LIBS})
if(TREADLE_WEBGPU)
  treadle_add_objects(treadle_webgpu_objects ${treadle_webgpu_sources})
  target_link_libraries(treadle_webgpu_objects PRIVATE treadle::webgpu)
  list(APPEND treadle_core $<TARGET_OBJECTS:treadle_webgpu_objects>)
  list(PREPEND treadle_core_needs treadle::webgpu)
else()
  target_compile_definitions(treadle_objects PRIVATE TD_CORE_ONLY)
endif()
treadle_add_libraries(treadle treadle ${treadle_core})
target_link_libraries(treadle PUBLIC ${treadle_core_needs})
target_link_libraries(treadle_static PUBLIC ${treadle_core_needs})

# libtreadle exports none of src/base, so each other shared library links its own copy of what it uses.
file(GLOB treadle_utility_sources CONFIGURE_DEPENDS src/base/*.c)
add_library(treadle_utilities STATIC ${treadle_utility_sources})
target_include_directories(treadle_utilities PRIVATE include src)

# Files come first, since the other libraries use them.
file(GLOB treadle_library_lists CONFIGURE_DEPENDS src/*/CMakeLists.txt)
file(GLOB treadle_binding_lists CONFIGURE_DEPENDS bindings/*/CMakeLists.txt)
list(PREPEND treadle_library_lists ${PROJECT_SOURCE_DIR}/src/io/CMakeLists.txt)
list(REMOVE_DUPLICATES treadle_library_lists)
foreach(list_file IN LISTS treadle_library_lists treadle_binding_lists)
  cmake_path(GET list_file PARENT_PATH folder)
  add_subdirectory(${folder})
endforeach()
