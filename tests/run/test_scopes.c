// Runs on: gpu cpu
#include "run/engine.h"

static void a_scope_frees_all_but_what_it_keeps(void **state) {
    td_context *context = *state;
    td_scope outer = td_scope_begin(context), inner = td_scope_begin(context);
    td_tensor *x = ints(context, INTS(1, 2)), *sum = td_add(x, ints(context, INTS(10, 20)));
    assert_ptr_equal(td_scope_end(inner, sum), sum);
    assert_ints(sum, INTS(11, 22));
    assert_true(stats_of(context).bytes_live > 0);
    td_scope_end(outer, NULL);
    assert_int_equal(stats_of(context).bytes_live, 0);
}

static void a_retained_tensor_outlives_its_scope(void **state) {
    td_scope scope = td_scope_begin(*state);
    td_tensor *retained = td_retain(ints(*state, INTS(3))), *detached = td_detach(ints(*state, INTS(4)));
    td_scope_end(scope, NULL);
    assert_ints(retained, INTS(3));
    assert_ints(detached, INTS(4));
    td_release(retained);
    td_release(detached);
    assert_int_equal(stats_of(*state).bytes_live, 0);
}

static void a_release_without_a_retain_does_nothing(void **state) {
    td_tensor *x = ints(*state, INTS(5));
    td_release(x);
    td_release(NULL);
    assert_ints(x, INTS(5));
}

static void ending_an_outer_scope_ends_the_inner_ones_for_good(void **state) {
    td_scope outer = td_scope_begin(*state), inner = td_scope_begin(*state);
    ints(*state, INTS(1));
    td_scope_end(outer, NULL);
    assert_int_equal(stats_of(*state).bytes_live, 0);
    td_scope_begin(*state);
    td_scope_begin(*state);
    td_tensor *later = ints(*state, INTS(2));
    td_scope_end(inner, NULL);
    td_scope_end(outer, NULL);
    assert_ints(later, INTS(2));
}

static void count_failure(void *calls, const td_error *error) { *(int *)calls += error ? 1 : 100; }

static void what_outlives_its_context_fails_cleanly(void **state) {
    td_tensor *x = td_retain(td_variable(ints(*state, INTS(1, 2))));
    int32_t values[2];
    int calls = 0;
    ASSERT_OK(td_read_async(x, values, sizeof values, count_failure, &calls, NULL));
    td_context_destroy(*state);
    *state = NULL;
    assert_true(calls == 1 || calls == 100);
    ASSERT_POISON(td_add(x, x), TD_ERROR_STATE, "destroyed");
    ASSERT_FAILS(td_read(x, values, sizeof values, &error), TD_ERROR_STATE, "destroyed");
    ASSERT_FAILS(td_assign(x, x, &error), TD_ERROR_STATE, "destroyed");
    assert_null(td_context_of(x));
    td_release(x);
}

static void destroy_context(void *state, const td_error *error) {
    assert_null(error);
    td_context_destroy(*(void **)state);
    *(void **)state = NULL;
}

static void a_callback_may_destroy_the_context_during_a_wait(void **state) {
    int32_t first = 0, second = 0;
    td_tensor *x = ints(*state, INTS(7));
    ASSERT_OK(td_read_async(x, &first, sizeof first, destroy_context, state, NULL));
    td_status status = td_read(x, &second, sizeof second, NULL);
    assert_null(*state);
    assert_int_equal(first, 7);
    assert_true(status != TD_OK || second == 7);
}

static void a_long_chain_is_evaluated_as_it_grows(void **state) {
    enum { STEPS = 100000 };
    td_context *context = *state;
    td_tensor *x = td_retain(ints(context, INTS(0, 5)));
    for (int step = 0; step < STEPS; step++) {
        td_scope scope = td_scope_begin(context);
        td_tensor *next = td_retain(td_add(x, td_scalar_int(context, 1)));
        td_scope_end(scope, NULL);
        td_release(x);
        x = next;
    }
    assert_true(stats_of(context).dispatches > 0);
    assert_ints(x, INTS(STEPS, STEPS + 5));
    assert_true(stats_of(context).plans_built < 8);
    td_release(x);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_scope_frees_all_but_what_it_keeps),
        ENGINE_TEST(a_retained_tensor_outlives_its_scope),
        ENGINE_TEST(a_release_without_a_retain_does_nothing),
        ENGINE_TEST(ending_an_outer_scope_ends_the_inner_ones_for_good),
        ENGINE_TEST(what_outlives_its_context_fails_cleanly),
        ENGINE_TEST(a_callback_may_destroy_the_context_during_a_wait),
        ENGINE_TEST(a_long_chain_is_evaluated_as_it_grows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
