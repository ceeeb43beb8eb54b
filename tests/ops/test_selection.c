// The forms of the ops that the Python binding does not reach.
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

#include "treadle.h"

#define INTEGERS(context, ...) integers(context, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))
#define EXPECT(x, ...) expect(x, (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}))

static td_tensor *integers(td_context *context, const int64_t *values, size_t size) {
    return td_from_host(context, TD_I64, TD_DIMS((int64_t)(size / sizeof *values)), values, size);
}

static void expect(td_tensor *x, const int64_t *values, size_t size) {
    int64_t got[16];
    td_error error;
    if (td_read(x, got, size, &error) != TD_OK) fail_msg("%s", error.message);
    assert_memory_equal(got, values, size);
}

static int open_context(void **state) { return (*state = td_context_create(NULL, NULL)) ? 0 : -1; }

static int close_context(void **state) {
    td_context_destroy(*state);
    return 0;
}

static void padded_forms_fill_with_zeros_or_cut_off(void **state) {
    td_tensor *x = INTEGERS(*state, 0, 7, 0, 5, 7, 0), *count, *indices, *inverse, *counts;
    EXPECT(td_nonzero_padded(td_reshape(x, TD_DIMS(2, 3)), 4, &count), 0, 1, 1, 0, 1, 0, 1, 0);
    EXPECT(count, 3);
    EXPECT(td_compress_padded(x, td_astype(x, TD_BOOL), 2, &count), 7, 5);
    EXPECT(count, 3);
    EXPECT(td_repeat_by_padded(INTEGERS(*state, 4, 5, 6), INTEGERS(*state, 2, 0, 1), 0, 5, NULL), 4, 4, 6, 0,
           0);
    EXPECT(td_unique_padded(x, 4, &indices, &inverse, &counts, &count), 0, 5, 7, 0);
    EXPECT(indices, 0, 3, 1, 0);
    EXPECT(inverse, 0, 2, 0, 1, 2, 0);
    EXPECT(counts, 3, 1, 2, 0);
    EXPECT(count, 3);
    EXPECT(td_unique_padded(td_slice(x, 0, 0, 0, 1), 2, NULL, NULL, &counts, &count), 0, 0);
    EXPECT(counts, 0, 0);
    EXPECT(count, 0);
    assert_int_equal(td_check(td_nonzero_padded(x, -1, NULL), NULL), TD_ERROR_ARGUMENT);
}

typedef struct {
    int calls;
    td_status status;
    size_t count;
    td_tensor *last;
} arrival;

static void arrive(void *user, td_tensor *const *results, size_t count, const td_error *error) {
    arrival *seen = user;
    *seen = (arrival){seen->calls + 1, error ? error->status : TD_OK, count,
                      count ? td_retain(results[count - 1]) : NULL};
}

static void async_forms_use_the_values_at_the_call(void **state) {
    td_tensor *x = td_variable(INTEGERS(*state, 0, 7, 0, 5, 7, 0));
    arrival nonzero = {0}, compress = {0}, unique = {0};
    assert_int_equal(td_nonzero_async(x, arrive, &nonzero, NULL), TD_OK);
    assert_int_equal(td_compress_async(x, td_astype(x, TD_BOOL), arrive, &compress, NULL), TD_OK);
    assert_int_equal(td_unique_async(x, arrive, &unique, NULL), TD_OK);
    assert_int_equal(td_assign(x, td_scalar_int(*state, 1), NULL), TD_OK);
    assert_int_equal(td_synchronize(*state, NULL), TD_OK);
    assert_true(nonzero.calls == 1 && compress.calls == 1 && unique.calls == 1 && unique.count == 4);
    EXPECT(nonzero.last, 1, 3, 4);
    EXPECT(compress.last, 7, 5, 7);
    EXPECT(unique.last, 3, 1, 2);
    td_release(nonzero.last);
    td_release(compress.last);
    td_release(unique.last);
}

