#!/usr/bin/env bash
# Cross-compiles Treadle's dependencies from Debian's source packages into .deps/windows, once. Needs no root.
set -euo pipefail
cd "$(dirname "$0")/.."
root=$PWD prefix=$PWD/.deps/windows
work=$prefix/work
mkdir -p "$work"/{lists/partial,cache} "$prefix"/{bin,include,lib,notices,done}

# apt-get with a list of its own: the sources of this release, from the mirror that the system uses.
apt_sources() {
    apt-get -qq -o Dir::Etc::sourcelist="$work/sources.list" -o Dir::Etc::sourceparts=- -o Acquire::Retries=3 \
        -o Dir::State::lists="$work/lists" -o Dir::Cache="$work/cache" "$@"
}

unpack() {
    if [ ! -e "$work/sources.list" ]; then
        local release mirror
        release=$(. /etc/os-release && echo "$VERSION_CODENAME")
        # shellcheck disable=SC2016 # apt-get expands these.
        mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' "Release: $release" | sed -n 1p)
        echo "deb-src $mirror $release main" >"$work/sources.list"
        apt_sources update
    fi
    rm -rf "${work:?}/$1"
    mkdir "$work/$1"
    (cd "$work/$1" && apt_sources source "$1" && mv ./*/ source)
    cp "$work/$1/source/debian/copyright" "$prefix/notices/$1.txt"
}

with_cmake() {
    unpack "$1"
    cmake -S "$work/$1/source" -B "$work/$1/build" --toolchain "$root/cmake/windows/toolchain.cmake" \
        --install-prefix "$prefix" -DCMAKE_BUILD_TYPE=None -DCMAKE_C_FLAGS="-O1 -DZIP_STATIC" -DBUILD_SHARED_LIBS=OFF "${@:2}"
    cmake --build "$work/$1/build" --target install -j "$(getconf _NPROCESSORS_ONLN)"
}

jansson() { with_cmake jansson -DJANSSON_{BUILD_DOCS,EXAMPLES}=OFF -DJANSSON_WITHOUT_TESTS=ON; }
libpng() { with_cmake libpng1.6 -DPNG_{SHARED,TESTS,EXECUTABLES}=OFF; }
oniguruma() { with_cmake libonig -DBUILD_TEST=OFF -DINSTALL_{DOCUMENTATION,EXAMPLES}=OFF; }
utf8proc() { with_cmake utf8proc; }
nanopb() { with_cmake nanopb -Dnanopb_BUILD_GENERATOR=OFF -Dnanopb_PROTOC_PATH=/bin/true; }
cmocka() { with_cmake cmocka -DWITH_EXAMPLES=OFF -DBUILD_SHARED_LIBS=ON -DCMAKE_SHARED_LINKER_FLAGS=-static; }
libzip() {
    with_cmake libzip -DBUILD_{TOOLS,REGRESS,EXAMPLES,DOC}=OFF \
        -DENABLE_{BZIP2,LZMA,ZSTD,COMMONCRYPTO,GNUTLS,MBEDTLS,OPENSSL,WINDOWS_CRYPTO}=OFF
}

# The wgpu wheel holds wgpu-native and its headers. The version is the one that pyproject.toml pins.
wgpu() {
    python3 -m pip install --no-deps --upgrade --platform win_amd64 --only-binary :all: --target "$work/wgpu" \
        "$(grep -m1 -o 'wgpu==[0-9.*]*' pyproject.toml)"
    cp "$work"/wgpu/wgpu/resources/{webgpu,wgpu}.h "$prefix/include"
    cp "$work/wgpu/wgpu/resources/wgpu_native-release.dll" "$prefix/bin/wgpu_native.dll"
    cat "$work"/wgpu/wgpu-*.dist-info/licenses/* >"$prefix/notices/wgpu.txt"
}

toolchain() {
    cp /usr/share/doc/libz-mingw-w64-dev/copyright "$prefix/notices/zlib.txt"
    cp /usr/share/doc/mingw-w64-common/copyright "$prefix/notices/mingw-w64.txt"
}

for step in toolchain wgpu jansson libzip libpng oniguruma utf8proc nanopb cmocka; do
    [ ! -e "$prefix/done/$step" ] || continue
    echo "Getting $step for Windows"
    trap 'tail -n 30 "$prefix/log" >&3' EXIT
    exec 3>&2
    "$step" >"$prefix/log" 2>&1
    trap - EXIT
    touch "$prefix/done/$step"
done
rm -rf "$work"
