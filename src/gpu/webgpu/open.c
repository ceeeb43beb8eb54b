// Finding an adapter and making a device, or adopting the application's.
#include <ctype.h>
#include <stdio.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#endif

#include "gpu/webgpu/native.h"
#include "treadle/interop.h"

#if defined(__APPLE__) || defined(_WIN32)
#define ADVICE "update the graphics driver"
#else
#define ADVICE                                                                                               \
    "install your GPU's Vulkan driver, or a software one (Debian: mesa-vulkan-drivers; conda-forge: "        \
    "mesa-lavapipe)"
#endif

static const struct {
    td_feature feature;
    uint32_t names[2];
} feature_table[] = {
    {TD_FEATURE_F16, {WGPUFeatureName_ShaderF16}},
    {TD_FEATURE_F64, {WGPUNativeFeature_ShaderF64, WGPUNativeFeature_ShaderInt64}},
    {TD_FEATURE_SUBGROUPS, {WGPUNativeFeature_Subgroup}},
    {TD_FEATURE_TIMESTAMPS, {WGPUFeatureName_TimestampQuery}},
};

size_t td_wanted_features(WGPUAdapter adapter, uint32_t *names, size_t capacity) {
    size_t count = 0;
    for (size_t i = 0; i < TDI_COUNT(feature_table); i++)
        for (size_t j = 0; j < 2; j++) {
            uint32_t name = feature_table[i].names[j];
            if (!name || (adapter && !wgpuAdapterHasFeature(adapter, (WGPUFeatureName)name))) continue;
            if (names && count < capacity) names[count] = name;
            count++;
        }
    return count;
}

static uint32_t features_of(WGPUDevice device) {
    uint32_t features = 0;
    for (size_t i = 0; i < TDI_COUNT(feature_table); i++) {
        const uint32_t *names = feature_table[i].names;
        if (wgpuDeviceHasFeature(device, (WGPUFeatureName)names[0]) &&
            (!names[1] || wgpuDeviceHasFeature(device, (WGPUFeatureName)names[1])))
            features |= feature_table[i].feature;
    }
    return features;
}

// Fills the adapter's part of `info`, and returns its type.
static WGPUAdapterType describe_adapter(WGPUAdapter adapter, td_device_info *info) {
    WGPUAdapterInfo found = {0};
    if (wgpuAdapterGetInfo(adapter, &found) != WGPUStatus_Success) return WGPUAdapterType_Unknown;
    snprintf(info->name, sizeof info->name, "%.*s", tdi_string_length(found.device), found.device.data);
    snprintf(info->driver, sizeof info->driver, "%.*s %.*s", tdi_string_length(found.vendor),
             found.vendor.data, tdi_string_length(found.description), found.description.data);
    info->graphics_api = found.backendType == WGPUBackendType_Vulkan  ? TD_GRAPHICS_API_VULKAN
                         : found.backendType == WGPUBackendType_Metal ? TD_GRAPHICS_API_METAL
                         : found.backendType == WGPUBackendType_D3D12 ? TD_GRAPHICS_API_D3D12
                                                                      : TD_GRAPHICS_API_DEFAULT;
    info->vendor_id = found.vendorID;
    info->is_software = found.adapterType == WGPUAdapterType_CPU;
    WGPUAdapterType type = found.adapterType;
    wgpuAdapterInfoFreeMembers(found);
    return type;
}

static bool contains_any_case(const char *text, const char *part) {
    for (;; text++) {
        size_t i = 0;
        while (part[i] && tolower((unsigned char)text[i]) == tolower((unsigned char)part[i])) i++;
        if (!part[i]) return true;
        if (!*text) return false;
    }
}

static int merit(WGPUAdapterType type, td_power power) {
    WGPUAdapterType best =
        power == TD_POWER_LOW ? WGPUAdapterType_IntegratedGPU : WGPUAdapterType_DiscreteGPU;
    return type == best ? 4 : type == WGPUAdapterType_CPU ? 1 : type == WGPUAdapterType_Unknown ? 2 : 3;
}

