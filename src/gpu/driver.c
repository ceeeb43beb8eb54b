// Choosing between the WebGPU that is linked in and the Rust driver, a shared library that is loaded on
// demand. With TD_CORE_ONLY, none is linked in.
#define _GNU_SOURCE // For dladdr.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "gpu/device.h"
#include "treadle/interop.h"

#define ENTRY_NAME "td_driver_open"
#define ADVICE "install Rust's cargo, then build or install Treadle again"

/// Refuses a `version` other than its own TD_DEVICE_VERSION.
typedef td_device *driver_entry(uint32_t version, const td_context_desc *desc, td_error *error);

#if defined(__wasm__)
static driver_entry *load(td_error *error) {
    return tdi_fail(error, TD_ERROR_UNSUPPORTED, "the wgpu driver is native only"), NULL;
}
#elif defined(_WIN32)
#include <windows.h>

static driver_entry *load(td_error *error) {
    enum { MOST_PATH = 4096 };
    static const wchar_t name[] = L"treadle_wgpu.dll";
    wchar_t path[MOST_PATH + sizeof name / sizeof *name] = L"";
    HMODULE self = NULL;
    GetModuleHandleExW(GET_MODULE_HANDLE_EX_FLAG_FROM_ADDRESS | GET_MODULE_HANDLE_EX_FLAG_UNCHANGED_REFCOUNT,
                       name, &self);
    GetModuleFileNameW(self, path, MOST_PATH);
    wchar_t *slash = wcsrchr(path, L'\\');
    memcpy(slash ? slash + 1 : path, name, sizeof name);
    HMODULE library = LoadLibraryW(path);
    FARPROC entry = library ? GetProcAddress(library, ENTRY_NAME) : NULL;
    if (!entry)
        tdi_fail(error, TD_ERROR_UNSUPPORTED, "the wgpu driver, treadle_wgpu.dll, is not installed; " ADVICE);
    return (driver_entry *)(void (*)(void))entry;
}
#else
#include <dlfcn.h>

// It lies beside this library, or on the search path of a program that links Treadle statically. It is never
// unloaded, since its threads may outlive a context.
static driver_entry *load(td_error *error) {
#ifdef __APPLE__
    static const char name[] = "libtreadle_wgpu.dylib";
#else
    static const char name[] = "libtreadle_wgpu.so";
#endif
    Dl_info self;
    void *library = NULL;
    const char *slash = dladdr(name, &self) && self.dli_fname ? strrchr(self.dli_fname, '/') : NULL;
    if (slash) {
        char path[4096];
        snprintf(path, sizeof path, "%.*s/%s", (int)(slash - self.dli_fname), self.dli_fname, name);
        library = dlopen(path, RTLD_NOW);
    }
    if (!library) library = dlopen(name, RTLD_NOW);
    void *entry = library ? dlsym(library, ENTRY_NAME) : NULL;
    if (!entry)
        tdi_fail(error, TD_ERROR_UNSUPPORTED, "the wgpu driver is not installed (%.120s); " ADVICE,
                 dlerror());
    return (driver_entry *)entry;
}
#endif

#ifdef TD_CORE_ONLY
enum { HAS_WGPU_NATIVE = false };

td_device *tdi_device_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error) {
    (void)allocator;
    bool is_asked_for = desc->driver == TD_DRIVER_WGPU_NATIVE;
    tdi_fail(error, is_asked_for ? TD_ERROR_UNSUPPORTED : TD_ERROR_NO_ADAPTER,
             "%s: this build of Treadle links no wgpu-native",
             is_asked_for ? "context_create" : "no WebGPU adapter");
    return NULL;
}

size_t td_wanted_features(struct WGPUAdapterImpl *adapter, uint32_t *features, size_t capacity) {
    (void)adapter, (void)features, (void)capacity;
    return 0;
}
#else
enum { HAS_WGPU_NATIVE = true };
#endif

static td_status choose(td_context_desc *desc, td_error *error) {
    if (desc->instance || desc->adapter || desc->device) {
        if (desc->driver == TD_DRIVER_WGPU)
            return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                            "context_create: the wgpu driver cannot adopt webgpu.h's handles");
        desc->driver = TD_DRIVER_WGPU_NATIVE;
    }
    const char *name = getenv("TREADLE_DRIVER");
    if (name && *name && (desc->driver == TD_DRIVER_DEFAULT || desc->driver == TD_DRIVER_BEST)) {
        if (strcmp(name, "wgpu") != 0 && strcmp(name, "wgpu-native") != 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT,
                            "context_create: TREADLE_DRIVER is \"%.80s\"; it takes wgpu or wgpu-native",
                            name);
        desc->driver = strcmp(name, "wgpu") == 0 ? TD_DRIVER_WGPU : TD_DRIVER_WGPU_NATIVE;
    }
    if (desc->driver == TD_DRIVER_DEFAULT && !HAS_WGPU_NATIVE) desc->driver = TD_DRIVER_BEST;
    return TD_OK;
}

td_device *tdi_driver_open(const td_context_desc *given, const td_allocator *allocator, td_error *error) {
    td_context_desc desc = *given;
    desc.struct_size = sizeof desc;
    if (choose(&desc, error) != TD_OK) return NULL;
    if (desc.driver != TD_DRIVER_WGPU && desc.driver != TD_DRIVER_BEST)
        return tdi_device_open(&desc, allocator, error);

    td_error absence;
    driver_entry *open = load(&absence);
    td_device *device = open ? open(TD_DEVICE_VERSION, &desc, &absence) : NULL;
    if (device) return device;
    // A driver that is there, and finds no adapter, has looked where wgpu-native would.
    if (absence.status != TD_ERROR_UNSUPPORTED) return tdi_pass(error, &absence), NULL;
    if (desc.driver == TD_DRIVER_WGPU)
        return tdi_fail(error, absence.status, "context_create: %s", absence.message), NULL;
    device = tdi_device_open(&desc, allocator, error);
    if (device)
        snprintf(device->info.missing_driver, sizeof device->info.missing_driver, "%.255s", absence.message);
    return device;
}
