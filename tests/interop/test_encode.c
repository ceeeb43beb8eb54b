// Runs on: gpu baseline
#include <pthread.h>

#include "interop/application.h"

// total = total * 10 + digit, so that the total spells the order in which the runs saw their inputs.
typedef struct {
    td_tensor *total, *digit;
    td_program *program;
} counter;

static td_status append_digit(td_context *context, void *user, td_error *error) {
    counter *c = user;
    return td_assign(c->total, td_add(td_multiply(c->total, td_scalar_int(context, 10)), c->digit), error);
}

static td_tensor *zero(application *app) { return td_variable(td_zeros(app->context, TD_I32, TD_DIMS(1))); }

static counter start_counter(application *app, td_tensor *digit) {
    counter c = {zero(app), digit, NULL};
    if (!(c.program = td_record(app->context, append_digit, &c, &app->error)))
        fail_msg("%s", app->error.message);
    return c;
}

static void set(application *app, td_tensor *x, int32_t value) {
    SUCCEEDS(app, td_write(x, &value, sizeof value, &app->error));
}
static void encode(application *app, const counter *c, WGPUCommandEncoder encoder) {
    SUCCEEDS(app, td_program_encode(c->program, encoder, &app->error));
}

static void each_encode_sees_the_write_before_it(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app));
    td_stats before = stats_of(app->context);
    WGPUCommandEncoder encoder = new_encoder(app);
    for (int digit = 1; digit <= 3; digit++) {
        set(app, c.digit, 9);
        set(app, c.digit, digit);
        encode(app, &c, encoder);
    }
    encode(app, &c, encoder);
    set(app, c.digit, 7);
    submit(app, encoder);
    assert_int_equal(stats_of(app->context).buffers_created, before.buffers_created);
    assert_int_equal(stats_of(app->context).dispatches - before.dispatches, 4);
    assert_tensor_holds(app, c.total, WORDS(1233));
    assert_tensor_holds(app, c.digit, WORDS(7));
    td_program_destroy(c.program);
}

static void write_to_the_state_lands_between_two_encoders(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app));
    WGPUCommandEncoder first = new_encoder(app), second = new_encoder(app);
    set(app, c.digit, 1);
    encode(app, &c, first);
    set(app, c.total, 5);
    encode(app, &c, second);
    submit(app, first);
    submit(app, second);
    set(app, c.digit, 2);
    SUCCEEDS(app, td_program_run(c.program, &app->error));
    assert_tensor_holds(app, c.total, WORDS(512));
    td_program_destroy(c.program);
}

static void one_program_feeds_another_in_one_encoder(void **state) {
    application *app = *state;
    counter first = start_counter(app, zero(app)), second = start_counter(app, first.total);
    WGPUCommandEncoder encoder = new_encoder(app);
    for (int digit = 1; digit <= 2; digit++) {
        set(app, first.digit, digit);
        encode(app, &first, encoder);
        encode(app, &second, encoder);
    }
    td_program_destroy(first.program);
    td_program_destroy(second.program);
    submit(app, encoder);
    assert_tensor_holds(app, second.total, WORDS(22));
}

static void pending_reader_gets_the_value_from_before_the_encode(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app));
    set(app, c.total, 4);
    td_tensor *negated = td_negative(c.total);
    WGPUCommandEncoder encoder = new_encoder(app);
    encode(app, &c, encoder);
    submit(app, encoder);
    assert_tensor_holds(app, negated, WORDS(-4));
    assert_tensor_holds(app, c.total, WORDS(40));
    td_program_destroy(c.program);
}

static void pending_reader_of_an_input_does_not_disturb_an_earlier_encode(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app));
    WGPUCommandEncoder encoder = new_encoder(app);
    encode(app, &c, encoder);
    submit(app, encoder);
    encoder = new_encoder(app);
    set(app, c.digit, 1);
    td_tensor *negated = td_negative(c.digit);
    encode(app, &c, encoder);
    set(app, c.digit, 2);
    encode(app, &c, encoder);
    submit(app, encoder);
    assert_tensor_holds(app, c.total, WORDS(12));
    assert_tensor_holds(app, negated, WORDS(-1));
    td_program_destroy(c.program);
}

