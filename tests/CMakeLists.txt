# Each tests/FOLDER/test_NAME.c is the executable test_FOLDER_NAME, which ctest runs as FOLDER/NAME:gpu
# (the adapter's full limits), FOLDER/NAME:baseline and FOLDER/NAME:cpu. Lines in the file change that:
#   // Runs on: gpu baseline     only these; `host` is for a test that needs no device, or picks its own
#   // Links: TARGET...          more libraries; the test is left out where one of them is
#   // Suite: slow               under `make test-all`, not `make test`
if(NOT TARGET treadle::cmocka)
  message(STATUS "Treadle: leaving out the C tests, which need cmocka")
  return()
endif()

set(environment_gpu TREADLE_BACKEND=set:webgpu TREADLE_LIMITS=unset:)
set(environment_baseline TREADLE_BACKEND=set:webgpu TREADLE_LIMITS=set:baseline)
set(environment_cpu TREADLE_BACKEND=set:cpu TREADLE_LIMITS=unset:)
set(environment_host TREADLE_BACKEND=unset: TREADLE_LIMITS=unset:)

add_custom_target(treadle_tests)
add_library(treadle_testing INTERFACE)
target_include_directories(treadle_testing INTERFACE ${PROJECT_SOURCE_DIR}/src ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(treadle_testing INTERFACE treadle_static treadle::cmocka)

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
set(support treadle_testing)
if(support_sources)
  add_library(treadle_test_support STATIC ${support_sources})
  target_link_libraries(treadle_test_support PUBLIC treadle_testing)
  set(support treadle_test_support)
endif()

function(add_test_file source)
  string(REGEX REPLACE "test_([^/]*)\\.c$" "\\1" name ${source})
  string(MAKE_C_IDENTIFIER test_${name} target)
  set(libraries ${support} Threads::Threads)
  if(source MATCHES "^io/")
    list(APPEND libraries treadle_io_static)
  endif()
  treadle_add_single_file(${target} ${source} ${libraries})
  if(NOT TARGET ${target})
    return()
  endif()
  if(TREADLE_SANITIZE)
    target_sources(${target} PRIVATE keep_driver_loaded.c)
  endif()
  add_dependencies(treadle_tests ${target})
  set_target_properties(${target} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})

  treadle_read_directive(configurations ${source} "Runs on" gpu baseline cpu)
  treadle_read_directive(suite ${source} Suite quick)
  foreach(configuration IN LISTS configurations)
    if(NOT DEFINED environment_${configuration})
      message(FATAL_ERROR "tests/${source}: \"Runs on\" takes gpu, baseline, cpu and host, not ${configuration}")
    endif()
    add_test(NAME ${name}:${configuration} COMMAND ${target})
    set_tests_properties(${name}:${configuration} PROPERTIES
      ENVIRONMENT_MODIFICATION "${environment_${configuration}}" LABELS "${configuration};${suite}" TIMEOUT 900)
  endforeach()
endfunction()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} test_*.c)
foreach(source IN LISTS test_sources)
  add_test_file(${source})
endforeach()
