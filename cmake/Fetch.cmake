# Gets what is not installed from a package manager, into TREADLE_DEPS_DIR.

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  set(default_deps_dir ${PROJECT_SOURCE_DIR}/.deps)
else()
  set(default_deps_dir ${PROJECT_BINARY_DIR}/deps)
endif()
set(TREADLE_DEPS_DIR ${default_deps_dir} CACHE PATH "Where fetched dependencies go")
set(TREADLE_FETCH auto CACHE STRING "Where missing dependencies come from: auto, conda, wheel or none")
if(NOT TREADLE_FETCH MATCHES "^(auto|conda|wheel|none)$")
  message(FATAL_ERROR "TREADLE_FETCH is auto, conda, wheel or none, not \"${TREADLE_FETCH}\"")
endif()

set(treadle_conda_prefix ${TREADLE_DEPS_DIR}/conda)
set(treadle_wheel_resources ${TREADLE_DEPS_DIR}/wheel/wgpu/resources)

# Runs a package manager, whose output matters only if it fails.
function(treadle_run_fetch what)
  message(STATUS "Treadle: fetching ${what}")
  execute_process(COMMAND ${ARGN} RESULT_VARIABLE failed OUTPUT_VARIABLE log ERROR_VARIABLE log)
  if(failed)
    message(WARNING "Treadle: could not fetch ${what}:\n${log}")
  endif()
endfunction()

function(treadle_fetch_conda)
  find_program(conda NAMES micromamba mamba conda NO_CACHE NO_CMAKE_SYSTEM_PATH)
  if(NOT conda OR NOT ARGN OR NOT TREADLE_FETCH MATCHES "auto|conda")
    return()
  endif()
  set(verb create)
  if(EXISTS ${treadle_conda_prefix}/conda-meta)
    set(verb install)
  endif()
  list(JOIN ARGN ", " names)
  treadle_run_fetch("${names} from conda-forge"
    ${conda} ${verb} --yes --quiet --prefix ${treadle_conda_prefix} --override-channels -c conda-forge ${ARGN})
endfunction()

# The wgpu wheel holds wgpu-native and its headers. The version is the one that pyproject.toml pins.
function(treadle_fetch_wheel)
  find_program(python NAMES python3 python NO_CACHE NO_CMAKE_SYSTEM_PATH)
  if(NOT python OR NOT TREADLE_FETCH MATCHES "auto|wheel")
    return()
  endif()
  file(READ ${PROJECT_SOURCE_DIR}/pyproject.toml project_file)
  string(REGEX MATCH "wgpu==[0-9.*]+" pin "${project_file}")
  treadle_run_fetch("${pin} from PyPI"
    ${python} -m pip install --quiet --no-deps --upgrade --only-binary :all: --ignore-requires-python
    --target ${TREADLE_DEPS_DIR}/wheel ${pin})
endfunction()