static void a_fault_reaches_the_callback(void **state) {
    td_tensor *x = INTEGERS(*state, 1, -1);
    arrival seen = {0};
    td_status status = td_repeat_by_async(x, x, 0, arrive, &seen, NULL);
    td_synchronize(*state, NULL);
    assert_int_equal(seen.calls, status == TD_OK);
    assert_int_equal(seen.calls ? seen.status : status, TD_ERROR_ARGUMENT);
    assert_int_equal(seen.count, 0);
}

static void ending_the_context_calls_back_once(void **state) {
    (void)state;
    td_context *context = td_context_create(NULL, NULL);
    arrival seen = {0};
    assert_int_equal(td_nonzero_async(INTEGERS(context, 1, 0), arrive, &seen, NULL), TD_OK);
    td_context_destroy(context);
    assert_int_equal(seen.calls, 1);
    td_release(seen.last);
}

static td_status count_nonzero_in_place(td_context *context, void *user, td_error *error) {
    (void)context;
    arrival seen = {0};
    assert_int_equal(td_check(td_nonzero(user), NULL), TD_ERROR_STATE);
    assert_int_equal(td_nonzero_async(user, arrive, &seen, NULL), TD_ERROR_STATE);
    return td_assign(user, td_select(td_nonzero_padded(user, 4, NULL), 0, 0), error);
}

static void only_the_padded_form_can_be_recorded(void **state) {
    td_tensor *x = td_variable(INTEGERS(*state, 0, 0, 9, 9));
    td_program *program = td_record(td_context_of(x), count_nonzero_in_place, x, NULL);
    assert_int_equal(td_program_run(program, NULL), TD_OK);
    EXPECT(x, 2, 3, 0, 0);
    assert_int_equal(td_program_run(program, NULL), TD_OK);
    EXPECT(x, 0, 1, 0, 0);
    td_program_destroy(program);
}

static void unstack_and_meshgrid_give_views(void **state) {
    td_tensor *lines[] = {INTEGERS(*state, 1, 2, 3), INTEGERS(*state, 8, 9)}, *grids[2], *parts[3];
    assert_int_equal(td_meshgrid(lines, 2, true, grids, NULL), TD_OK);
    EXPECT(grids[0], 1, 2, 3, 1, 2, 3);
    EXPECT(grids[1], 8, 8, 8, 9, 9, 9);
    assert_int_equal(td_meshgrid(lines, 2, false, grids, NULL), TD_OK);
    assert_int_equal(td_unstack(grids[0], -1, parts, 3, NULL), TD_ERROR_ARGUMENT);
    assert_int_equal(td_unstack(grids[0], 0, parts, 3, NULL), TD_OK);
    EXPECT(parts[2], 3, 3);
    assert_true(td_shares_storage(parts[2], lines[0]));
}

static void poison_and_null_pass_to_every_result(void **state) {
    td_tensor *good = INTEGERS(*state, 0, 1), *extra[4];
    td_pool_desc pool = {.struct_size = sizeof pool, .kernel = TD_DIMS(1)};
    for (int turn = 0; turn < 2; turn++) {
        td_tensor *bad = turn ? NULL : td_poison(*state, TD_ERROR_IO, "the cause"), *pair[] = {good, bad};
        td_tensor *results[] = {
            td_concat(pair, 2, 0),
            td_stack(pair, 2, 0),
            td_tile(bad, TD_DIMS(2)),
            td_repeat(bad, 2, 0),
            td_roll(bad, TD_DIMS(1), TD_ALL_AXES),
            td_pad(bad, TD_DIMS(1), TD_DIMS(1), TD_PAD_EDGE, NULL),
            td_tril(bad, 0),
            td_diff(bad, 1, 0, good, NULL),
            td_take(good, bad, 0),
            td_take_along_axis(bad, good, 0),
            td_index(good, pair, 2, TD_DIMS(0, 1)),
            td_scatter(good, pair, 1, TD_DIMS(0), bad, TD_SCATTER_ADD),
            td_scatter_mask(good, bad, good),
            td_scatter_along_axis(good, bad, 0, good, TD_SCATTER_SET),
            td_nonzero(bad),
            td_compress(good, bad),
            td_repeat_by(bad, good, 0),
            td_unique_padded(bad, 1, NULL, &extra[0], NULL, &extra[1]),
            td_sort(bad, 0, false),
            td_top_k(bad, 1, 0, true, &extra[2]),
            td_searchsorted(good, bad, false),
            td_cumulative_max(bad, 0),
            td_random_normal(0, bad, TD_F32, TD_NO_DIMS),
            td_conv2d(good, bad, NULL, NULL),
            td_max_pool1d(bad, &pool, &extra[3]),
            td_avg_pool2d(bad, &pool),
            td_resize_bilinear(bad, 1, 1, false),
            td_batch_norm(bad, NULL, NULL, NULL, NULL, 0),
        };
        td_status cause = td_check(bad, NULL);
        for (size_t i = 0; i < sizeof results / sizeof(td_tensor *); i++)
            assert_int_equal(td_check(results[i], NULL), cause);
        for (size_t i = 0; i < 4; i++) assert_int_equal(td_check(extra[i], NULL), cause);
        assert_int_equal(td_unique_async(bad, arrive, NULL, NULL), cause);
    }
}

