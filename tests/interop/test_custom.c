// Runs on: gpu baseline
#include "interop/application.h"

#define INPUTS(...)                                                                                          \
    .inputs = (td_kernel_input[]){__VA_ARGS__},                                                              \
    .input_count = sizeof((td_kernel_input[]){__VA_ARGS__}) / sizeof(td_kernel_input)
#define OUTPUTS(...)                                                                                         \
    .outputs = (td_kernel_output[]){__VA_ARGS__},                                                            \
    .output_count = sizeof((td_kernel_output[]){__VA_ARGS__}) / sizeof(td_kernel_output)
#define KERNEL(...) (&(td_kernel_desc){.struct_size = sizeof(td_kernel_desc), __VA_ARGS__})

static td_tensor *counting(application *app, int64_t rows, int64_t columns) {
    float values[64];
    for (int i = 0; i < 64; i++) values[i] = (float)i;
    return td_from_host(app->context, TD_F32, TD_DIMS(rows, columns), values,
                        (size_t)(rows * columns) * sizeof *values);
}

static void expression_fuses_with_its_neighbours(void **state) {
    application *app = *state;
    td_tensor *operands[] = {td_negative(counting(app, 2, 2)),
                             td_from_host(app->context, TD_I32, TD_DIMS(2), WORDS(10, 20)),
                             td_scalar(app->context, 0.5)};
    uint64_t before = stats_of(app->context).dispatches;
    td_tensor *mixed = td_expression("x0 * x2 + f32(x1) // a (comment", TD_F32, operands, 3);
    assert_tensor_holds(app, td_sum(mixed, TD_DIMS(1), false), FLOATS(29.5f, 27.5f));
    assert_int_equal(stats_of(app->context).dispatches - before, 1);
    assert_tensor_holds(app, td_expression("x0 < -1.5", TD_BOOL, operands, 1), BYTES(0, 0, 1, 1));
}

static void accessors_see_any_view(void **state) {
    application *app = *state;
    td_tensor *x = td_flip(td_transpose(td_slice(counting(app, 3, 3), 0, 1, 3, 1)), TD_DIMS(0)), *results[2];
    const char *wgsl =
        "fn element(index: u32) {\n"
        "    let row = index / shape_x(1);\n"
        "    store_below(index, load_x_at(row + 1, index % shape_x(1)) + 100 * load_x(index));\n"
        "    if (index > 0) { return; }\n"
        "    let facts = array(i32(RANK_x), i32(size_x()), stride_x(0), stride_x(1), offset_x());\n"
        "    for (var i = 0u; i < 9; i++) { store_facts_at(i, facts[i % 5]); }\n"
        "}";
    td_custom(app->context,
              KERNEL(.wgsl = wgsl, INPUTS({"x", x}),
                     OUTPUTS({"below", TD_F32, 0, TD_DIMS(3, 2)}, {"facts", TD_I32, 0, TD_DIMS(5)})),
              results);
    assert_tensor_holds(app, results[0], FLOATS(504, 807, 403, 706, 300, 600));
    assert_tensor_holds(app, results[1], WORDS(2, 6, -1, 3, 5));
}

static td_tensor *scaled(application *app, td_tensor *x, td_tensor *factor) {
    return td_custom(app->context,
                     KERNEL(.wgsl = "fn element(i: u32) { store_y(i, load_x(i) * scalar_factor()); }",
                            INPUTS({"x", x}, {"factor", factor}),
                            OUTPUTS({"y", TD_F32, TD_OUTPUT_STORED_ONCE, td_shape(x)})),
                     NULL);
}

static void ops_fuse_in_and_new_sizes_compile_nothing(void **state) {
    application *app = *state;
    td_stats before = stats_of(app->context);
    assert_tensor_holds(app,
                        td_abs(scaled(app, td_negative(counting(app, 1, 3)), td_scalar(app->context, 2))),
                        FLOATS(0, 2, 4));
    assert_tensor_holds(app,
                        td_abs(scaled(app, td_negative(counting(app, 1, 5)), td_scalar(app->context, 3))),
                        FLOATS(0, 3, 6, 9, 12));
    assert_int_equal(stats_of(app->context).dispatches - before.dispatches, 2);
    assert_int_equal(stats_of(app->context).kernels_compiled - before.kernels_compiled, 1);
}

