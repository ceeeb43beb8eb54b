#!/bin/sh
# The Makefile's shell: sh, with the Vulkan driver that setup.sh has fetched, if it had to fetch one.
vulkan=$PWD/.deps/vulkan
if [ -e "$vulkan" ]; then
    export VK_ADD_DRIVER_FILES="$vulkan/lvp_icd.json" LD_LIBRARY_PATH="$vulkan${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
# Mesa complains on standard error where this is not set, as in a container.
export XDG_RUNTIME_DIR="${XDG_RUNTIME_DIR:-$PWD/.deps}"
exec /bin/sh "$@"