static td_status choose_adapter(tdi_native *native, const td_context_desc *desc, td_error *error) {
    // OpenGL is left out: its integer arithmetic is wrong.
    WGPUInstanceEnumerateAdapterOptions options = {.backends = WGPUInstanceBackend_Primary};
    size_t count = wgpuInstanceEnumerateAdapters(native->instance, &options, NULL);
    if (!count) return tdi_fail(error, TD_ERROR_NO_ADAPTER, "no WebGPU adapter: " ADVICE);
    // The second call takes no capacity, and a GPU may be plugged in between the two.
    WGPUAdapter *adapters = tdi_alloc(native->base.allocator, (count + 16) * sizeof(WGPUAdapter));
    if (!adapters) return tdi_fail_memory(error, "context_create");
    count = wgpuInstanceEnumerateAdapters(native->instance, &options, adapters);

    char names[320] = "";
    int best = 0;
    for (size_t i = 0; i < count; i++) {
        td_device_info info = {0};
        int score = merit(describe_adapter(adapters[i], &info), desc->power);
        size_t used = strlen(names);
        snprintf(names + used, sizeof names - used, "%s\"%s\"", i ? ", " : "", info.name);
        if (score <= best || (desc->graphics_api && desc->graphics_api != info.graphics_api) ||
            (desc->adapter_name && !contains_any_case(info.name, desc->adapter_name)))
            continue;
        best = score;
        native->adapter = adapters[i];
    }
    for (size_t i = 0; i < count; i++)
        if (adapters[i] != native->adapter) wgpuAdapterRelease(adapters[i]);
    tdi_free(native->base.allocator, adapters);
    if (native->adapter) return TD_OK;
    if (desc->adapter_name)
        return tdi_fail(error, TD_ERROR_NO_ADAPTER, "no WebGPU adapter%s has \"%.80s\" in its name; found %s",
                        desc->graphics_api ? " on that graphics API" : "", desc->adapter_name, names);
    return tdi_fail(error, TD_ERROR_NO_ADAPTER, "no WebGPU adapter is on that graphics API; found %s", names);
}

static void on_loss(const WGPUDevice *device, WGPUDeviceLostReason reason, WGPUStringView message, void *user,
                    void *unused) {
    (void)device, (void)reason, (void)unused;
    td_error loss;
    const char *cause = message.data ? message.data : "";
    int length = tdi_string_length(message);
    // The cause is the last line of the report.
    while (length > 0 && cause[length - 1] == '\n') length--;
    int start = length;
    while (start > 0 && cause[start - 1] != '\n') start--;
    while (start < length && cause[start] == ' ') start++;
    tdi_fail(&loss, TD_ERROR_DEVICE_LOST, "the device was lost: %.*s", length - start, cause + start);
    tdi_device_fail(user, &loss);
}

static void on_device(WGPURequestDeviceStatus status, WGPUDevice device, WGPUStringView message, void *user,
                      void *error) {
    tdi_native *native = user;
    if (status == WGPURequestDeviceStatus_Success)
        native->device = device;
    else
        tdi_fail(error, TD_ERROR_NO_ADAPTER, "the WebGPU adapter %s gave no device: %.*s",
                 native->base.info.name, tdi_string_length(message), message.data);
}

static td_status make_device(tdi_native *native, const td_context_desc *desc, td_error *error) {
    uint32_t names[2 * TDI_COUNT(feature_table)];
    WGPUFeatureName features[TDI_COUNT(names)];
    WGPULimits limits = {0};
    WGPUDeviceDescriptor wanted = {
        .label = tdi_label("treadle"),
        .requiredFeatures = features,
        .deviceLostCallbackInfo = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                   .callback = on_loss,
                                   .userdata1 = &native->base},
        .uncapturedErrorCallbackInfo = {.callback = tdi_native_on_uncaptured, .userdata1 = native},
    };
    if (!(desc->flags & TD_CONTEXT_BASELINE)) {
        wanted.requiredFeatureCount = td_wanted_features(native->adapter, names, TDI_COUNT(names));
        for (size_t i = 0; i < wanted.requiredFeatureCount; i++) features[i] = (WGPUFeatureName)names[i];
        if (wgpuAdapterGetLimits(native->adapter, &limits) == WGPUStatus_Success)
            wanted.requiredLimits = &limits;
    }
    // wgpu-native answers before it returns.
    WGPURequestDeviceCallbackInfo answer = {.mode = WGPUCallbackMode_AllowSpontaneous,
                                            .callback = on_device,
                                            .userdata1 = native,
                                            .userdata2 = error};
    wgpuAdapterRequestDevice(native->adapter, &wanted, answer);
    return native->device ? TD_OK : TD_ERROR_NO_ADAPTER;
}

static td_status read_limits(tdi_native *native, td_error *error) {
    WGPULimits found = {0};
    if (wgpuDeviceGetLimits(native->device, &found) != WGPUStatus_Success)
        return tdi_fail(error, TD_ERROR_DEVICE, "context_create: the device does not tell its limits");
    uint32_t invocations = found.maxComputeInvocationsPerWorkgroup, width = found.maxComputeWorkgroupSizeX;
    td_limits *limits = &native->base.info.limits;
    *limits = (td_limits){.buffer_bytes = found.maxBufferSize,
                          .binding_bytes = found.maxStorageBufferBindingSize,
                          .storage_buffers = found.maxStorageBuffersPerShaderStage,
                          .workgroup_bytes = found.maxComputeWorkgroupStorageSize,
                          .workgroup_invocations = invocations < width ? invocations : width,
                          .workgroups_per_axis = found.maxComputeWorkgroupsPerDimension,
                          .storage_alignment = found.minStorageBufferOffsetAlignment,
                          .uniform_alignment = found.minUniformBufferOffsetAlignment};
    if (limits->storage_buffers >= 8 && limits->workgroup_invocations >= 256 &&
        limits->workgroup_bytes >= 16384)
        return TD_OK;
    return tdi_fail(
        error, native->base.adopted ? TD_ERROR_LIMIT : TD_ERROR_NO_ADAPTER,
        "%s is below WebGPU's default limits: a kernel may have %u storage buffers, %u invocations "
        "and %u bytes of workgroup memory",
        native->base.info.name, limits->storage_buffers, limits->workgroup_invocations,
        limits->workgroup_bytes);
}