typedef struct {
    td_tensor *values, *counts;
} histogram;

static td_status count_values(td_context *context, void *user, td_error *error) {
    histogram *h = user;
    const char *wgsl = "@compute @workgroup_size(4) fn main(@builtin(global_invocation_id) id: vec3<u32>) {\n"
                       "    if (id.x < size_values()) { atomic_add_counts(u32(load_values(id.x)), 1); }\n"
                       "}";
    return td_assign(
        h->counts,
        td_custom(context,
                  KERNEL(.wgsl = wgsl, INPUTS({"values", h->values}),
                         OUTPUTS({"counts", TD_I32, TD_OUTPUT_ATOMIC, TD_DIMS(3)}), .grid = TD_DIMS(2)),
                  NULL),
        error);
}

static void outputs_start_as_zeros_in_each_run_of_a_program(void **state) {
    application *app = *state;
    histogram h = {td_variable(td_zeros(app->context, TD_I32, TD_DIMS(6))),
                   td_variable(td_zeros(app->context, TD_I32, TD_DIMS(3)))};
    td_program *program = td_record(app->context, count_values, &h, &app->error);
    SUCCEEDS(app, td_program_run(program, &app->error));
    SUCCEEDS(app, td_write(h.values, WORDS(2, 0, 2, 99, -1, 2), &app->error));
    SUCCEEDS(app, td_program_run(program, &app->error));
    assert_tensor_holds(app, h.counts, WORDS(1, 0, 3));
    td_program_destroy(program);
    SUCCEEDS(app, count_values(app->context, &h, &app->error));
    assert_tensor_holds(app, h.counts, WORDS(1, 0, 3));
}

static void narrow_and_empty_tensors_work(void **state) {
    application *app = *state;
    td_tensor *results[2];
    td_custom(app->context,
              KERNEL(.wgsl = "\xef\xbb\xbf"
                             "fn element(i: u32) {\r\n    store_y(2 * i, 254 + i + load_none(0));\r\n    "
                             "store_z(0, 1);\r\n}",
                     INPUTS({"none", td_zeros(app->context, TD_U8, TD_DIMS(0))}),
                     OUTPUTS({"y", TD_U8, 0, TD_DIMS(7)}, {"z", TD_F16, 0, TD_DIMS(2, 0)})),
              results);
    assert_tensor_holds(app, results[0], BYTES(254, 0, 255, 0, 0, 0, 1));
    assert_int_equal(td_rank(results[1]), 2);
    assert_int_equal(td_size(results[1]), 0);
}

static void compile_error_has_the_line_of_the_callers_text(void **state) {
    application *app = *state;
    const struct {
        const char *wgsl, *words;
        uint32_t line;
    } wrong[] = {
        {"fn element(i: u32) {\n\n    store_y(i, missing);\n}", "missing", 3},
        {"fn element(i: u32) {\n    var a = 1.5;\n    store_y(i, a + i);\n}", "a + i", 3},
        {"\nfn element(i: u32) {\n    store_y(i, 1.0);\n", "never closed", 2},
        {"fn element(i: u32) {}\n/* /* */", "comment", 2},
        {"fn other() {}", "element", 0},
    };
    float value;
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        td_tensor *y = td_custom(
            app->context,
            KERNEL(.name = "mine", .wgsl = wrong[i].wgsl, OUTPUTS({"y", TD_F32, 0, TD_NO_DIMS})), NULL);
        FAILS(app, td_read(y, &value, sizeof value, &app->error), TD_ERROR_COMPILE, wrong[i].words);
        assert_int_equal(app->error.line, wrong[i].line);
        assert_non_null(strstr(app->error.message, "mine"));
    }
    td_tensor *x = counting(app, 1, 1), *fine = td_expression("x0 + 1", TD_F32, &x, 1);
    FAILS(app, td_read(td_expression("x0 +\n  x7", TD_F32, &fine, 1), &value, sizeof value, &app->error),
          TD_ERROR_COMPILE, "x7");
    assert_int_equal(app->error.line, 2);
    FAILS(app, td_check(td_expression("x0); } fn more() { (", TD_F32, &x, 1), &app->error), TD_ERROR_COMPILE,
          "not opened");
    static char endless[90003] = "x0";
    for (size_t i = 2; i + 3 < sizeof endless; i += 3) memcpy(endless + i, "+x0", 3);
    FAILS(app, td_check(td_expression(endless, TD_F32, &x, 1), &app->error), TD_ERROR_COMPILE, "operators");
    assert_tensor_holds(app, fine, FLOATS(1));
}

