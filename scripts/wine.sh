#!/bin/sh
# Runs a Windows program under Wine, in a prefix of its own.
deps=$(cd "$(dirname "$0")/.." && pwd)/.deps
export WINEPREFIX="$deps/wine" WINEDEBUG="${WINEDEBUG:--all}" LC_ALL=C.UTF-8
export WINEPATH="${WINEPATH-$deps/windows/bin;$(dirname "$1")/../bin}"
# Without these two, Wine offers to download .NET and a browser.
export WINEDLLOVERRIDES="mscoree,mshtml="
PATH=$PATH:/usr/lib/wine exec wine64 "$@"