static void assignment_between_two_encodes_is_an_error_not_a_wrong_order(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app)), other = start_counter(app, zero(app));
    td_tensor *five = td_scalar_int(app->context, 5);
    for (int frame = 0; frame < 2; frame++) {
        WGPUCommandEncoder encoder = new_encoder(app);
        SUCCEEDS(app, td_assign(c.digit, five, &app->error));
        encode(app, &c, encoder);
        SUCCEEDS(app, td_assign(other.digit, td_add(c.digit, five), &app->error));
        encode(app, &other, encoder);
        SUCCEEDS(app, td_assign(c.digit, five, &app->error));
        FAILS(app, td_program_encode(c.program, encoder, &app->error), TD_ERROR_STATE, "submit the encoder");
        submit(app, encoder);
    }
    assert_tensor_holds(app, c.total, WORDS(55));
    assert_tensor_holds(app, other.total, WORDS(110));
    td_program_destroy(c.program);
    td_program_destroy(other.program);
}

static void flush_delivers_a_write_to_an_imported_buffer(void **state) {
    application *app = *state;
    WGPUBuffer buffer = make_buffer(app, USUAL, WORDS(1));
    counter c =
        start_counter(app, td_import(app->context, &(td_buffer_view){.struct_size = sizeof(td_buffer_view),
                                                                     .buffer = buffer,
                                                                     .dtype = TD_I32}));
    WGPUCommandEncoder encoder = new_encoder(app);
    encode(app, &c, encoder);
    submit(app, encoder);
    set(app, c.digit, 6);
    SUCCEEDS(app, td_flush(app->context, &app->error));
    assert_buffer_holds(app, buffer, 0, WORDS(6));
    td_program_destroy(c.program);
    wgpuBufferRelease(buffer);
}

static void discard(application *app, WGPUCommandEncoder encoder) {
    SUCCEEDS(app, td_discard_encoder(app->context, encoder, &app->error));
    wgpuCommandEncoderRelease(encoder);
}

static void discarded_encoder_loses_no_write(void **state) {
    application *app = *state;
    counter c = start_counter(app, zero(app));
    for (int frame = 0; frame < 40; frame++) {
        WGPUCommandEncoder encoder = new_encoder(app);
        if (frame == 1) set(app, c.total, 4);
        if (frame < 3) set(app, c.digit, frame + 1);
        if (frame != 9) encode(app, &c, encoder);
        if (frame == 2) set(app, c.digit, 7);
        if (frame == 0 || frame == 39)
            submit(app, encoder);
        else
            discard(app, encoder);
    }
    assert_tensor_holds(app, c.total, WORDS(47));
    td_program_destroy(c.program);
}

static void discarding_brings_back_only_what_no_later_write_replaced(void **state) {
    application *app = *state;
    td_tensor *digits = td_variable(td_zeros(app->context, TD_I32, TD_DIMS(5)));
    counter c = start_counter(app, td_select(digits, 0, 0));
    WGPUCommandEncoder first = new_encoder(app), skipped = new_encoder(app), last = new_encoder(app);
    encode(app, &c, first);
    SUCCEEDS(app, td_write(digits, WORDS(1, 2, 3, 4, 5), &app->error));
    encode(app, &c, skipped);
    for (int i = 0; i < 5; i += 2) set(app, td_select(digits, 0, (i + 2) % 6), 9);
    encode(app, &c, last);
    submit(app, first);
    submit(app, last);
    discard(app, skipped);
    assert_tensor_holds(app, digits, WORDS(9, 2, 9, 4, 9));
    td_program_destroy(c.program);
}

static td_status look_up(td_context *context, void *user, td_error *error) {
    counter *c = user;
    return td_assign(c->total, td_take(td_iota(context, TD_I32, TD_DIMS(10)), c->digit, 0), error);
}

