# The cross build for Windows, and its tests under Wine; docs/windows.md has the details.
CONFIGURE_WINDOWS = cmake -S . --toolchain cmake/windows/toolchain.cmake -DTREADLE_FETCH=none $(CMAKE_FLAGS)

.PHONY: windows setup-windows test-windows
setup-windows: setup
	@scripts/setup.sh windows
	@scripts/windows.sh

windows: setup-windows
	@$(CONFIGURE_WINDOWS) -B $(BUILD)/windows -DTREADLE_BUILD_TESTS=OFF
	@$(COMPILE) $(BUILD)/windows -j $(JOBS) --target treadle_installed
	cmake --install $(BUILD)/windows --prefix $(BUILD)/treadle-windows

WINE_ADDITION = .deps/wine/drive_c/windows/system32/bcryptprimitives.dll
$(WINE_ADDITION): tests/windows/bcryptprimitives.c
	scripts/wine.sh wineboot
	x86_64-w64-mingw32-gcc -shared -o $@ $<

# Without optimisation it builds in a third of the time.
test-extra: test-windows
test-windows: setup-all setup-windows all python $(WINE_ADDITION)
	@$(CONFIGURE_WINDOWS) -B $(BUILD)/wine -DCMAKE_BUILD_TYPE=None
	@$(COMPILE) $(BUILD)/wine -j $(JOBS) --target treadle_installed treadle_tests
	$(CTEST) --test-dir $(BUILD)/wine -L cpu -LE slow --no-tests=error
	TREADLE_ADAPTER=llvmpipe xvfb-run -a $(CTEST) --test-dir $(BUILD)/wine -R "^(io/files|interop/host):gpu" --no-tests=error
	$(PYTHON) -m pytest -q -o pythonpath=tests/python tests/windows
