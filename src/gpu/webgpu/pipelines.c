// Compiling kernels. A user's is compiled at once. Treadle's own wait until one of them is needed, and are
// then compiled together on all cores. wgpu-native has no asynchronous compile, and its error scopes belong
// to the device, so the threads live only within one call, whose scope catches for them all.
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <pthread.h>
#include <unistd.h>
#endif

#include "gpu/webgpu/native.h"

// naga and the drivers recurse over a kernel's expressions.
enum { MOST_THREADS = 16, STACK_BYTES = 16 << 20 };

typedef struct {
    WGPUBindGroupLayout group;
    WGPUPipelineLayout pipeline;
} layout;

static void destroy_layout(tdi_native *native, layout *old) {
    wgpuPipelineLayoutRelease(old->pipeline);
    wgpuBindGroupLayoutRelease(old->group);
    tdi_free(native->base.allocator, old);
}

void tdi_native_drop_layouts(tdi_native *native) {
    for (tdi_entry *entry = native->layouts.oldest; entry; entry = entry->newer)
        destroy_layout(native, entry->value);
    tdi_map_free(&native->layouts);
}

// An automatic layout would drop unused bindings, and then refuse the bind group.
static WGPUBindGroupLayout create_group_layout(tdi_native *native, const td_pipeline_desc *desc) {
    WGPUBindGroupLayoutEntry entries[2 + TDI_MAX_BINDINGS] = {
        {.visibility = WGPUShaderStage_Compute,
         .buffer = {.type = WGPUBufferBindingType_Uniform,
                    .hasDynamicOffset = true,
                    .minBindingSize = TDI_MAX_UNIFORM_BYTES}}};
    for (uint32_t i = 0; i < desc->binding_count; i++)
        entries[i + 1] = (WGPUBindGroupLayoutEntry){
            .binding = i + 1,
            .visibility = WGPUShaderStage_Compute,
            .buffer.type = desc->writable >> i & 1 ? WGPUBufferBindingType_Storage
                                                   : WGPUBufferBindingType_ReadOnlyStorage};
    uint32_t count = desc->binding_count + 1;
    entries[count] = (WGPUBindGroupLayoutEntry){
        .binding = count,
        .visibility = WGPUShaderStage_Compute,
        .texture = {.sampleType = WGPUTextureSampleType_Depth, .viewDimension = WGPUTextureViewDimension_2D}};
    return wgpuDeviceCreateBindGroupLayout(
        native->device,
        &(WGPUBindGroupLayoutDescriptor){.entryCount = count + desc->depth_texture, .entries = entries});
}

// Pipelines share their layout objects, since wgpu binds the group anew whenever that object changes.
static const layout *layout_for(tdi_native *native, const td_pipeline_desc *desc, td_error *error) {
    uint32_t key[] = {desc->binding_count, desc->writable, desc->depth_texture};
    tdi_entry *entry = tdi_map_find(&native->layouts, key, sizeof key);
    if (entry) return entry->value;
    layout *made = tdi_alloc(native->base.allocator, sizeof *made);
    if (!made) return tdi_fail_memory(error, desc->name), NULL;
    tdi_scope_open(native);
    made->group = create_group_layout(native, desc);
    made->pipeline = wgpuDeviceCreatePipelineLayout(
        native->device,
        &(WGPUPipelineLayoutDescriptor){.bindGroupLayoutCount = 1, .bindGroupLayouts = &made->group});
    if (tdi_scope_close(native, desc->name, NULL, error) == TD_OK) {
        if (tdi_map_add(&native->layouts, key, sizeof key, made)) return made;
        tdi_fail_memory(error, desc->name);
    }
    destroy_layout(native, made);
    return NULL;
}

static td_status check_text(const td_pipeline_desc *desc, td_error *error) {
    size_t valid = tdi_utf8_prefix(desc->wgsl);
    if (!desc->wgsl[valid]) return TD_OK;
    tdi_fail(error, TD_ERROR_COMPILE, "%s: the source is not UTF-8", desc->name);
    for (size_t i = 0; error && i <= valid; i++) error->line += i == valid || desc->wgsl[i] == '\n';
    return TD_ERROR_COMPILE;
}

