// Fails the Nth host allocation or device call of a workload, for every N, once and from then on. Each run
// must end in the right answer or a typed error, leak nothing, and leave a context that works.
// Runs on: gpu cpu
#include <math.h>

#include "gpu/device.h"
#include "interop/application.h"
#include "run/context.h"

typedef enum { ALLOCATION, BUFFER, PIPELINE, GROUP, MAPPING, LOSS } fault_kind;

static struct {
    fault_kind kind;
    long countdown; ///< Negative while nothing is to fail.
    bool lasting, struck;
    long allocations, objects;
} faults;

static bool strikes(fault_kind kind) {
    if (kind != faults.kind || faults.countdown < 0) return false;
    if (faults.countdown > 0) return faults.countdown--, false;
    if (!faults.lasting) faults.countdown = -1;
    return faults.struck = true;
}

static void *faulty_resize(void *user, void *memory, size_t size) {
    (void)user;
    if (size && strikes(ALLOCATION)) return NULL;
    faults.allocations += (size > 0) - (memory != NULL);
    return size ? realloc(memory, size) : (free(memory), NULL);
}

// Thousands of contexts share one device and its compiled kernels, which keeps the sweep quick.
static td_context *lender;
static const td_device_calls *real;
static struct {
    char *wgsl;
    void *handle;
} compiled[64];

static bool refuses(td_device *device, fault_kind kind, td_status status, td_error *error) {
    if (strikes(LOSS)) tdi_gpu_report_loss(device->owner, "injected");
    if (tdi_device_check(device, error) != TD_OK) return true;
    return strikes(kind) && tdi_fail(error, status, "injected") != TD_OK;
}

static void *counted(void *object) { return faults.objects += object != NULL, object; }

static void *faulty_buffer(td_device *device, uint64_t size, uint32_t usage, const char *label,
                           td_error *error) {
    return refuses(device, BUFFER, TD_ERROR_MEMORY, error)
               ? NULL
               : counted(real->create_buffer(device, size, usage, label, error));
}

static void *faulty_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    if (refuses(device, PIPELINE, TD_ERROR_MEMORY, error)) return NULL;
    size_t i = 0;
    while (compiled[i].wgsl && strcmp(compiled[i].wgsl, desc->wgsl) != 0)
        assert_true(++i < TDI_COUNT(compiled));
    if (!compiled[i].wgsl) {
        compiled[i].wgsl = strdup(desc->wgsl);
        compiled[i].handle = real->create_pipeline(tdi_gpu_device(lender->graph.gpu), desc, error);
        assert_int_equal(real->await_pipeline(tdi_gpu_device(lender->graph.gpu), compiled[i].handle, error),
                         TD_OK);
    }
    return counted(compiled[i].handle);
}

static void *faulty_group(td_device *device, void *pipeline, const td_group_entry *entries, uint32_t count,
                          td_error *error) {
    return refuses(device, GROUP, TD_ERROR_MEMORY, error)
               ? NULL
               : counted(real->create_group(device, pipeline, entries, count, error));
}

static void faulty_map(td_device *device, td_mapping *mapping) {
    if (refuses(device, MAPPING, TD_ERROR_DEVICE, NULL))
        tdi_mapping_set(mapping, TD_MAP_FAILED);
    else
        real->map(device, mapping);
}

static td_status faulty_submit(td_device *device, const td_command_list *list, td_error *error) {
    if (strikes(LOSS)) return tdi_fail(error, TD_ERROR_DEVICE_LOST, "injected");
    return real->submit(device, list, error);
}

static void counting_adopt(td_device *device, void *buffer, uint64_t *size, uint32_t *usage) {
    real->adopt_buffer(device, counted(buffer), size, usage);
}

static void counting_release(td_device *device, td_object_kind kind, void *object) {
    faults.objects--;
    if (kind != TD_OBJECT_PIPELINE) real->release(device, kind, object);
}

