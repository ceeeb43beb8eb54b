#!/bin/sh
# The Makefile's shell: sh, with the Vulkan driver that setup.sh has fetched, if it had to fetch one.
vulkan=$PWD/.deps/vulkan
if [ -e "$vulkan" ]; then
    export VK_ADD_DRIVER_FILES="$vulkan/lvp_icd.json" LD_LIBRARY_PATH="$vulkan${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
fi
exec /bin/sh "$@"
