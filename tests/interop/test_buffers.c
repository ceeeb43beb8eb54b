// Runs on: gpu baseline
#include "interop/application.h"

static td_tensor *import(application *app, WGPUBuffer buffer, td_dtype dtype, uint64_t offset, td_dims shape,
                         td_dims strides) {
    return td_import(app->context, &(td_buffer_view){.struct_size = sizeof(td_buffer_view),
                                                     .buffer = buffer,
                                                     .byte_offset = offset,
                                                     .dtype = dtype,
                                                     .shape = shape,
                                                     .strides = strides});
}

static void assignment_changes_only_its_interleaved_fields(void **state) {
    application *app = *state;
    WGPUBuffer buffer = make_buffer(app, USUAL, FLOATS(0, 1, 2, 3, 4, 5, 6, 7, 8));
    td_scope scope = td_scope_begin(app->context);
    td_tensor *middle = import(app, buffer, TD_F32, 4, TD_DIMS(3), TD_DIMS(3));
    td_tensor *backwards = import(app, buffer, TD_F32, 32, TD_DIMS(3), TD_DIMS(-3));
    assert_true(td_shares_storage(middle, backwards));
    SUCCEEDS(app, td_assign(middle, td_add(middle, backwards), &app->error));
    td_scope_end(scope, NULL);
    SUCCEEDS(app, td_flush(app->context, &app->error));
    assert_buffer_holds(app, buffer, 0, FLOATS(0, 9, 2, 3, 9, 5, 6, 9, 8));
    wgpuBufferRelease(buffer);
}

static void narrow_import_leaves_the_rest_of_its_words(void **state) {
    application *app = *state;
    WGPUBuffer buffer = make_buffer(app, USUAL, BYTES(1, 2, 3, 4, 5, 6, 7, 8));
    td_tensor *odd = import(app, buffer, TD_U8, 1, TD_DIMS(3), TD_DIMS(2));
    SUCCEEDS(app, td_assign(odd, td_multiply(odd, td_scalar_int(app->context, 10)), &app->error));
    SUCCEEDS(app, td_flush(app->context, &app->error));
    assert_buffer_holds(app, buffer, 0, BYTES(1, 20, 3, 40, 5, 60, 7, 8));
    wgpuBufferRelease(buffer);
}

static void reader_of_a_released_import_runs_before_a_later_write(void **state) {
    application *app = *state;
    WGPUBuffer buffer = make_buffer(app, USUAL, FLOATS(1, 2));
    td_scope scope = td_scope_begin(app->context);
    td_tensor *doubled =
        td_scope_end(scope, td_multiply(import(app, buffer, TD_F32, 0, TD_DIMS(2), TD_NO_DIMS),
                                        td_scalar(app->context, 2)));
    SUCCEEDS(app, td_to_buffer(td_ones(app->context, TD_F32, TD_DIMS(2)), buffer, 0, &app->error));
    assert_tensor_holds(app, doubled, FLOATS(2, 4));
    assert_buffer_holds(app, buffer, 0, FLOATS(1, 1));
    wgpuBufferRelease(buffer);
}

