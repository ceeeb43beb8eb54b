// Runs on: gpu
// Each test makes the adapter misbehave, by changing every shader on its way to the compiler.
#include "run/engine.h"

#include "gpu/device.h"
#include "run/context.h"
#include "wgsl/probes.h"

static struct {
    const td_device_calls *real;
    td_device_calls calls;
    const char *word, *replacement;
    const char *appended; ///< Functions that hide builtins.
    int probes;
} adapter;

static void *create_changed(td_device *device, const td_pipeline_desc *desc, td_error *error) {
    tdi_text text = {.allocator = &(td_allocator){0}};
    const char *rest = desc->wgsl;
    for (const char *at; adapter.word && (at = strstr(rest, adapter.word)); rest = at + strlen(adapter.word))
        tdi_print(&text, "%.*s%s", (int)(at - rest), rest, adapter.replacement);
    tdi_print(&text, "%s%s", rest, adapter.appended ? adapter.appended : "");
    td_pipeline_desc changed = *desc;
    changed.wgsl = tdi_string(&text);
    changed.is_trusted = false;
    adapter.probes += strcmp(desc->name, "probe") == 0;
    td_error cause;
    void *pipeline = adapter.real->create_pipeline(device, &changed, &cause);
    if (!pipeline) fail_msg("%s", cause.message);
    tdi_text_free(&text);
    return (void)error, pipeline;
}

static td_context *open_changed(const char *word, const char *replacement, const char *appended) {
    td_context *context = td_context_create(NULL, NULL);
    assert_non_null(context);
    td_device *device = tdi_gpu_device(context->graph.gpu);
    adapter.calls = *(adapter.real = device->calls);
    adapter.calls.create_pipeline = create_changed;
    device->calls = &adapter.calls;
    adapter.word = word, adapter.replacement = replacement, adapter.appended = appended, adapter.probes = 0;
    return context;
}

static void assert_all_equal(td_tensor *x, td_tensor *expected) {
    td_error error;
    bool are_equal = false;
    if (td_read(td_all(td_equal(x, expected), TD_ALL_AXES, false), &are_equal, 1, &error) != TD_OK)
        fail_msg("%s", error.message);
    assert_true(are_equal);
}

static void a_probe_runs_once_and_only_when_a_kernel_depends_on_it(void **state) {
    (void)state;
    td_context *context = open_changed(NULL, NULL, NULL);
    td_tensor *integers = td_negative(td_iota(context, TD_I32, TD_DIMS(3)));
    td_tensor *sum = td_add(td_astype(integers, TD_F32), td_scalar(context, 1)), *root = td_sqrt(sum);
    assert_int_equal(td_eval(&integers, 1, NULL), TD_OK);
    assert_int_equal(adapter.probes, 0);
    assert_int_equal(td_eval(&sum, 1, NULL), TD_OK);
    assert_int_equal(td_eval(&root, 1, NULL), TD_OK);
    assert_int_equal(adapter.probes, 1);
    // A probe that fails everywhere would go unnoticed but for this.
    uint32_t failed = td_context_probe(context);
    if (strstr(context->info.name, "llvmpipe"))
        assert_int_equal(failed & ~(uint32_t)TD_PROBE_F64_SUBNORMALS, 0);
    td_context_destroy(context);
}

static void roots_are_exact_without_a_fused_fma(void **state) {
    (void)state;
    td_context *context = open_changed(
        NULL, NULL,
        "fn fma(a: f32, b: f32, c: f32) -> f32 { return bitcast<f32>(bitcast<u32>(a * b) ^ parameters.zero) "
        "+ c; }"
        "fn sqrt(a: f32) -> f32 { return bitcast<f32>(bitcast<u32>(a * inverseSqrt(a)) + 2u); }");
    td_tensor *roots = td_arange(context, 1, 4000, 1, TD_F32);
    assert_all_equal(td_sqrt(td_multiply(roots, roots)), roots);
    assert_false(tdi_probe_passes(context->target, TD_PROBE_FMA));
    td_context_destroy(context);
}

static void sums_are_right_where_lanes_do_not_follow_the_index(void **state) {
    (void)state;
    td_context *context = open_changed("subgroupShuffleXor(", "subgroupShuffleDown(", NULL);
    td_tensor *sums = td_sum(td_iota(context, TD_I32, TD_DIMS(1, 1000)), TD_DIMS(1), false);
    assert_all_equal(sums, td_scalar_int(context, 499500));
    assert_false(tdi_probe_passes(context->target, TD_PROBE_SUBGROUPS));
    td_context_destroy(context);
}

static void inexact_f64_roots_are_found(void **state) {
    (void)state;
    td_context *context = open_changed("opaque(sqrt(", "opaque(1.000000000000001lf * sqrt(", NULL);
    assert_false(tdi_probe_passes(context->target, TD_PROBE_F64_DIVISION));
    td_context_destroy(context);
}

static void a_regrouped_sum_is_found(void **state) {
    (void)state;
    td_context *context =
        open_changed("(large + one) - opaque(large)", "(large - opaque(large)) + one", NULL);
    assert_false(tdi_probe_passes(context->target, TD_PROBE_SUM_ORDER));
    assert_true(tdi_probe_passes(context->target, TD_PROBE_FMA));
    td_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_probe_runs_once_and_only_when_a_kernel_depends_on_it),
        cmocka_unit_test(roots_are_exact_without_a_fused_fma),
        cmocka_unit_test(sums_are_right_where_lanes_do_not_follow_the_index),
        cmocka_unit_test(inexact_f64_roots_are_found),
        cmocka_unit_test(a_regrouped_sum_is_found),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