static void compile(WGPUDevice device, tdi_native_kernel *kernel) {
    WGPUStringView label = tdi_label(kernel->name);
    WGPUShaderSourceWGSL source = {.chain.sType = WGPUSType_ShaderSourceWGSL,
                                   .code = {kernel->wgsl, strlen(kernel->wgsl)}};
    WGPUShaderModule module = wgpuDeviceCreateShaderModule(
        device, &(WGPUShaderModuleDescriptor){.nextInChain = &source.chain, .label = label});
    kernel->pipeline = wgpuDeviceCreateComputePipeline(
        device,
        &(WGPUComputePipelineDescriptor){.label = label,
                                         .layout = kernel->layout,
                                         .compute = {.module = module, .entryPoint = tdi_label("main")}});
    wgpuShaderModuleRelease(module);
}

static void drop_compiled(tdi_native_kernel *kernel) {
    if (kernel->pipeline) wgpuComputePipelineRelease(kernel->pipeline);
    kernel->pipeline = NULL;
}

static td_status compile_alone(tdi_native *native, tdi_native_kernel *kernel, td_error *error) {
    tdi_scope_open(native);
    compile(native->device, kernel);
    td_status status = tdi_scope_close(native, kernel->name, kernel->wgsl, error);
    if (status != TD_OK) drop_compiled(kernel);
    return status;
}

typedef struct {
    WGPUDevice device;
    _Atomic(tdi_native_kernel *) next;
} queue;

static void drain(queue *work) {
    for (tdi_native_kernel *kernel = atomic_load(&work->next); kernel; kernel = atomic_load(&work->next))
        if (atomic_compare_exchange_strong(&work->next, &kernel, kernel->next)) compile(work->device, kernel);
}

#ifdef _WIN32
typedef HANDLE thread;

static DWORD WINAPI run_thread(void *work) { return drain(work), 0; }
static long count_cores(void) { return (long)GetActiveProcessorCount(ALL_PROCESSOR_GROUPS); }
static void join_thread(thread started) { WaitForSingleObject(started, INFINITE), CloseHandle(started); }

static bool start_thread(thread *started, queue *work) {
    *started = CreateThread(NULL, STACK_BYTES, run_thread, work, STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    return *started != NULL;
}
#else
typedef pthread_t thread;

static void *run_thread(void *work) { return drain(work), NULL; }
static long count_cores(void) { return sysconf(_SC_NPROCESSORS_ONLN); }
static void join_thread(thread started) { pthread_join(started, NULL); }

static bool start_thread(thread *started, queue *work) {
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0) return false;
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    bool is_started = pthread_create(started, &attributes, run_thread, work) == 0;
    pthread_attr_destroy(&attributes);
    return is_started;
}
#endif

static void compile_backlog(tdi_native *native) {
    tdi_native_kernel *first = native->backlog;
    native->backlog = NULL;
    if (!first || !first->next) return;
    queue work = {native->device, first};
    thread threads[MOST_THREADS];
    long count = 0, cores = count_cores();
    tdi_scope_open(native);
    for (const tdi_native_kernel *other = first->next; other && count + 1 < cores && count < MOST_THREADS;
         other = other->next)
        if (start_thread(&threads[count], &work)) count++;
    drain(&work);
    while (count) join_thread(threads[--count]);
    // The scope does not tell which one failed. Each finds out alone, when it is awaited.
    if (tdi_scope_close(native, "compile", NULL, NULL) == TD_OK) return;
    for (tdi_native_kernel *kernel = first; kernel; kernel = kernel->next) drop_compiled(kernel);
}

void *tdi_native_create_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    tdi_native *native = tdi_native_of(device);
    const layout *shared = check_text(desc, error) == TD_OK ? layout_for(native, desc, error) : NULL;
    if (!shared) return NULL;
    tdi_native_kernel *made = tdi_alloc(device->allocator, sizeof *made);
    if (!made) return tdi_fail_memory(error, desc->name), NULL;
    *made =
        (tdi_native_kernel){NULL, shared->group, shared->pipeline, desc->name, desc->wgsl, native->backlog};
    if (desc->is_trusted) return native->backlog = made;
    if (compile_alone(native, made, error) == TD_OK) return made;
    return tdi_free(device->allocator, made), NULL;
}

td_status tdi_native_await_pipeline(td_device *device, void *pipeline, td_error *error) {
    tdi_native_kernel *kernel = pipeline;
    if (!kernel->pipeline) compile_backlog(tdi_native_of(device));
    return kernel->pipeline ? TD_OK : compile_alone(tdi_native_of(device), kernel, error);
}

void tdi_native_release_pipeline(tdi_native *native, tdi_native_kernel *kernel) {
    tdi_native_kernel **link = &native->backlog;
    while (*link && *link != kernel) link = &(*link)->next;
    if (*link) *link = kernel->next;
    drop_compiled(kernel);
    tdi_free(native->base.allocator, kernel);
}