typedef struct {
    long left, live;
} failing_allocator;

static void *resize_or_fail(void *user, void *memory, size_t size) {
    failing_allocator *counts = user;
    if (size && counts->left-- == 0) return NULL;
    counts->live += (size > 0) - (memory != NULL);
    if (size) return realloc(memory, size);
    free(memory);
    return NULL;
}

// The parts sum to 4, 3, 10, 12 and 1.
static td_tensor *use_each_family(td_context *context) {
    td_tensor *x = INTEGERS(context, 3, 1, 3, 0), *counts, *places;
    td_pool_desc pool = {.struct_size = sizeof pool, .kernel = TD_DIMS(3), .padding = TD_DIMS(1)};
    td_tensor *image = td_reshape(td_pad(x, TD_DIMS(1), TD_DIMS(0), TD_PAD_WRAP, NULL), TD_DIMS(1, 1, 5));
    td_unique(x, NULL, NULL, &counts);
    td_top_k(td_roll(x, TD_DIMS(1), TD_DIMS(0)), 1, 0, false, &places);
    td_tensor *parts[] = {
        counts,
        td_compress(td_cumulative_sum(x, 0, TD_I64, false),
                    td_equal(td_iota(context, TD_I64, TD_DIMS(4)), places)),
        td_scatter(x, &x, 1, TD_DIMS(0), x, TD_SCATTER_MAXIMUM),
        td_reshape(td_conv1d(td_max_pool1d(image, &pool, NULL), td_ones(context, TD_I64, TD_DIMS(2, 1, 1)),
                             NULL, NULL),
                   TD_DIMS(-1)),
        td_random_integers(0, places, TD_I64, TD_DIMS(1), 1, 2),
    };
    return td_sum(td_concat(parts, sizeof parts / sizeof(td_tensor *), 0), TD_ALL_AXES, false);
}

static void a_failed_allocation_is_an_error_or_harmless(void **state) {
    (void)state;
    for (long nth = 0;; nth++) {
        failing_allocator counts = {nth, 0};
        td_context_desc desc = {
            .struct_size = sizeof desc, .backend = TD_BACKEND_CPU, .allocator = {resize_or_fail, &counts}};
        td_context *context = td_context_create(&desc, NULL);
        int64_t sum = 0;
        td_error error;
        if (context && td_read(use_each_family(context), &sum, sizeof sum, &error) == TD_OK)
            assert_int_equal(sum, 30);
        else if (context && error.status != TD_ERROR_MEMORY)
            fail_msg("allocation %ld: %s", nth, error.message);
        td_context_destroy(context);
        assert_int_equal(counts.live, 0);
        if (counts.left >= 0) break;
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(padded_forms_fill_with_zeros_or_cut_off),
        cmocka_unit_test(async_forms_use_the_values_at_the_call),
        cmocka_unit_test(a_fault_reaches_the_callback),
        cmocka_unit_test(ending_the_context_calls_back_once),
        cmocka_unit_test(only_the_padded_form_can_be_recorded),
        cmocka_unit_test(unstack_and_meshgrid_give_views),
        cmocka_unit_test(poison_and_null_pass_to_every_result),
        cmocka_unit_test(a_failed_allocation_is_an_error_or_harmless),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