static void wrong_import_is_a_typed_error(void **state) {
    application *app = *state;
    WGPUBuffer vertices = make_buffer(app, TD_USAGE_VERTEX, NULL, 64),
               plain = make_buffer(app, TD_USAGE_STORAGE, NULL, 64);
    td_error *error = &app->error;
    FAILS(app, td_check(import(app, vertices, TD_F32, 0, TD_DIMS(4), TD_NO_DIMS), error), TD_ERROR_USAGE,
          "vertex, and needs storage");
    FAILS(app, td_check(import(app, plain, TD_F32, 4, TD_DIMS(16), TD_NO_DIMS), error), TD_ERROR_INDEX,
          "64 bytes");
    FAILS(app, td_check(import(app, plain, TD_F32, 4, TD_DIMS(3), TD_DIMS(-1)), error), TD_ERROR_INDEX, "-1");
    FAILS(app, td_check(import(app, plain, TD_F32, 0, TD_DIMS(3), TD_DIMS(INT64_MAX)), error), TD_ERROR_INDEX,
          "overflow");
    FAILS(app, td_check(import(app, plain, TD_F32, 2, TD_DIMS(1), TD_NO_DIMS), error), TD_ERROR_ARGUMENT,
          "multiple of 4");
    FAILS(app, td_check(import(app, plain, TD_F32, 0, TD_DIMS(2, 2), TD_DIMS(1)), error), TD_ERROR_SHAPE,
          "strides");
    FAILS(app, td_check(import(app, NULL, TD_F32, 0, TD_DIMS(1), TD_NO_DIMS), error), TD_ERROR_ARGUMENT,
          "NULL");
    wgpuBufferRelease(vertices);
    wgpuBufferRelease(plain);
}

static void import_with_only_storage_can_be_read_and_written(void **state) {
    application *app = *state;
    WGPUBuffer plain = make_buffer(app, TD_USAGE_STORAGE, NULL, 8);
    td_tensor *x = import(app, plain, TD_F32, 0, TD_DIMS(2), TD_NO_DIMS);
    SUCCEEDS(app, td_write(x, FLOATS(3, 4), &app->error));
    assert_tensor_holds(app, x, FLOATS(3, 4));
    wgpuBufferRelease(plain);
}

static void export_gives_a_pending_tensor_its_usages_without_a_copy(void **state) {
    application *app = *state;
    td_tensor *x = td_add(td_from_host(app->context, TD_I32, TD_DIMS(2, 3), WORDS(0, 1, 2, 3, 4, 5)),
                          td_scalar_int(app->context, 1));
    td_buffer_view view = {.struct_size = sizeof view};
    uint64_t before = stats_of(app->context).dispatches;
    SUCCEEDS(app, td_export(td_select(x, 1, 1), TD_USAGE_INDEX, &view, &app->error));
    assert_int_equal(stats_of(app->context).dispatches - before, 1);
    assert_true(wgpuBufferGetUsage(view.buffer) & WGPUBufferUsage_Index);
    assert_int_equal(view.byte_offset, 4);
    assert_int_equal(view.byte_size, 16);
    assert_int_equal(view.strides.values[0], 3);
    assert_buffer_holds(app, view.buffer, 0, WORDS(1, 2, 3, 4, 5, 6));
    FAILS(app, td_export(x, TD_USAGE_VERTEX, &view, &app->error), TD_ERROR_USAGE, "needs vertex");
}

static void exported_constant_is_packed(void **state) {
    application *app = *state;
    td_buffer_view view = {.struct_size = sizeof view};
    SUCCEEDS(app, td_export(td_ones(app->context, TD_F32, TD_DIMS(3)), TD_USAGE_VERTEX, &view, &app->error));
    assert_int_equal(view.byte_size, 12);
    assert_buffer_holds(app, view.buffer, 0, FLOATS(1, 1, 1));
}

static void exported_variable_keeps_its_buffer_and_usages(void **state) {
    application *app = *state;
    td_tensor *x = td_variable(td_with_usage(td_from_host(app->context, TD_F32, TD_DIMS(2), FLOATS(1, 2)),
                                             TD_USAGE_VERTEX, "points"));
    td_buffer_view view = {.struct_size = sizeof view}, other = view;
    SUCCEEDS(app, td_flush(app->context, &app->error));
    SUCCEEDS(app, td_export(x, TD_USAGE_VERTEX, &view, &app->error));
    td_tensor *old = td_snapshot(x);
    SUCCEEDS(app, td_assign(x, td_flip(x, TD_DIMS(0)), &app->error));
    SUCCEEDS(app, td_flush(app->context, &app->error));
    assert_buffer_holds(app, view.buffer, 0, FLOATS(2, 1));
    assert_tensor_holds(app, old, FLOATS(1, 2));
    assert_true(td_shares_storage(td_import(app->context, &view), x));
    SUCCEEDS(app, td_export(td_copy(x), 0, &other, &app->error));
    assert_ptr_not_equal(other.buffer, view.buffer);
    assert_true(other.usage & TD_USAGE_VERTEX);
}