static void bad_index_reaches_a_renderer_that_never_reads(void **state) {
    application *app = *state;
    counter c = {zero(app), zero(app), NULL};
    c.program = td_record(app->context, look_up, &c, &app->error);
    td_stats before = stats_of(app->context);
    int faults = 0;
    for (int frame = 0; frame < 12; frame++) {
        WGPUCommandEncoder encoder = new_encoder(app);
        set(app, c.digit, frame == 3 ? 77 : frame % 10);
        for (int encodes = 0; encodes < 2;) {
            if (td_program_encode(c.program, encoder, &app->error) == TD_OK) {
                encodes++;
                continue;
            }
            FAILS(app, app->error.status, TD_ERROR_INDEX, "77");
            assert_in_range(frame, 4, 5);
            assert_int_equal(faults++, 0);
        }
        submit(app, encoder);
        // As a display would.
        wgpuDevicePoll(app->device, true, NULL);
    }
    assert_int_equal(faults, 1);
    assert_int_equal(stats_of(app->context).bytes_downloaded, before.bytes_downloaded);
    assert_tensor_holds(app, c.total, WORDS(1));
    td_program_destroy(c.program);
}

static void keep_error(void *kept, const td_error *error) { *(td_error *)kept = *error; }

static void lent_device_reports_the_applications_errors(void **state) {
    application *app = *state;
    td_context *lender = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .driver = TD_DRIVER_WGPU_NATIVE},
        &app->error);
    td_device_handles lent = {.struct_size = sizeof lent};
    td_error kept = {TD_OK};
    SUCCEEDS(app, td_context_lend(lender, &lent, &app->error));
    SUCCEEDS(app, td_context_set_error_handler(lender, keep_error, &kept, &app->error));
    wgpuBufferRelease(wgpuDeviceCreateBuffer(
        lent.device,
        &(WGPUBufferDescriptor){.size = 4, .usage = WGPUBufferUsage_MapRead | WGPUBufferUsage_Storage}));
    assert_int_equal(kept.status, TD_ERROR_DEVICE);
    assert_non_null(strstr(kept.message, "MAP"));
    assert_tensor_holds(app, td_negative(td_from_host(lender, TD_I32, TD_DIMS(1), WORDS(5))), WORDS(-5));
    td_context_destroy(lender);
    FAILS(app, td_context_set_error_handler(app->context, keep_error, &kept, &app->error), TD_ERROR_STATE,
          "application's");
}

static void contexts_on_one_device_exchange_tensors_without_the_host(void **state) {
    application *app = *state;
    td_context_desc desc = adopting(app);
    desc.limits.buffer_bytes = 1024;
    td_context *other = td_context_create(&desc, &app->error);
    int16_t expected[1001];
    for (int i = 0; i < 1001; i++) expected[i] = (int16_t)i;
    td_stats before = stats_of(app->context);
    td_scope scope = td_scope_begin(app->context);
    td_tensor *there = td_to_context(td_iota(app->context, TD_I16, TD_DIMS(1001)), other, TD_LAYOUT_PACKED);
    td_scope_end(scope, NULL);
    // It takes the buffer that the first has left.
    td_tensor *zeros = td_negative(td_zeros(app->context, TD_I16, TD_DIMS(1001)));
    SUCCEEDS(app, td_eval(&zeros, 1, &app->error));
    td_tensor *back = td_to_context(there, app->context, TD_LAYOUT_KEPT);
    assert_int_equal(stats_of(app->context).bytes_downloaded, before.bytes_downloaded);
    assert_int_equal(stats_of(other).bytes_downloaded + stats_of(other).bytes_uploaded, 0);
    assert_tensor_holds(app, back, expected, sizeof expected);
    td_tensor *blocks = td_quantize(td_iota(app->context, TD_F32, TD_DIMS(3, 32)), TD_Q8_0);
    float values[96];
    SUCCEEDS(app, td_read(blocks, values, sizeof values, &app->error));
    assert_tensor_holds(app, td_to_context(blocks, other, TD_LAYOUT_PACKED), values, sizeof values);
    td_tensor *wrong = td_take(back, td_from_host(app->context, TD_I32, TD_DIMS(1), WORDS(1001)), 0);
    FAILS(app, td_check(td_to_context(wrong, other, TD_LAYOUT_PACKED), &app->error), TD_ERROR_INDEX, "1001");
    td_context_destroy(other);
}