static td_context *open_faulty(td_error *error) {
    static td_device_calls calls;
    td_device_handles lent = {.struct_size = sizeof lent};
    td_context_lend(lender, &lent, NULL);
    td_context *context = td_context_create(&(td_context_desc){.struct_size = sizeof(td_context_desc),
                                                               .device = lent.device,
                                                               .allocator.resize = faulty_resize},
                                            error);
    if (!context) return NULL;
    td_device *device = tdi_gpu_device(context->graph.gpu);
    calls = *(real = device->calls);
    calls.create_buffer = faulty_buffer;
    calls.release = counting_release;
    if (lent.device) {
        calls.create_pipeline = faulty_pipeline, calls.create_group = faulty_group, calls.map = faulty_map;
        calls.submit = faulty_submit, calls.adopt_buffer = counting_adopt;
    }
    device->calls = &calls;
    faults.objects = (long)stats_of(context).buffers_created;
    return context;
}

typedef struct {
    td_tensor *state, *gain;
    int callbacks, reads;
    td_error read_error;
} workload;

static td_status amplify(td_context *context, void *user, td_error *error) {
    workload *w = user;
    return td_assign(
        w->state, td_add(td_multiply(td_flip(w->state, TD_DIMS(0)), w->gain), td_scalar(context, 1)), error);
}

static void note_read(void *user, const td_error *error) {
    workload *w = user;
    w->callbacks++;
    if (error) w->read_error = *error;
}

static td_status expect(td_tensor *x, const float *expected, size_t size, td_error *error) {
    float got[4];
    TDI_TRY(td_read(x, got, size, error));
    for (size_t i = 0; i < size / sizeof *got; i++) assert_true(fabsf(got[i] - expected[i]) < 1e-5f);
    return TD_OK;
}

static td_status run_program(td_context *context, workload *w, td_error *error) {
    td_program *program = td_record(context, amplify, w, error);
    td_status status = program ? td_write(w->gain, FLOATS(2), error) : error->status;
    if (status == TD_OK) status = td_program_run(program, error);
    td_program_destroy(program);
    return status;
}

static td_status consume(td_text *text, const char *words, td_error *error) {
    if (!text) return error->status;
    assert_non_null(strstr(td_text_string(text), words));
    td_text_destroy(text);
    return TD_OK;
}

static td_status share(td_context *context, td_tensor *x, td_error *error) {
    td_buffer_view view = {.struct_size = sizeof view};
    TDI_TRY(td_export(td_with_usage(x, TD_USAGE_VERTEX, "shared"), 0, &view, error));
    td_kernel_desc desc = {.struct_size = sizeof desc,
                           .wgsl = "fn element(i: u32) { store_y(i, load_x(i + 1)); }",
                           .inputs = &(td_kernel_input){"x", td_import(context, &view)},
                           .input_count = 1,
                           .outputs = &(td_kernel_output){"y", TD_F32, 0, TD_DIMS(2)},
                           .output_count = 1};
    return expect(td_custom(context, &desc, NULL), FLOATS(15, 0), error);
}

static td_status compute(td_context *context, workload *w, td_error *error) {
    static float copy[2];
    td_tensor *a = td_from_host(context, TD_F32, TD_DIMS(2, 2), FLOATS(1, 2, 3, 4));
    td_tensor *picked = td_take(td_matmul(a, a), td_from_host(context, TD_I32, TD_DIMS(1), WORDS(0)), 0);
    TDI_TRY(consume(td_graph_dot(&picked, 1, error), "matmul", error));
    TDI_TRY(expect(td_sum(td_softmax(picked, 1), TD_ALL_AXES, false), FLOATS(1), error));
    w->state = td_variable(td_reshape(picked, TD_DIMS(2)));
    w->gain = td_variable(td_zeros(context, TD_F32, TD_NO_DIMS));
    TDI_TRY(run_program(context, w, error));
    TDI_TRY(td_read_async(w->state, copy, sizeof copy, note_read, w, error));
    w->reads++;
    TDI_TRY(consume(td_to_string(w->state, NULL, error), "[21. 15.]", error));
    if (w->read_error.status) return tdi_pass(error, &w->read_error);
    assert_true(copy[0] == 21 && copy[1] == 15);
    return tdi_on_host(context) ? TD_OK : share(context, w->state, error);
}

static td_status work(td_context *context, workload *w, td_error *error) {
    td_scope scope = td_scope_begin(context);
    td_status status = compute(context, w, error);
    td_scope_end(scope, NULL);
    return status;
}