static void wrong_descriptor_is_a_typed_error(void **state) {
    application *app = *state;
    td_context *context = app->context;
    td_error *error = &app->error;
    td_kernel_output y = {"y", TD_F32, 0, TD_DIMS(1)};
    td_tensor *x = counting(app, 1, 1);
    FAILS(app, td_check(td_custom(context, NULL, NULL), error), TD_ERROR_ARGUMENT, "NULL");
    FAILS(app, td_check(td_custom(context, KERNEL(.wgsl = ""), NULL), error), TD_ERROR_ARGUMENT, "no output");
    FAILS(app, td_check(td_custom(context, KERNEL(.wgsl = "", INPUTS({"a b", x}), OUTPUTS(y)), NULL), error),
          TD_ERROR_ARGUMENT, "name");
    FAILS(app, td_check(td_custom(context, KERNEL(.wgsl = "", INPUTS({"y", x}), OUTPUTS(y)), NULL), error),
          TD_ERROR_ARGUMENT, "two tensors");
    FAILS(app,
          td_check(td_custom(context, KERNEL(.wgsl = "", OUTPUTS(y), .grid = TD_DIMS(1, 1ll << 31)), NULL),
                   error),
          TD_ERROR_LIMIT, "grid");
    FAILS(
        app,
        td_check(td_custom(context, KERNEL(.wgsl = "", INPUTS({"x", td_select(x, 5, 0)}), OUTPUTS(y)), NULL),
                 error),
        TD_ERROR_AXIS, "select");
}

static void highest_rank_and_wide_dtypes_pass_through(void **state) {
    application *app = *state;

    td_dims shape = TD_DIMS(2, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 2);
    td_tensor *x =
        td_swapaxes(td_from_host(app->context, TD_F64, shape, (double[]){0.1, 0.2, 0.3, 0.4}, 32), 0, 19);
    const char *wgsl = "fn element(i: u32) { store_y(i, load_x_at(i, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, "
                       "0, 0, 0, 0, 0, 1)); }";
    td_tensor *y = td_custom(
        app->context, KERNEL(.wgsl = wgsl, INPUTS({"x", x}), OUTPUTS({"y", TD_F64, 0, TD_DIMS(3)})), NULL);
    assert_tensor_holds(app, y, (double[]){0.3, 0.4, 0}, 24);
}

static void too_many_buffers_are_a_limit_error(void **state) {
    application *app = *state;

    static const char *const names[] = {"a", "b", "c", "d", "e", "f", "g", "h", "i"};
    td_kernel_input inputs[9];
    for (int i = 0; i < 9; i++) inputs[i] = (td_kernel_input){names[i], counting(app, 1, 2)};
    td_tensor *y = td_custom(app->context,
                             KERNEL(.wgsl = "fn element(i: u32) {}", .inputs = inputs, .input_count = 9,
                                    OUTPUTS({"y", TD_F32, 0, TD_DIMS(3)})),
                             NULL);
    FAILS(app, td_eval(&y, 1, &app->error), TD_ERROR_LIMIT, "10 bindings");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(expression_fuses_with_its_neighbours),
        cmocka_unit_test(accessors_see_any_view),
        cmocka_unit_test(ops_fuse_in_and_new_sizes_compile_nothing),
        cmocka_unit_test(outputs_start_as_zeros_in_each_run_of_a_program),
        cmocka_unit_test(narrow_and_empty_tensors_work),
        cmocka_unit_test(compile_error_has_the_line_of_the_callers_text),
        cmocka_unit_test(wrong_descriptor_is_a_typed_error),
        cmocka_unit_test(highest_rank_and_wide_dtypes_pass_through),
        cmocka_unit_test(too_many_buffers_are_a_limit_error),
    };
    return cmocka_run_group_tests(tests, start_application, end_application);
}