// D3D12 otherwise compiles with FXC, which is slow and has neither f16 nor subgroups. wgpu finds no adapter
// if it is told of a DXC that does not load.
static WGPUInstance create_instance(void) {
    WGPUInstanceExtras extras = {.chain.sType = (WGPUSType)WGPUSType_InstanceExtras,
                                 .backends = WGPUInstanceBackend_Primary,
                                 .flags = WGPUInstanceFlag_Default};
#ifdef _WIN32
    static const char dxc[] = "dxcompiler.dll";
    HMODULE library = LoadLibraryA(dxc);
    if (library) {
        extras.dx12ShaderCompiler = WGPUDx12Compiler_Dxc;
        extras.dxcPath = tdi_label(dxc);
        extras.dxcMaxShaderModel = WGPUDxcMaxShaderModel_V6_5;
        FreeLibrary(library);
    }
#endif
    return wgpuCreateInstance(&(WGPUInstanceDescriptor){.nextInChain = &extras.chain});
}

static td_status start(tdi_native *native, const td_context_desc *desc, td_error *error) {
    td_device *base = &native->base;
    if ((native->instance = desc->instance)) wgpuInstanceAddRef(native->instance);
    if ((native->adapter = desc->adapter)) wgpuAdapterAddRef(native->adapter);
    if ((native->device = desc->device)) wgpuDeviceAddRef(native->device);
    if ((native->queue = desc->queue)) wgpuQueueAddRef(native->queue);
    if (!native->device && !native->adapter) {
        if (!native->instance) native->instance = create_instance();
        if (!native->instance) return tdi_fail(error, TD_ERROR_NO_ADAPTER, "no WebGPU instance: " ADVICE);
        TDI_TRY(choose_adapter(native, desc, error));
    }
    if (native->adapter) {
        describe_adapter(native->adapter, &base->info);
        if (!base->info.graphics_api)
            return tdi_fail(
                error, TD_ERROR_UNSUPPORTED,
                "context_create: %s is not on Vulkan, Metal or D3D12; OpenGL's integer arithmetic "
                "is wrong",
                base->info.name);
    }
    if (!native->device) TDI_TRY(make_device(native, desc, error));
    if (!native->queue) native->queue = wgpuDeviceGetQueue(native->device);
    base->instance = native->instance, base->adapter = native->adapter;
    base->device = native->device, base->queue = native->queue;
    base->info.features = features_of(native->device);
    base->nanoseconds_per_tick = wgpuQueueGetTimestampPeriod(native->queue);
    return read_limits(native, error);
}

// The layouts and numbers of webgpu.h change between major versions, and the library has no soname that would
// stop the wrong one from loading. One that was built by hand may have the version 0.
static td_status check_version(td_error *error) {
    uint32_t version = wgpuGetVersion();
    if (!version || version >> 24 == TDI_WGPU_VERSION) return TD_OK;
    return tdi_fail(
        error, TD_ERROR_UNSUPPORTED,
        "context_create: this build of Treadle is for wgpu-native %d, and the program has loaded "
        "%u.%u.%u; link with the version that Treadle installs, or build Treadle with the other's headers",
        TDI_WGPU_VERSION, version >> 24, version >> 16 & 0xff, version >> 8 & 0xff);
}

td_device *tdi_device_open(const td_context_desc *desc, const td_allocator *allocator, td_error *error) {
    if (check_version(error) != TD_OK) return NULL;
    tdi_native *native = tdi_alloc(allocator, sizeof *native);
    if (!native) return tdi_fail_memory(error, "context_create"), NULL;
    native->base.calls = &tdi_native_calls;
    native->base.allocator = native->layouts.allocator = allocator;
    native->base.adopted = desc->device != NULL;
    native->base.info = (td_device_info){
        .backend = TD_BACKEND_WEBGPU, .name = "the application's device", .implementation = "wgpu-native"};
    native->lock = desc->lock;
    native->lock_user = desc->lock_user;
    if (start(native, desc, error) == TD_OK) return &native->base;
    tdi_native_calls.close(&native->base);
    return NULL;
}