static void tensor_that_spans_buffers_copies_but_does_not_export(void **state) {
    application *app = *state;
    td_context_desc desc = adopting(app);
    desc.limits.buffer_bytes = 1024;
    td_context *small = td_context_create(&desc, &app->error);
    int32_t expected[600];
    for (int i = 0; i < 600; i++) expected[i] = i;
    td_tensor *x = td_from_host(small, TD_I32, TD_DIMS(600), expected, sizeof expected);
    FAILS(app, td_export(x, 0, &(td_buffer_view){.struct_size = sizeof(td_buffer_view)}, &app->error),
          TD_ERROR_LIMIT, "buffer_bytes");
    for (uint32_t usage = 0; usage <= TD_USAGE_STORAGE; usage += TD_USAGE_STORAGE) {
        WGPUBuffer buffer =
            make_buffer(app, TD_USAGE_COPY_DST | TD_USAGE_COPY_SRC | usage, NULL, 4 + sizeof expected);
        SUCCEEDS(app, td_to_buffer(x, buffer, 4, &app->error));
        assert_buffer_holds(app, buffer, 4, expected, sizeof expected);
        wgpuBufferRelease(buffer);
    }
    FAILS(app, td_check(td_add(x, td_scalar(app->context, 1)), &app->error), TD_ERROR_ARGUMENT, "context");
    td_context_destroy(small);
}

static void views_are_copied_packed(void **state) {
    application *app = *state;
    td_tensor *bytes =
        td_transpose(td_from_host(app->context, TD_U8, TD_DIMS(2, 3), BYTES(1, 2, 3, 4, 5, 6)));
    uint8_t got[8];
    WGPUBuffer made = td_to_new_buffer(bytes, WGPUBufferUsage_MapRead, "bytes", &app->error);
    assert_non_null(made);
    take_mapped(app, made, got, sizeof got);
    assert_memory_equal(got, ((uint8_t[]){1, 4, 2, 5, 3, 6, 0, 0}), 8);

    WGPUBuffer buffer = make_buffer(app, USUAL, BYTES(9, 9, 9, 9, 9, 9, 9, 9)),
               indices = make_buffer(app, TD_USAGE_INDEX | TD_USAGE_COPY_DST, NULL, 8);
    SUCCEEDS(app, td_to_buffer(bytes, buffer, 1, &app->error));
    assert_buffer_holds(app, buffer, 0, BYTES(9, 1, 4, 2, 5, 3, 6, 9));
    SUCCEEDS(app, td_to_buffer(td_from_host(app->context, TD_I32, TD_NO_DIMS, WORDS(0x04030201)), buffer, 3,
                               &app->error));
    assert_buffer_holds(app, buffer, 0, BYTES(9, 1, 4, 1, 2, 3, 4, 9));
    FAILS(app, td_to_buffer(bytes, buffer, 3, &app->error), TD_ERROR_INDEX, "past the end");
    FAILS(app, td_to_buffer(bytes, indices, 0, &app->error), TD_ERROR_USAGE, "needs storage");
    assert_null(td_to_new_buffer(bytes, WGPUBufferUsage_MapRead | TD_USAGE_VERTEX, NULL, &app->error));
    assert_int_equal(app->error.status, TD_ERROR_USAGE);
    wgpuBufferRelease(buffer);
    wgpuBufferRelease(indices);
}

