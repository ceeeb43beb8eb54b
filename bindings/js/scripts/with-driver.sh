#!/usr/bin/env bash
# Runs a command where Dawn has an adapter. Dawn refuses Debian 12's lavapipe (Mesa 22), so a machine with
# nothing better gets conda-forge's.
set -euo pipefail
cd "$(dirname "$0")/.."
prefix=$(cd ../.. && pwd)/.deps/lavapipe

if ! node --input-type=module -e 'import { create } from "webgpu";
    const gpu = create([]);
    process.exit((await gpu.requestAdapter()) ? 0 : 1);' 2>/dev/null; then
    if [ ! -d "$prefix/share/vulkan/icd.d" ]; then
        conda=$(type -P micromamba mamba conda | head -n 1) || true
        [ -n "$conda" ] || { echo "Dawn has no adapter: install a newer Vulkan driver, or micromamba" >&2; exit 1; }
        echo "Fetching a lavapipe that Dawn accepts from conda-forge"
        "$conda" create --yes --quiet --prefix "$prefix" --override-channels -c conda-forge \
            mesa-lavapipe libvulkan-loader >/dev/null
    fi
    VK_DRIVER_FILES=$(echo "$prefix"/share/vulkan/icd.d/lvp_icd.*.json)
    export VK_DRIVER_FILES VK_ICD_FILENAMES=$VK_DRIVER_FILES
fi
exec "$@"
