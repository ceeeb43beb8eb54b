#!/usr/bin/env bash
# Makes sure of the system packages that a set of make targets needs; the Makefile runs it.
#   scripts/setup.sh build|test|web|windows|all
# As root on Debian or Ubuntu it installs what is missing. Otherwise CMake fetches libraries with conda,
# if there is one, and this script a software Vulkan driver; what is still missing is named in one line.
# SETUP=conda keeps apt-get out of what conda can supply, and SETUP=none installs nothing.
set -euo pipefail
cd "$(dirname "$0")/.."
level=${1:-build}
deps=$PWD/.deps
route=${SETUP:-auto}

has() { command -v "$1" >/dev/null; }
header() { echo "#include <$1>" | "${CC:-cc}" -E -x c - >/dev/null 2>&1; }
any_file() { for path in "$@"; do [ -e "$path" ] && return; done; }
vulkan_loader() {
    [ "$(uname)" != Linux ] || [ -e "$deps/vulkan" ] || PATH=$PATH:/sbin ldconfig -p | grep libvulkan.so.1 >/dev/null
}
vulkan_driver() {
    [ "$(uname)" != Linux ] || [ -n "${VK_ICD_FILENAMES:-}${VK_DRIVER_FILES:-}" ] ||
        any_file "$deps/vulkan" {/etc,/usr/share,/usr/local/share}/vulkan/icd.d/{lvp,nvidia}_icd*.json
}

# level, who else can supply it (conda, or nobody), Debian's package, and the test for it
# A packages.txt in a folder of src, bindings, tools or tests adds rows.
requirements() {
    cat <<'TABLE'
build required build-essential         has "${CC:-cc}"
build required cmake                   has cmake
build conda    libpng-dev              header png.h
build conda    libcmocka-dev           header cmocka.h
build driver   libvulkan1              vulkan_loader
build driver   mesa-vulkan-drivers     vulkan_driver
all   required pkg-config              has pkg-config
test  required g++                     has c++
web   required clang                   has clang
all   required clang-format            has clang-format
all   required clang-tidy              has clang-tidy
web   required lld                     has wasm-ld || any_file /usr/bin/wasm-ld-*
web   required wasi-libc               any_file /usr/include/wasm32-wasi
all   required libclang-rt-dev         any_file /usr/lib/llvm-*/lib/clang/*/lib/linux/libclang_rt.fuzzer-*
web   required libclang-rt-dev-wasm32  any_file /usr/lib/llvm-*/lib/clang/*/lib/wasi
web   required xz-utils                has xz
web   required npm                     has npm
all   required abigail-tools           has abidiff
all   required chromium                has chromium || has chromium-browser
all   required firefox-esr             has firefox-esr || has firefox
all   required spirv-tools             has spirv-val
all   required glslang-tools           has glslangValidator
all   required libglfw3-dev            header GLFW/glfw3.h
all   required libxrandr-dev           header X11/extensions/Xrandr.h
all   required xvfb                    has xvfb-run
all   required xauth                   has xauth
TABLE
    grep -hsv '^#' {src,bindings,tools,tests}/*/packages.txt || true
}

# Prints the Debian packages, of these kinds, whose tests fail.
missing() {
    requirements | while read -r needed_at kind package test; do
        if [[ " $* " == *" $kind "* && ($needed_at == build || $needed_at == "$level" || $level == all) ]] && ! eval "$test"; then
            printf '%s ' "$package"
        fi
    done
}

install_with_apt() {
    [ -n "$*" ] && [ "$route" != none ] && [ "$(id -u)" = 0 ] && has apt-get || return 0
    echo "Installing $*"
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 -o Acquire::Retries=3)
    { "${apt[@]}" update || true; "${apt[@]}" install -y --no-install-recommends "$@"; } >"$deps/apt.log" 2>&1 ||
        tail "$deps/apt.log" >&2
}

# The Makefile points the Vulkan loader at $deps/vulkan, which holds nothing else that could shadow a
# library of the system.
install_driver_with_conda() {
    echo "Fetching lavapipe, a software Vulkan driver, from conda-forge"
    "$conda" create --yes --quiet --prefix "$deps/lavapipe" --override-channels -c conda-forge \
        mesa-lavapipe libvulkan-loader >/dev/null || return 0
    mkdir -p "$deps/vulkan"
    ln -sf "$deps/lavapipe/lib/libvulkan.so.1" "$deps/vulkan/"
    ln -sf "$deps"/lavapipe/share/vulkan/icd.d/lvp_icd.*.json "$deps/vulkan/lvp_icd.json"
}

mkdir -p "$deps"
conda=""
[ "$route" = none ] || conda=$(type -P micromamba mamba conda | head -n 1 || true)

# shellcheck disable=SC2046 # Each word is a package.
if [ "$route" = conda ]; then
    install_with_apt $(missing required)
else
    install_with_apt $(missing required conda driver)
fi
if [ -n "$conda" ] && [ -n "$(missing driver)" ]; then install_driver_with_conda; fi

if [ -n "$conda" ]; then wanted=$(missing required driver); else wanted=$(missing required conda driver); fi
# The tests take no library and no adapter to be optional.
if [ -n "$(missing required)" ] || [[ -n $wanted && $level =~ test|all && $route != none ]]; then
    echo "Treadle cannot go on without these packages: sudo apt-get install ${wanted% }" >&2
    exit 1
elif [ -n "$wanted" ]; then
    echo "Building what can be built; for the rest, install micromamba or run: sudo apt-get install ${wanted% }" >&2
fi
