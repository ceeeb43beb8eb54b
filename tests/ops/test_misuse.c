// Runs on: gpu cpu
#include <math.h>

#include "run/engine.h"

static td_tensor *matrix(void **state) { return td_ones(*state, TD_F32, TD_DIMS(2, 3)); }

static void the_first_cause_travels_through_later_ops(void **state) {
    td_tensor *wrong = td_add(matrix(state), td_transpose(matrix(state)));
    td_tensor *later = td_softmax(td_sum(td_matmul(td_exp(wrong), NULL), TD_DIMS(9), true), 0);
    ASSERT_POISON(later, TD_ERROR_SHAPE, "add: the shapes (2, 3) and (3, 2) do not broadcast");
    assert_int_equal(td_size(later), 0);
    assert_int_equal(td_dtype_of(later), TD_DTYPE_DEFAULT);
}

static void null_is_poison(void **state) {
    float value;
    ASSERT_POISON(td_add(matrix(state), NULL), TD_ERROR_ARGUMENT, "add: tensor argument 1 is NULL");
    ASSERT_POISON(td_gelu(td_zeros(NULL, TD_F32, TD_DIMS(1))), TD_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(td_read(td_layer_norm(NULL, TD_ALL_AXES, NULL, NULL, 0), &value, 4, &error),
                 TD_ERROR_ARGUMENT, "NULL");
    ASSERT_FAILS(td_read(matrix(state), NULL, 24, &error), TD_ERROR_ARGUMENT, "the data is NULL");
    ASSERT_FAILS(td_flush(NULL, &error), TD_ERROR_ARGUMENT, "the context is NULL");
    ASSERT_FAILS(td_program_run(NULL, &error), TD_ERROR_ARGUMENT, "the program is NULL");
}

static void wrong_axes_are_named(void **state) {
    ASSERT_POISON(td_sum(matrix(state), TD_DIMS(2), false), TD_ERROR_AXIS,
                  "sum: axis 2 is out of range for rank 2");
    ASSERT_POISON(td_max(matrix(state), TD_DIMS(1, -1), false), TD_ERROR_ARGUMENT,
                  "max: repeated axis in (1, -1)");
    ASSERT_POISON(td_softmax(matrix(state), INT32_MIN), TD_ERROR_AXIS, "softmax: axis -2147483648");
    ASSERT_POISON(td_permute(matrix(state), TD_DIMS(0)), TD_ERROR_ARGUMENT, "each axis of (2, 3) once");
    ASSERT_POISON(td_select(matrix(state), 1, INT64_MIN), TD_ERROR_INDEX, "axis 1 of length 3");
}

static void sizes_that_are_negative_or_overflow_are_refused(void **state) {
    td_dims rank_21 = {.count = TD_MAX_RANK + 1};
    ASSERT_POISON(td_zeros(*state, TD_F32, TD_DIMS(2, -3)), TD_ERROR_SHAPE,
                  "negative length in the shape (2, -3)");
    ASSERT_POISON(td_zeros(*state, TD_F32, TD_DIMS(1LL << 40, 0, 1LL << 40)), TD_ERROR_LIMIT, "too big");
    ASSERT_POISON(td_zeros(*state, TD_F32, rank_21), TD_ERROR_LIMIT, "rank 21");
    ASSERT_POISON(td_reshape(matrix(state), TD_DIMS(-1, 4)), TD_ERROR_SHAPE, "6 elements of (2, 3)");
    ASSERT_POISON(td_as_strided(matrix(state), TD_DIMS(3), TD_DIMS(INT64_MAX), 0), TD_ERROR_INDEX,
                  "outside a storage of 6");
    ASSERT_POISON(td_arange(*state, TD_F32, 0, INFINITY, 1), TD_ERROR_LIMIT, "arange");
    td_tensor *huge = td_ones(*state, TD_F32, TD_DIMS(1LL << 50));
    td_error error;
    td_status status = td_eval(&huge, 1, &error);
    assert_true(status == TD_ERROR_LIMIT || status == TD_ERROR_MEMORY);
    assert_ints(td_astype(td_slice(huge, 0, -2, TD_OPEN, 1), TD_I32), INTS(1, 1));
}

static void a_buffer_must_have_the_tensors_size(void **state) {
    float values[6] = {0};
    ASSERT_POISON(td_from_host(*state, TD_F32, TD_DIMS(7), values, sizeof values), TD_ERROR_ARGUMENT,
                  "takes 28 bytes, not 24");
    ASSERT_FAILS(td_read(matrix(state), values, 20, &error), TD_ERROR_ARGUMENT, "takes 24 bytes, not 20");
    ASSERT_FAILS(td_write(td_variable(matrix(state)), values, 4, &error), TD_ERROR_ARGUMENT,
                 "takes 24 bytes, not 4");
}

static void dtypes_that_do_not_fit_are_named(void **state) {
    ASSERT_POISON(td_zeros(*state, (td_dtype)99, TD_NO_DIMS), TD_ERROR_UNSUPPORTED, "unsupported dtype 99");
    ASSERT_POISON(td_bitwise_and(matrix(state), matrix(state)), TD_ERROR_DTYPE,
                  "not defined for float32 and float32");
    ASSERT_POISON(td_add(td_ones(*state, TD_I8, TD_NO_DIMS), td_scalar_int(*state, -129)), TD_ERROR_OVERFLOW,
                  "-129 is out of bounds for int8");
}

static void only_distinct_elements_of_a_variable_take_an_assignment(void **state) {
    td_tensor *x = matrix(state), *variable = td_variable(x);
    ASSERT_FAILS(td_assign(x, x, &error), TD_ERROR_ARGUMENT, "immutable");
    ASSERT_FAILS(td_assign(td_broadcast_to(variable, TD_DIMS(2, 2, 3)), x, &error), TD_ERROR_ARGUMENT,
                 "share memory");
    ASSERT_FAILS(td_assign(variable, td_transpose(x), &error), TD_ERROR_SHAPE, "(3, 2) does not broadcast");
}

static void tensors_of_two_contexts_do_not_mix(void **state) {
    td_context *other = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .backend = TD_BACKEND_CPU}, NULL);
    ASSERT_POISON(td_add(matrix(state), td_scalar(other, 1)), TD_ERROR_ARGUMENT, "different contexts");
    ASSERT_FAILS(td_assign(td_variable(matrix(state)), td_scalar(other, 1), &error), TD_ERROR_ARGUMENT,
                 "different contexts");
    td_context_destroy(other);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ENGINE_TEST(the_first_cause_travels_through_later_ops),
        ENGINE_TEST(null_is_poison),
        ENGINE_TEST(wrong_axes_are_named),
        ENGINE_TEST(sizes_that_are_negative_or_overflow_are_refused),
        ENGINE_TEST(a_buffer_must_have_the_tensors_size),
        ENGINE_TEST(dtypes_that_do_not_fit_are_named),
        ENGINE_TEST(only_distinct_elements_of_a_variable_take_an_assignment),
        ENGINE_TEST(tensors_of_two_contexts_do_not_mix),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
