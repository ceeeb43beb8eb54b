# The wgpu driver, which cargo builds. The crate has a build of its own (build.rs).
find_program(TREADLE_CARGO cargo)
file(REMOVE ${CMAKE_CURRENT_BINARY_DIR}/has_driver)
option(TREADLE_BUILD_DRIVER "Build the wgpu driver, if Rust's cargo is installed" ON)
if(NOT TREADLE_BUILD_DRIVER OR TREADLE_SANITIZE OR CMAKE_CROSSCOMPILING)
  return()
endif()

file(STRINGS ${PROJECT_SOURCE_DIR}/Cargo.toml least REGEX "^rust-version")
string(REGEX MATCH "[0-9.]+" least "${least}")
set(found "")
if(TREADLE_CARGO)
  execute_process(COMMAND ${TREADLE_CARGO} --version OUTPUT_VARIABLE found ERROR_QUIET)
  string(REGEX MATCH "[0-9]+\\.[0-9]+" found "${found}")
endif()
if(NOT found OR found VERSION_LESS least)
  message(STATUS "Treadle: leaving out the wgpu driver and its tensor cores, which need cargo ${least} or later")
  return()
endif()

file(TOUCH ${CMAKE_CURRENT_BINARY_DIR}/has_driver) # For the Makefile.

set(cargo_folder ${PROJECT_BINARY_DIR}/cargo)
if(DEFINED ENV{CARGO_TARGET_DIR})
  file(TO_CMAKE_PATH "$ENV{CARGO_TARGET_DIR}" cargo_folder)
  cmake_path(ABSOLUTE_PATH cargo_folder BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
endif()
if(WIN32)
  set(driver treadle_wgpu.dll)
else()
  set(driver libtreadle_wgpu${CMAKE_SHARED_LIBRARY_SUFFIX})
endif()

# A first build takes minutes, so only an install or a wheel waits for it unasked. The target always runs, since
# only cargo knows what is out of date.
if(SKBUILD)
  set(by_default ALL)
endif()
add_custom_target(treadle_driver ${by_default}
  COMMAND ${TREADLE_CARGO} build --release --locked --package treadle-driver --target-dir ${cargo_folder}
  COMMAND ${CMAKE_COMMAND} -E copy_if_different ${cargo_folder}/release/${driver} ${PROJECT_BINARY_DIR}/${driver}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  BYPRODUCTS ${PROJECT_BINARY_DIR}/${driver}
  COMMENT "Building the wgpu driver, which takes minutes the first time"
  USES_TERMINAL VERBATIM)
treadle_install_library(${PROJECT_BINARY_DIR}/${driver} treadle_driver)
if(TREADLE_INSTALL)
  install(CODE "set(cargo \"${TREADLE_CARGO}\")
                set(package treadle-driver)
                set(workspace \"${PROJECT_SOURCE_DIR}\")
                set(notices_dir \"\${CMAKE_INSTALL_PREFIX}/${treadle_notices_dir}\")
                if(EXISTS \"${PROJECT_BINARY_DIR}/${driver}\")
                  include(\"${PROJECT_SOURCE_DIR}/cmake/CrateNotices.cmake\")
                endif()")
endif()
