# treadle.wasm, and a module for each further entry of the package. scripts/build.ts runs this.
cmake_minimum_required(VERSION 3.22)

set(CMAKE_SYSTEM_NAME Generic)
set(CMAKE_C_COMPILER clang CACHE STRING "A clang that has wasi-libc")
set(CMAKE_C_COMPILER_TARGET wasm32-wasi)
set(CMAKE_TRY_COMPILE_TARGET_TYPE STATIC_LIBRARY)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
project(treadle_wasm LANGUAGES C)

cmake_path(SET root NORMALIZE "${PROJECT_SOURCE_DIR}/../../..")
cmake_path(SET generated NORMALIZE "${PROJECT_SOURCE_DIR}/../generated")
include(${root}/cmake/Sources.cmake)
treadle_core_files(sources *.c CONFIGURE_DEPENDS)
list(FILTER sources EXCLUDE REGEX "/src/gpu/webgpu/[^/]*$")

set(CMAKE_C_STANDARD 11)
add_compile_options(-Oz -Wall -Wextra -Werror -ffp-contract=off -mbulk-memory -msign-ext -mnontrapping-fptoint)
include_directories(${root}/include ${root}/src)
add_library(core OBJECT ${sources} bridge.c math.c ${generated}/wgsl_files.c)

# With the stack first, an overflow traps instead of overwriting data.
function(treadle_add_module name)
  add_executable(${name} ${ARGN} $<TARGET_OBJECTS:core>)
  set_target_properties(${name} PROPERTIES SUFFIX .wasm LINK_DEPENDS ${generated}/exports.txt)
  target_link_options(${name} PRIVATE -mexec-model=reactor
                      LINKER:--strip-debug,--stack-first,-z,stack-size=1048576 @${generated}/exports.txt)
endfunction()

# The module of the entry treadle/NAME, which exports what src/NAME calls too.
function(treadle_add_extension name)
  treadle_add_module(${name} ${ARGN})
  target_link_options(${name} PRIVATE @${generated}/${name}-exports.txt)
  set_property(TARGET ${name} APPEND PROPERTY LINK_DEPENDS ${generated}/${name}-exports.txt)
endfunction()

treadle_add_module(treadle)

include(${root}/src/onnx/Nanopb.cmake)
treadle_fetch_nanopb(${root}/.deps)
file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS ${root}/src/onnx/*.c)
treadle_add_extension(onnx onnx.c ${onnx_sources} ${nanopb_sources})
target_include_directories(onnx PRIVATE ${nanopb_folder})

file(GLOB_RECURSE llm_sources CONFIGURE_DEPENDS ${root}/src/llm/*.c)
list(FILTER llm_sources EXCLUDE REGEX "/src/llm/(bench|native)/[^/]*$")
treadle_add_extension(llm llm.c ${llm_sources})
