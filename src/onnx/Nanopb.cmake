# nanopb's sources, for WebAssembly and for machines without the library. Only Debian's kind of package manager
# has them; its lists go to a folder of our own, so this needs no root.

# Sets `nanopb_folder` and `nanopb_sources`, or leaves them unset.
function(treadle_fetch_nanopb deps_dir)
  set(home ${deps_dir}/nanopb)
  file(GLOB decoder ${home}/*/pb_decode.c)
  find_program(apt apt-get NO_CACHE)
  if(NOT decoder AND apt AND NOT TREADLE_FETCH STREQUAL "none")
    message(STATUS "Treadle: fetching nanopb's source package")
    file(MAKE_DIRECTORY ${home}/apt/lists/partial)
    execute_process(COMMAND ${apt} indextargets --no-release-info --format "deb-src $(REPO_URI) $(RELEASE) $(COMPONENT)"
                            "Created-By: Packages" OUTPUT_FILE ${home}/apt/sources.list)
    set(options -qq -o Dir::Etc::SourceList=${home}/apt/sources.list -o Dir::Etc::SourceParts=-
                -o Dir::State::Lists=${home}/apt/lists -o Dir::Cache=${home}/apt)
    # One repository without sources fails the update and does no harm to the others.
    execute_process(COMMAND ${apt} ${options} update OUTPUT_QUIET ERROR_QUIET)
    execute_process(COMMAND ${apt} ${options} source --download-only nanopb WORKING_DIRECTORY ${home}/apt
                    OUTPUT_VARIABLE log ERROR_VARIABLE log)
    file(GLOB archive ${home}/apt/nanopb_*.orig.tar.?z)
    if(archive)
      file(ARCHIVE_EXTRACT INPUT ${archive} DESTINATION ${home} PATTERNS "*/pb*.[ch]" "*/LICENSE.txt")
    else()
      message(WARNING "Treadle: could not fetch nanopb:\n${log}")
    endif()
    file(REMOVE_RECURSE ${home}/apt)
    file(GLOB decoder ${home}/*/pb_decode.c)
  endif()
  if(decoder)
    cmake_path(GET decoder PARENT_PATH folder)
    set(nanopb_folder ${folder} PARENT_SCOPE)
    set(nanopb_sources ${folder}/pb_decode.c ${folder}/pb_common.c PARENT_SCOPE)
  endif()
endfunction()