static void lent_device_can_be_adopted(void **state) {
    application *app = *state;
    td_context *lender = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .driver = TD_DRIVER_WGPU_NATIVE},
        &app->error);
    td_device_handles lent = {.struct_size = sizeof lent};
    SUCCEEDS(app, td_context_lend(lender, &lent, &app->error));
    td_context *borrower = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .device = lent.device}, &app->error);
    td_buffer_view view = {.struct_size = sizeof view};
    SUCCEEDS(app, td_export(td_from_host(lender, TD_I32, TD_DIMS(2), WORDS(5, 6)), 0, &view, &app->error));
    assert_tensor_holds(app, td_import(borrower, &view), WORDS(5, 6));
    td_context_destroy(borrower);
    td_context_destroy(lender);
}

static void note_read(void *user, const td_error *error) {
    *(int *)user += error ? (int)error->status : 1000;
}

static void reported_loss_fails_reads_once_and_later_calls(void **state) {
    application *app = *state;
    td_context_desc desc = adopting(app);
    td_context *context = td_context_create(&desc, &app->error);
    td_tensor *x = td_from_host(context, TD_I32, TD_DIMS(1), WORDS(5));
    int32_t value;
    int outcomes = 0;
    SUCCEEDS(app, td_read_async(x, &value, sizeof value, note_read, &outcomes, &app->error));
    td_context_report_loss(context, "unplugged");
    td_poll(context);
    assert_int_equal(outcomes, TD_ERROR_DEVICE_LOST);
    FAILS(app, td_read(td_negative(x), &value, sizeof value, &app->error), TD_ERROR_DEVICE_LOST, "unplugged");
    td_context_destroy(context);
    assert_int_equal(outcomes, TD_ERROR_DEVICE_LOST);
}

static void lock_device(void *mutex, bool acquire) {
    (acquire ? pthread_mutex_lock : pthread_mutex_unlock)(mutex);
}

static void *count_up(void *desc) {
    td_context *context = td_context_create(desc, NULL);
    int32_t value = 0;
    for (int i = 0; i < 100; i++)
        td_read(td_add(td_from_host(context, TD_I32, TD_DIMS(1), &value, 4), td_scalar_int(context, 1)),
                &value, 4, NULL);
    td_context_destroy(context);
    return value == 100 ? desc : NULL;
}

static void contexts_on_two_threads_share_a_device(void **state) {
    pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    td_context_desc desc = adopting(*state);
    desc.lock = lock_device;
    desc.lock_user = &mutex;
    pthread_t other;
    void *ours, *theirs;
    assert_int_equal(pthread_create(&other, NULL, count_up, &desc), 0);
    ours = count_up(&desc);
    pthread_join(other, &theirs);
    assert_true(ours && theirs);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_encode_sees_the_write_before_it),
        cmocka_unit_test(write_to_the_state_lands_between_two_encoders),
        cmocka_unit_test(one_program_feeds_another_in_one_encoder),
        cmocka_unit_test(pending_reader_gets_the_value_from_before_the_encode),
        cmocka_unit_test(pending_reader_of_an_input_does_not_disturb_an_earlier_encode),
        cmocka_unit_test(assignment_between_two_encodes_is_an_error_not_a_wrong_order),
        cmocka_unit_test(flush_delivers_a_write_to_an_imported_buffer),
        cmocka_unit_test(discarded_encoder_loses_no_write),
        cmocka_unit_test(discarding_brings_back_only_what_no_later_write_replaced),
        cmocka_unit_test(lent_device_reports_the_applications_errors),
        cmocka_unit_test(contexts_on_one_device_exchange_tensors_without_the_host),
        cmocka_unit_test(bad_index_reaches_a_renderer_that_never_reads),
        cmocka_unit_test(lent_device_can_be_adopted),
        cmocka_unit_test(reported_loss_fails_reads_once_and_later_calls),
        cmocka_unit_test(contexts_on_two_threads_share_a_device),
    };
    return cmocka_run_group_tests(tests, start_application, end_application);
}
