#include <stdio.h>
#include <unistd.h>

#include "interop/application.h"

static int start(void **state) {
    application *app = *state = calloc(1, sizeof *app);
    return (app->context = td_context_create(NULL, &app->error)) ? 0 : -1;
}

static int end(void **state) {
    td_context_destroy(((application *)*state)->context);
    free(*state);
    return 0;
}

static const int32_t twelve[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};

static td_tensor *strided(application *app, td_dims shape, td_dims strides, int64_t offset) {
    return td_from_host_strided(app->context, TD_I32, shape, strides, offset, twelve, sizeof twelve);
}

static void any_layout_goes_in(void **state) {
    application *app = *state;
    assert_tensor_holds(app, strided(app, TD_DIMS(2, 3), td_column_major(TD_DIMS(2, 3)), 1),
                        WORDS(1, 3, 5, 2, 4, 6));
    assert_tensor_holds(app, strided(app, TD_DIMS(2, 2), TD_DIMS(0, -1), 3), WORDS(3, 2, 3, 2));
    uint64_t before = stats_of(app->context).bytes_uploaded;
    assert_tensor_holds(app, strided(app, TD_DIMS(2, 2), TD_DIMS(-7, 3), 8), WORDS(8, 11, 1, 4));
    assert_int_equal(stats_of(app->context).bytes_uploaded - before, 16);
    assert_tensor_holds(app, strided(app, TD_NO_DIMS, TD_NO_DIMS, 11), WORDS(11));
    assert_tensor_holds(app, strided(app, TD_DIMS(0, 3), TD_DIMS(99, 99), 99), twelve, 0);
    FAILS(app, td_check(strided(app, TD_DIMS(2, 3), TD_DIMS(10, 1), 0), &app->error), TD_ERROR_INDEX,
          "48 bytes");
}

static void any_layout_comes_out(void **state) {
    application *app = *state;
    td_tensor *x = td_from_host(app->context, TD_I32, TD_DIMS(2, 3), WORDS(1, 2, 3, 4, 5, 6));
    int32_t columns[6], gaps[10] = {0};
    SUCCEEDS(app, td_read_strided(x, td_column_major(td_shape(x)), 0, columns, sizeof columns, &app->error));
    assert_memory_equal(columns, ((int32_t[]){1, 4, 2, 5, 3, 6}), sizeof columns);
    SUCCEEDS(app, td_read_strided(x, TD_DIMS(-1, 4), 1, gaps, sizeof gaps, &app->error));
    assert_memory_equal(gaps, ((int32_t[]){4, 1, 0, 0, 5, 2, 0, 0, 6, 3}), sizeof gaps);
    FAILS(app, td_read_strided(x, TD_DIMS(1, 1), 0, gaps, sizeof gaps, &app->error), TD_ERROR_ARGUMENT,
          "share a place");
    FAILS(app, td_read_strided(x, TD_DIMS(3, 1), 1, columns, sizeof columns, &app->error), TD_ERROR_INDEX,
          "24 bytes");
}

typedef struct {
    const size_t *sizes;
    size_t done;
} lending;

static td_status lend_twelve(void *user, const void **bytes, size_t *size, td_error *error) {
    (void)error;
    lending *self = user;
    if (*self->sizes == SIZE_MAX) return TD_ERROR_IO;
    *bytes = (const char *)twelve + self->done;
    self->done += *size = *self->sizes++;
    return TD_OK;
}

static td_tensor *lent(application *app, size_t first, size_t second) {
    lending pieces = {(size_t[]){first, second}, 0};
    return td_from_lender(app->context, TD_I32, TD_DIMS(12), lend_twelve, &pieces);
}

static void lent_pieces_are_joined_and_checked(void **state) {
    application *app = *state;
    assert_tensor_holds(app, lent(app, 8, 40), twelve, sizeof twelve);
    FAILS(app, td_check(lent(app, 6, 42), &app->error), TD_ERROR_ARGUMENT,
          "a piece of 6 bytes, where 48 are left");
    FAILS(app, td_check(lent(app, 8, 44), &app->error), TD_ERROR_ARGUMENT,
          "a piece of 44 bytes, where 40 are left");
    FAILS(app, td_check(lent(app, 8, 0), &app->error), TD_ERROR_ARGUMENT, "a piece of 0 bytes");
    FAILS(app, td_check(lent(app, 8, SIZE_MAX), &app->error), TD_ERROR_IO, "the callback failed at byte 8");
    FAILS(app, td_check(td_from_lender(app->context, TD_I32, TD_DIMS(1), NULL, NULL), &app->error),
          TD_ERROR_ARGUMENT, "the callback is NULL");
}

