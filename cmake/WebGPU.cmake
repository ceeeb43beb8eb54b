# Defines treadle::webgpu: wgpu-native, found or fetched.

macro(treadle_locate_webgpu)
  treadle_locate(WEBGPU "wgpu_native;wgpu_native-release" webgpu.h webgpu)
endmacro()

if(SKBUILD)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c "import importlib.util as u; print(u.find_spec('wgpu').origin)"
    OUTPUT_VARIABLE wgpu_module OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  cmake_path(REPLACE_FILENAME wgpu_module resources OUTPUT_VARIABLE TREADLE_WEBGPU_INCLUDE_DIR)
endif()
treadle_locate_webgpu()
if(NOT found)
  treadle_fetch_conda(wgpu-native=27 webgpu-headers=0.0.0.2024.11.12) # The revision that 27 implements.
  treadle_locate_webgpu()
endif()
if(NOT found)
  treadle_fetch_wheel()
  treadle_locate_webgpu()
endif()
if(NOT found)
  message(FATAL_ERROR "Treadle needs wgpu-native: install micromamba or Python's pip, either of which "
                      "can fetch it, or add its prefix to CMAKE_PREFIX_PATH")
endif()

if(SKBUILD)
  # The Python package loads wgpu-py's library first, wherever pip has put it, so none is linked.
  add_library(treadle::webgpu INTERFACE IMPORTED GLOBAL)
  target_link_options(treadle::webgpu INTERFACE $<$<PLATFORM_ID:Darwin>:LINKER:-undefined,dynamic_lookup>)
else()
  # wgpu-native has no soname, so linking it by path would put that path into every binary.
  add_library(treadle::webgpu SHARED IMPORTED GLOBAL)
  set_target_properties(treadle::webgpu PROPERTIES
    IMPORTED_LOCATION ${TREADLE_WEBGPU_LIBRARY} IMPORTED_NO_SONAME TRUE
    IMPORTED_IMPLIB ${TREADLE_WEBGPU_LIBRARY}) # MinGW links a DLL directly.
endif()

# Packages disagree on where the headers lie, and programs on how to include them, so both spellings work.
set(treadle_webgpu_spellings ${PROJECT_BINARY_DIR}/spellings)
foreach(header webgpu.h wgpu.h)
  file(CONFIGURE OUTPUT ${treadle_webgpu_spellings}/webgpu/${header} CONTENT "#include <${header}>\n")
endforeach()
target_include_directories(treadle::webgpu INTERFACE ${TREADLE_WEBGPU_INCLUDE_DIR} ${treadle_webgpu_spellings})