// Returns whether the fault struck.
static bool run_once(fault_kind kind, long n, bool lasting) {
    td_status expected = kind == LOSS      ? TD_ERROR_DEVICE_LOST
                         : kind == MAPPING ? TD_ERROR_DEVICE
                                           : TD_ERROR_MEMORY;
    td_error error = {0};
    workload first = {0}, second = {0};
    faults.kind = kind, faults.countdown = n, faults.lasting = lasting, faults.struck = false;
    td_context *context = open_faulty(&error);
    td_status status = context ? work(context, &first, &error) : error.status;
    faults.countdown = -1;
    if (status != TD_OK && (status != expected || error.status != status || !faults.struck))
        fail_msg("fault %ld gave %s: %s", n, td_status_name(status), error.message);
    if (context && work(context, &second, &error) != (kind == LOSS && faults.struck ? expected : TD_OK))
        fail_msg("after fault %ld: %s", n, error.message);
    td_context_destroy(context);
    assert_int_equal(first.callbacks, first.reads);
    if (faults.allocations || faults.objects)
        fail_msg("fault %ld leaked %ld allocations and %ld objects", n, faults.allocations, faults.objects);
    return faults.struck;
}

static void sweep(fault_kind kind) {
    // The CPU backend has no pipelines, bind groups or mappings.
    bool applies = kind <= BUFFER || kind == LOSS || !tdi_on_host(lender);
    for (int lasting = 0; lasting < (kind == LOSS ? 1 : 2); lasting++) {
        long n = 0;
        while (run_once(kind, n, lasting)) n++;
        assert_int_equal(n > 0, applies);
    }
}

static void every_host_allocation_may_fail(void **state) { (void)state, sweep(ALLOCATION); }
static void every_buffer_may_fail(void **state) { (void)state, sweep(BUFFER); }
static void every_pipeline_may_fail(void **state) { (void)state, sweep(PIPELINE); }
static void every_bind_group_may_fail(void **state) { (void)state, sweep(GROUP); }
static void every_mapping_may_fail(void **state) { (void)state, sweep(MAPPING); }
static void device_may_be_lost_at_every_call(void **state) { (void)state, sweep(LOSS); }

static void one_refused_buffer_is_cured_by_trimming_the_pool(void **state) {
    (void)state;
    td_error error;
    faults.countdown = -1;
    td_context *context = open_faulty(&error);
    static float values[2000];
    td_scope scope = td_scope_begin(context);
    td_from_host(context, TD_F32, TD_DIMS(2000), values, sizeof values);
    td_scope_end(scope, NULL);
    assert_true(stats_of(context).bytes_pooled > 0);
    faults.kind = BUFFER, faults.countdown = 0, faults.lasting = false;
    assert_int_equal(td_check(td_from_host(context, TD_F32, TD_DIMS(1), FLOATS(1)), &error), TD_OK);
    assert_int_equal(stats_of(context).bytes_pooled, 0);
    td_context_destroy(context);
}

static int open_lender(void **state) {
    const td_context_desc desc = {.struct_size = sizeof desc, .driver = TD_DRIVER_WGPU_NATIVE};
    return (void)state, (lender = td_context_create(&desc, NULL)) ? 0 : -1;
}

static int close_lender(void **state) {
    (void)state;
    for (size_t i = 0; compiled[i].wgsl; i++) {
        real->release(tdi_gpu_device(lender->graph.gpu), TD_OBJECT_PIPELINE, compiled[i].handle);
        free(compiled[i].wgsl);
    }
    td_context_destroy(lender);
    return 0;
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_host_allocation_may_fail),
        cmocka_unit_test(every_buffer_may_fail),
        cmocka_unit_test(every_pipeline_may_fail),
        cmocka_unit_test(every_bind_group_may_fail),
        cmocka_unit_test(every_mapping_may_fail),
        cmocka_unit_test(device_may_be_lost_at_every_call),
        cmocka_unit_test(one_refused_buffer_is_cured_by_trimming_the_pool),
    };
    return cmocka_run_group_tests(tests, open_lender, close_lender);
}