static void file_is_read_from_an_offset(void **state) {
    application *app = *state;
    char path[] = "treadle-test-XXXXXX";
    int descriptor = mkstemp(path);
    assert_int_equal(write(descriptor, twelve, sizeof twelve), sizeof twelve);
    close(descriptor);
    td_tensor *x = td_from_file(app->context, TD_I32, TD_DIMS(2), path, 40),
              *cut = td_from_file(app->context, TD_I32, TD_DIMS(3), path, 40);
    remove(path);
    assert_tensor_holds(app, x, WORDS(10, 11));
    FAILS(app, td_check(cut, &app->error), TD_ERROR_IO, "has 48 bytes");
    FAILS(app, td_check(td_from_file(app->context, TD_I32, TD_DIMS(2), path, 0), &app->error), TD_ERROR_IO,
          path);
}

static void move_packs_or_keeps_the_layout_and_is_counted(void **state) {
    application *app = *state;
    td_context *cpu = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .backend = TD_BACKEND_CPU}, NULL);
    td_tensor *column =
        td_select(td_from_host(app->context, TD_I32, TD_DIMS(3, 4), twelve, sizeof twelve), 1, 2);
    uint64_t before = stats_of(app->context).bytes_downloaded;
    assert_ptr_equal(td_to_context(column, app->context, TD_LAYOUT_PACKED), column);
    td_tensor *packed = td_to_context(column, cpu, TD_LAYOUT_PACKED),
              *kept = td_to_context(column, cpu, TD_LAYOUT_KEPT);
    assert_int_equal(stats_of(app->context).bytes_downloaded - before, 12 + 48);
    assert_int_equal(stats_of(cpu).bytes_uploaded, 12 + 48);
    assert_int_equal(td_strides(packed).values[0], 1);
    assert_int_equal(td_strides(kept).values[0], 4);
    assert_int_equal(td_offset(kept), 2);
    assert_tensor_holds(app, td_to_context(td_add(packed, kept), app->context, TD_LAYOUT_PACKED),
                        WORDS(4, 12, 20));
    assert_int_equal(
        td_rank(td_to_context(td_zeros(cpu, TD_F32, TD_DIMS(0, 2)), app->context, TD_LAYOUT_KEPT)), 2);
    FAILS(app, td_check(td_to_context(td_select(column, 3, 0), cpu, TD_LAYOUT_PACKED), &app->error),
          TD_ERROR_AXIS, "select");
    td_context_destroy(cpu);
}

static void quantized_view_moves_in_either_layout(void **state) {
    application *app = *state;

    td_context *cpu = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .backend = TD_BACKEND_CPU}, NULL);
    // Two Q8_0 blocks, each a float16 scale (here 1 and 2) and 32 bytes.
    const uint8_t blocks[68] = {[1] = 0x3c, [3] = 5, [35] = 0x40, [37] = 7};
    td_tensor *all = td_from_host(app->context, TD_Q8_0, TD_DIMS(2, 32), blocks, sizeof blocks);
    assert_int_equal(td_dtype_of(td_to_context(all, cpu, TD_LAYOUT_PACKED)), TD_Q8_0);
    assert_tensor_holds(app, td_to_context(td_select(all, 1, 1), cpu, TD_LAYOUT_PACKED), FLOATS(5, 14));
    assert_tensor_holds(app, td_to_context(td_select(all, 1, 1), cpu, TD_LAYOUT_KEPT), FLOATS(5, 14));
    td_context_destroy(cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_layout_goes_in),
        cmocka_unit_test(any_layout_comes_out),
        cmocka_unit_test(lent_pieces_are_joined_and_checked),
        cmocka_unit_test(file_is_read_from_an_offset),
        cmocka_unit_test(move_packs_or_keeps_the_layout_and_is_counted),
        cmocka_unit_test(quantized_view_moves_in_either_layout),
    };
    return cmocka_run_group_tests(tests, start, end);
}
