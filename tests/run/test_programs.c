#include "run/engine.h"

typedef struct {
    td_tensor *total, *input, *other, *leaked;
} step_data;

static td_status accumulate(td_context *context, void *user, td_error *error) {
    (void)context;
    step_data *data = user;
    return td_assign(data->total, td_add(data->total, td_multiply(data->input, data->other)), error);
}

static step_data start(td_context *context) {
    return (step_data){td_variable(ints(context, INTS(1, 2))), td_variable(ints(context, INTS(10))),
                       td_negative(ints(context, INTS(-1, -2))), NULL};
}

static void a_run_compiles_and_allocates_nothing(void **state) {
    step_data data = start(*state);
    td_program *program = td_record(*state, accumulate, &data, NULL);
    assert_ints(data.total, INTS(1, 2));
    td_stats before = stats_of(*state);
    for (int32_t input = 1; input <= 4; input++) {
        ASSERT_OK(td_write(data.input, &input, sizeof input, NULL));
        ASSERT_OK(td_program_run(program, NULL));
    }
    td_stats after = stats_of(*state);
    assert_int_equal(after.dispatches - before.dispatches, 4);
    assert_int_equal(after.kernels_compiled, before.kernels_compiled);
    assert_int_equal(after.buffers_created, before.buffers_created);
    assert_ints(data.total, INTS(11, 22));
    td_program_destroy(program);
}

static void a_run_leaves_pending_readers_their_value_and_follows_pending_writes(void **state) {
    step_data data = start(*state);
    td_program *program = td_record(*state, accumulate, &data, NULL);
    td_tensor *doubled = td_add(data.total, data.total);
    ASSERT_OK(td_assign(data.input, td_scalar_int(*state, 100), NULL));
    ASSERT_OK(td_program_run(program, NULL));
    assert_ints(data.total, INTS(101, 202));
    assert_ints(doubled, INTS(2, 4));
    td_program_destroy(program);
}

static void a_snapshot_that_a_step_reads_stays_as_it_was(void **state) {
    step_data data = start(*state);
    data.other = td_snapshot(data.total);
    td_program *program = td_record(*state, accumulate, &data, NULL);
    for (int run = 0; run < 2; run++) ASSERT_OK(td_program_run(program, NULL));
    assert_ints(data.total, INTS(21, 42));
    td_program_destroy(program);
}

static td_status swap(td_context *context, void *user, td_error *error) {
    (void)context;
    step_data *data = user;
    td_tensor *first = td_snapshot(data->total);
    td_status status = td_assign(data->total, data->other, error);
    data->leaked = td_retain(td_negative(data->total));
    return status == TD_OK ? td_assign(data->other, first, error) : status;
}

static void a_step_may_swap_variables_but_its_results_stay_inside(void **state) {
    step_data data = start(*state);
    data.other = td_variable(ints(*state, INTS(8, 9)));
    td_program *program = td_record(*state, swap, &data, NULL);
    for (int run = 0; run < 3; run++) ASSERT_OK(td_program_run(program, NULL));
    ASSERT_FAILS(td_eval(&data.leaked, 1, &error), TD_ERROR_STATE, "inside a recorded step");
    assert_ints(data.total, INTS(8, 9));
    assert_ints(data.other, INTS(1, 2));
    td_release(data.leaked);
    td_program_destroy(program);
}

static td_status assign_then_read(td_context *context, void *user, td_error *error) {
    step_data *data = user;
    int32_t value;
    ASSERT_OK(td_assign(data->total, td_scalar_int(context, 0), error));
    return td_read(data->input, &value, sizeof value, error);
}

static void a_step_that_fails_changes_nothing(void **state) {
    step_data data = start(*state);
    ASSERT_FAILS(td_record(*state, assign_then_read, &data, &error) ? TD_OK : error.status, TD_ERROR_STATE,
                 "read: not allowed");
    assert_ints(data.total, INTS(1, 2));
}

static td_status append(td_context *context, void *user, td_error *error) {
    step_data *data = user;
    td_status status =
        td_assign_at(data->total, 0, data->input, td_add(data->input, td_scalar_int(context, 50)), error);
    return status == TD_OK ? td_assign(data->input, td_add(data->input, td_scalar_int(context, 1)), error)
                           : status;
}