static void empty_tensors_go_in_and_out(void **state) {
    application *app = *state;
    WGPUBuffer none =
        td_to_new_buffer(td_zeros(app->context, TD_F32, TD_DIMS(0, 3)), USUAL, NULL, &app->error);
    assert_int_equal(wgpuBufferGetSize(none), 0);
    td_tensor *x = import(app, none, TD_F32, 0, TD_DIMS(0, 3), TD_NO_DIMS);
    SUCCEEDS(app, td_assign(x, td_scalar(app->context, 1), &app->error));
    assert_tensor_holds(app, td_sum(x, TD_DIMS(0), false), FLOATS(0, 0, 0));
    td_buffer_view view = {.struct_size = sizeof view, .byte_size = 1};
    SUCCEEDS(app, td_export(td_negative(x), TD_USAGE_VERTEX, &view, &app->error));
    assert_int_equal(view.byte_size, 0);
    wgpuBufferRelease(none);
}

static void cpu_backend_has_no_buffers_to_share(void **state) {
    application *app = *state;
    td_context *cpu = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .backend = TD_BACKEND_CPU}, NULL);
    td_tensor *x = td_ones(cpu, TD_F32, TD_DIMS(1));
    FAILS(app, td_export(x, 0, &(td_buffer_view){.struct_size = sizeof(td_buffer_view)}, &app->error),
          TD_ERROR_UNSUPPORTED, "CPU");
    FAILS(app,
          td_context_lend(cpu, &(td_device_handles){.struct_size = sizeof(td_device_handles)}, &app->error),
          TD_ERROR_UNSUPPORTED, "CPU");
    FAILS(app, td_check(td_expression("x0", TD_F32, &x, 1), &app->error), TD_ERROR_UNSUPPORTED, "CPU");
    td_context_destroy(cpu);
}

static void quantized_blocks_are_shared_as_they_are(void **state) {
    application *app = *state;

    // Two Q8_0 blocks, each a float16 scale (here 1 and 2) and 32 bytes.
    uint8_t blocks[68] = {[1] = 0x3c, [35] = 0x40};
    float second[32];
    for (int i = 0; i < 32; i++) blocks[36 + i] = (uint8_t)i, second[i] = 2.0f * (float)i;
    td_tensor *row =
        td_select(td_from_host(app->context, TD_Q8_0, TD_DIMS(2, 32), blocks, sizeof blocks), 0, 1);
    td_buffer_view view = {.struct_size = sizeof view};
    SUCCEEDS(app, td_export(row, 0, &view, &app->error));
    assert_int_equal(view.byte_offset, 34);
    assert_int_equal(view.byte_size, 34);
    assert_tensor_holds(app, td_import(app->context, &view), second, sizeof second);
    WGPUBuffer values = td_to_new_buffer(row, TD_USAGE_COPY_SRC, NULL, &app->error);
    assert_buffer_holds(app, values, 0, second, sizeof second);
    wgpuBufferRelease(values);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(assignment_changes_only_its_interleaved_fields),
        cmocka_unit_test(narrow_import_leaves_the_rest_of_its_words),
        cmocka_unit_test(reader_of_a_released_import_runs_before_a_later_write),
        cmocka_unit_test(wrong_import_is_a_typed_error),
        cmocka_unit_test(import_with_only_storage_can_be_read_and_written),
        cmocka_unit_test(export_gives_a_pending_tensor_its_usages_without_a_copy),
        cmocka_unit_test(exported_constant_is_packed),
        cmocka_unit_test(exported_variable_keeps_its_buffer_and_usages),
        cmocka_unit_test(tensor_that_spans_buffers_copies_but_does_not_export),
        cmocka_unit_test(views_are_copied_packed),
        cmocka_unit_test(empty_tensors_go_in_and_out),
        cmocka_unit_test(cpu_backend_has_no_buffers_to_share),
        cmocka_unit_test(quantized_blocks_are_shared_as_they_are),
    };
    return cmocka_run_group_tests(tests, start_application, end_application);
}
