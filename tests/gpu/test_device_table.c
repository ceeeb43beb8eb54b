// A table that is compiled apart from the library: here, one that hands each call to a device of Treadle's
// Runs on: gpu
// own.
#include "fixture.h"
#include "treadle.h"

typedef struct {
    td_device record;
    td_device_calls calls;
    td_device *inner;
    int closes, submits;
} relay;

static td_device *inner(td_device *device) { return ((relay *)device)->inner; }
#define RELAY(entry, ...) inner(device)->calls->entry(inner(device), __VA_ARGS__)

static void relay_close(td_device *device) { ((relay *)device)->closes++; }
static void relay_release(td_device *device, td_object_kind kind, void *object) {
    RELAY(release, kind, object);
}
static void relay_map(td_device *device, td_mapping *mapping) { RELAY(map, mapping); }
static void relay_unmap(td_device *device, td_mapping *mapping) { RELAY(unmap, mapping); }
static void relay_wait(td_device *device, const td_mapping *mapping) { RELAY(wait, mapping); }

static void *relay_buffer(td_device *device, uint64_t size, uint32_t usage, const char *label,
                          td_error *error) {
    return RELAY(create_buffer, size, usage, label, error);
}

static td_status relay_write(td_device *device, void *buffer, uint64_t offset, const void *data, size_t size,
                             td_error *error) {
    return RELAY(write, buffer, offset, data, size, error);
}

static td_status relay_submit(td_device *device, const td_command_list *list, td_error *error) {
    ((relay *)device)->submits++;
    return RELAY(submit, list, error);
}

static void *relay_pipeline(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    void *pipeline = RELAY(create_pipeline, desc, error);
    assert_int_equal(RELAY(await_pipeline, pipeline, error), TD_OK);
    return pipeline;
}

static void *relay_group(td_device *device, void *pipeline, const td_group_entry *entries, uint32_t count,
                         td_error *error) {
    return RELAY(create_group, pipeline, entries, count, error);
}

static td_status relay_read(td_device *device, td_mapping *mapping, size_t offset, void *into, size_t size,
                            td_error *error) {
    return RELAY(read_mapped, mapping, offset, into, size, error);
}

static td_status refuse_pipeline(td_device *device, void *pipeline, td_error *error) {
    (void)device, (void)pipeline;
    return tdi_fail(error, TD_ERROR_COMPILE, "found in the background");
}

static relay device;
static fixture behind;

static int open_relay(void **state) {
    (void)state;
    if (!open_with(&behind, (td_context_desc){.backend = TD_BACKEND_WEBGPU})) return -1;
    device =
        (relay){.inner = tdi_gpu_device(behind.gpu),
                .calls = {TDI_CALLS_HEADER, .close = relay_close, .create_buffer = relay_buffer,
                          .release = relay_release, .write = relay_write, .submit = relay_submit,
                          .create_pipeline = relay_pipeline, .create_group = relay_group, .map = relay_map,
                          .read_mapped = relay_read, .unmap = relay_unmap, .wait = relay_wait}};
    device.record = (td_device){.calls = &device.calls, .info = *tdi_gpu_info(behind.gpu)};
    return 0;
}

static int close_relay(void **state) {
    (void)state;
    tdi_gpu_close(behind.gpu);
    return 0;
}

static td_context *create(td_context_desc desc, td_error *error) {
    desc.struct_size = sizeof desc;
    desc.custom_device = &device.record;
    return td_context_create(&desc, error);
}

static td_status add_one(td_context *context, float *result, td_error *error) {
    td_tensor *x = td_from_host(context, TD_F32, TD_DIMS(1), (float[]){41}, sizeof(float));
    return td_read(td_add(x, td_scalar(context, 1)), result, sizeof *result, error);
}

static void a_context_computes_on_it_and_closes_it_once(void **state) {
    (void)state;
    td_error error;
    float result = 0;
    td_context *context = create((td_context_desc){0}, &error);
    assert_int_equal(add_one(context, &result, &error), TD_OK);
    assert_true(result == 42 && device.submits > 0);
    td_context_destroy(context);
    assert_int_equal(device.closes, 1);
}

static void entries_past_its_size_are_not_called(void **state) {
    (void)state;
    td_error error;
    float result = 0;
    device.calls.await_pipeline = refuse_pipeline;
    device.calls.struct_size = offsetof(td_device_calls, await_pipeline);
    td_context *context = create((td_context_desc){0}, &error);
    assert_int_equal(add_one(context, &result, &error), TD_OK);
    td_context_destroy(context);
}

static void a_late_compile_error_leaves_the_context_usable(void **state) {
    (void)state;
    td_error error;
    float result = 0;
    device.calls.await_pipeline = refuse_pipeline;
    td_context *context = create((td_context_desc){0}, &error);
    assert_int_equal(add_one(context, &result, &error), TD_ERROR_COMPILE);
    assert_int_equal(td_synchronize(context, &error), TD_OK);
    td_context_destroy(context);
}

static void a_refused_device_stays_the_callers(void **state) {
    (void)state;
    td_error error;
    assert_null(create((td_context_desc){.limits.storage_buffers = 2}, &error));
    assert_null(create((td_context_desc){.driver = TD_DRIVER_WGPU}, &error));
    assert_int_equal(error.status, TD_ERROR_ARGUMENT);
    device.calls.map = NULL;
    assert_null(create((td_context_desc){0}, &error));
    assert_non_null(strstr(error.message, "lacks an entry"));
    device.calls.version = TD_DEVICE_VERSION + 1;
    assert_null(create((td_context_desc){0}, &error));
    assert_int_equal(error.status, TD_ERROR_UNSUPPORTED);
    assert_int_equal(device.closes, 0);
    assert_ptr_equal(device.record.calls, &device.calls);
}

#define WITH_RELAY(test) cmocka_unit_test_setup_teardown(test, open_relay, close_relay)

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_RELAY(a_context_computes_on_it_and_closes_it_once),
        WITH_RELAY(entries_past_its_size_are_not_called),
        WITH_RELAY(a_late_compile_error_leaves_the_context_usable),
        WITH_RELAY(a_refused_device_stays_the_callers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
