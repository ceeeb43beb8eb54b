// Traced functions from C: what only C can get wrong.
// Runs on: gpu cpu
#include "../run/engine.h"

static td_function *doubling(td_context *context, td_tensor *example) {
    td_tensor *parameter;
    td_function *function = td_function_begin(context, TD_TRACE_SHAPES, &example, 1, &parameter, NULL);
    ASSERT_OK(td_function_end(function, (td_tensor *[]){td_add(parameter, parameter)}, 1, NULL));
    return function;
}

static void a_call_checks_its_arguments(void **state) {
    td_tensor *x = ints(*state, INTS(1, 2)), *result;
    td_function *function = doubling(*state, x);
    ASSERT_FAILS(td_function_call(function, (td_tensor *[]){ints(*state, INTS(1))}, 1, &result, &error),
                 TD_ERROR_SHAPE, "(1,), but must have (2,)");
    ASSERT_FAILS(td_function_call(function, (td_tensor *[]){td_astype(x, TD_F32)}, 1, &result, &error),
                 TD_ERROR_DTYPE, "traced as int32");
    ASSERT_FAILS(td_function_call(function, NULL, 0, &result, &error), TD_ERROR_ARGUMENT, "it takes 1");
    ASSERT_FAILS(td_function_call(function, &x, 1, NULL, &error), TD_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(td_function_vjp(function, &x, 1, &result, &error), TD_ERROR_ARGUMENT, "TD_TRACE_VALUES");
    ASSERT_FAILS(td_function_map(function, &x, 1, &result, &error), TD_ERROR_SHAPE,
                 "no argument has an axis");
    ASSERT_OK(td_function_call(function, &x, 1, &result, NULL));
    assert_ints(result, INTS(2, 4));
    td_function_destroy(function);
}

static void destroying_an_outer_trace_ends_the_inner_ones(void **state) {
    td_tensor *variable = td_variable(ints(*state, INTS(5)));
    td_function *outer = td_function_begin(*state, TD_TRACE_SHAPES, NULL, 0, NULL, NULL);
    td_function *inner = td_function_begin(*state, TD_TRACE_SHAPES, NULL, 0, NULL, NULL);
    ASSERT_OK(td_write(variable, INTS(6), NULL));
    ASSERT_OK(td_flush(*state, NULL));
    ASSERT_FAILS(td_eval(&variable, 1, &error), TD_ERROR_STATE, "not known while tracing");
    ASSERT_FAILS(td_function_end(outer, NULL, 0, &error), TD_ERROR_STATE, "innermost");
    td_function_destroy(outer);
    assert_false(td_is_tracing(*state));
    ASSERT_FAILS(td_function_end(inner, NULL, 0, &error), TD_ERROR_STATE, "innermost");
    td_function_destroy(inner);
    assert_ints(variable, INTS(5));
}

static void functions_and_optimizers_outlast_their_context(void **state) {
    td_tensor *x = ints(*state, INTS(1)), *weight = td_variable(td_astype(x, TD_F32)), *result;
    td_optimizer *optimizer = td_optimizer_create(&weight, 1, NULL, NULL);
    td_function *ended = doubling(*state, x),
                *open = td_function_begin(*state, TD_TRACE_SHAPES, &x, 1, &result, NULL);
    td_context_destroy(*state);
    *state = NULL;
    ASSERT_FAILS(td_function_call(ended, NULL, 0, &result, &error), TD_ERROR_STATE, "destroyed");
    ASSERT_FAILS(td_optimizer_step(optimizer, NULL, 0, &error), TD_ERROR_STATE, "destroyed");
    td_function_destroy(open);
    td_function_destroy(ended);
    td_optimizer_destroy(optimizer);
}

// The sum of the squares of a cache, after the second parameter has been put at its place 1.
static td_tensor *cache_energy(td_tensor *const *parameters, size_t count, void *place) {
    (void)count;
    td_tensor *cache = td_variable(parameters[0]);
    ASSERT_OK(td_assign_at(cache, 0, place, parameters[1], NULL));
    return td_sum(td_square(cache), TD_ALL_AXES, false);
}

static void an_assignment_at_a_computed_place_has_a_gradient(void **state) {
    td_tensor *arguments[] = {td_astype(ints(*state, INTS(1, 2, 3, 4)), TD_F32),
                              td_astype(ints(*state, INTS(10, 20)), TD_F32)};
    td_tensor *gradients[2],
        *value = td_value_and_grad(cache_energy, ints(*state, INTS(1)), arguments, 2, gradients);
    assert_ints(td_astype(value, TD_I32), INTS(517));
    assert_ints(td_astype(gradients[0], TD_I32), INTS(2, 0, 0, 8));
    assert_ints(td_astype(gradients[1], TD_I32), INTS(20, 40));
}

static void a_check_of_the_callers_own_fails_the_read(void **state) {
    td_tensor *x = ints(*state, INTS(1, -1)), *zero = td_scalar_int(*state, 0);
    td_tensor *checked = td_require(x, td_greater(x, zero), TD_ERROR_ARGUMENT, "100%s sure");
    int32_t got[2];
    assert_ints(td_select(checked, 0, 0), INTS(1));
    ASSERT_FAILS(td_read(checked, got, sizeof got, &error), TD_ERROR_ARGUMENT, "100%s sure");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(a_call_checks_its_arguments),
        ENGINE_TEST(destroying_an_outer_trace_ends_the_inner_ones),
        ENGINE_TEST(functions_and_optimizers_outlast_their_context),
        ENGINE_TEST(an_assignment_at_a_computed_place_has_a_gradient),
        ENGINE_TEST(a_check_of_the_callers_own_fails_the_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