static void a_part_that_does_not_fit_fails_the_reads_until_the_variable_is_overwritten(void **state) {
    step_data data = {.total = td_flip(td_variable(ints(*state, INTS(0, 0, 0))), TD_ALL_AXES),
                      .input = td_variable(ints(*state, INTS(1)))};
    int32_t values[3];
    td_program *program = td_record(*state, append, &data, NULL);
    for (int run = 0; run < 2; run++) ASSERT_OK(td_program_run(program, NULL));
    assert_ints(data.total, INTS(0, 51, 52));
    ASSERT_OK(td_program_run(program, NULL));
    for (int read = 0; read < 2; read++)
        ASSERT_FAILS(td_read(data.total, values, sizeof values, &error), TD_ERROR_INDEX,
                     "the start 3 is out of bounds");
    ASSERT_OK(td_write(data.total, INTS(7, 8, 9), NULL));
    ASSERT_OK(td_write(data.input, INTS(0), NULL));
    ASSERT_OK(td_program_run(program, NULL));
    assert_ints(data.total, INTS(50, 8, 9));
    td_program_destroy(program);
}

static void a_program_outlives_its_handles_and_its_context(void **state) {
    td_scope scope = td_scope_begin(*state);
    step_data data = start(*state);
    td_program *program = td_record(*state, accumulate, &data, NULL);
    td_tensor *total = td_scope_end(scope, data.total);
    ASSERT_OK(td_program_run(program, NULL));
    assert_ints(total, INTS(11, 22));
    td_context_destroy(*state);
    *state = NULL;
    ASSERT_FAILS(td_program_run(program, &error), TD_ERROR_STATE, "destroyed");
    td_program_destroy(program);
}

static void a_bad_index_fails_only_what_depends_on_it(void **state) {
    enum { MORE_THAN_SLOTS = 70 };
    td_tensor *table = ints(*state, INTS(4, 5, 6)), *good[MORE_THAN_SLOTS];
    for (int i = 0; i < MORE_THAN_SLOTS; i++)
        assert_ints(good[i] = td_take(table, ints(*state, INTS(-1)), 0), INTS(6));
    td_tensor *bad = td_take(table, ints(*state, INTS(-4)), 0);
    ASSERT_OK(td_eval(&bad, 1, NULL));
    int32_t value;
    ASSERT_FAILS(td_read(td_negative(bad), &value, sizeof value, &error), TD_ERROR_INDEX,
                 "take: index -4 is out of bounds");
    ASSERT_FAILS(td_read(td_abs(bad), &value, sizeof value, &error), TD_ERROR_INDEX,
                 "for an axis of length 3");
    for (int i = 0; i < MORE_THAN_SLOTS; i++) assert_ints(good[i], INTS(6));
}

static void compiling_ahead_runs_nothing_and_leaves_nothing_to_compile(void **state) {
    td_tensor *x = ints(*state, INTS(2, -3)), *cubes = td_multiply(td_square(x), x);
    ASSERT_OK(td_compile(&cubes, 1, NULL));
    td_stats compiled = stats_of(*state);
    assert_int_equal(compiled.dispatches, 0);
    assert_ints(cubes, INTS(8, -27));
    assert_int_equal(stats_of(*state).kernels_compiled, compiled.kernels_compiled);
}

static td_status look_up(td_context *context, void *user, td_error *error) {
    (void)context;
    step_data *data = user;
    return td_assign(data->total, td_take(data->other, data->input, 0), error);
}

static void a_check_tells_of_a_bad_index_once_without_a_read(void **state) {
    step_data data = start(*state);
    td_program *program = td_record(*state, look_up, &data, NULL);
    ASSERT_OK(td_program_check(program, NULL));
    ASSERT_OK(td_program_run(program, NULL));
    td_error error;
    for (int call = 0; call < 4; call++) {
        assert_int_equal(td_program_check(program, &error), call == 1 ? TD_ERROR_INDEX : TD_OK);
        ASSERT_OK(td_synchronize(*state, NULL));
    }
    assert_non_null(strstr(error.message, "10"));
    assert_int_equal(td_read(data.total, (int32_t[2]){0}, 8, NULL), TD_ERROR_INDEX);
    td_program_destroy(program);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_run_compiles_and_allocates_nothing),
        ENGINE_TEST(a_run_leaves_pending_readers_their_value_and_follows_pending_writes),
        ENGINE_TEST(a_snapshot_that_a_step_reads_stays_as_it_was),
        ENGINE_TEST(a_step_may_swap_variables_but_its_results_stay_inside),
        ENGINE_TEST(a_step_that_fails_changes_nothing),
        ENGINE_TEST(a_part_that_does_not_fit_fails_the_reads_until_the_variable_is_overwritten),
        ENGINE_TEST(a_program_outlives_its_handles_and_its_context),
        ENGINE_TEST(a_bad_index_fails_only_what_depends_on_it),
        ENGINE_TEST(a_check_tells_of_a_bad_index_once_without_a_read),
        ENGINE_TEST(compiling_ahead_runs_nothing_and_leaves_nothing_to_compile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
