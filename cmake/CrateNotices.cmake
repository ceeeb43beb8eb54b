# Copies the licence texts of the crates that are linked into a Rust library. Run at install time, with
# `cargo`, `package`, `workspace` and `notices_dir` set.
function(ask_cargo variable)
  execute_process(COMMAND ${cargo} ${ARGN} --locked WORKING_DIRECTORY ${workspace}
                  OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  set(${variable} "${answer}" PARENT_SCOPE)
endfunction()

ask_cargo(tree tree --package ${package} --edges normal,no-proc-macro --prefix none --no-dedupe --format "{p}: {l}")
string(REGEX MATCHALL "[^\n (]+ v[^\n :]+: [^\n]+" crates "${tree}") # Those of this project show a path, and do not match.
list(REMOVE_DUPLICATES crates)
list(SORT crates)

execute_process(COMMAND ${cargo} -vV OUTPUT_VARIABLE about)
string(REGEX REPLACE ".*host: ([^\n]+).*" "\\1" host "${about}")
ask_cargo(metadata metadata --format-version 1 --filter-platform ${host})
string(REGEX MATCHALL "\"manifest_path\":\"[^\"]+" manifests "${metadata}")

set(notices "The Rust crates in ${package}, and their licences.\n")
foreach(crate IN LISTS crates)
  string(REGEX REPLACE "(.+) v([^:]+):.*" "\\1-\\2" name "${crate}")
  string(APPEND notices "\n==== ${crate}\n")
  foreach(manifest IN LISTS manifests)
    string(REGEX REPLACE "^\"manifest_path\":\"(.*)[/\\]Cargo.toml$" "\\1" folder "${manifest}")
    cmake_path(GET folder FILENAME folder_name)
    if(folder_name STREQUAL name)
      file(GLOB texts LIST_DIRECTORIES false "${folder}/[Ll][Ii][Cc][Ee][Nn]*" "${folder}/COPY*" "${folder}/NOTICE*")
      foreach(path IN LISTS texts)
        file(READ "${path}" text)
        string(APPEND notices "\n${text}")
      endforeach()
    endif()
  endforeach()
endforeach()
file(WRITE "$ENV{DESTDIR}${notices_dir}/${package}.txt" "${notices}")
