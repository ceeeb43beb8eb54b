// Runs on: host
#include "gpu/fixture.h"

static int clear_environment(void **state) {
    (void)state;
    return unsetenv("TREADLE_BACKEND") | unsetenv("TREADLE_LIMITS") | unsetenv("TREADLE_ADAPTER");
}

static void assert_refused(td_context_desc desc, td_status status, const char *words) {
    fixture f;
    assert_null(open_with(&f, desc));
    assert_int_equal(f.error.status, status);
    if (!strstr(f.error.message, words)) fail_msg("\"%s\" lacks \"%s\"", f.error.message, words);
}

static void baseline_has_default_limits_and_no_feature(void **state) {
    (void)state;
    fixture f;
    setenv("TREADLE_LIMITS", "baseline", 1);
    assert_non_null(open_with(&f, (td_context_desc){.backend = TD_BACKEND_WEBGPU}));
    const td_device_info *info = tdi_gpu_info(f.gpu);
    assert_int_equal(info->features, 0);
    assert_int_equal(info->limits.binding_bytes, 128 << 20);
    assert_int_equal(info->limits.buffer_bytes, 256 << 20);
    assert_int_equal(info->limits.storage_buffers, 8);
    assert_int_equal(info->limits.storage_alignment, 256);
    tdi_gpu_close(f.gpu);
}

static void limits_may_be_lowered_but_not_raised(void **state) {
    (void)state;
    fixture f;
    assert_non_null(
        open_with(&f, (td_context_desc){.backend = TD_BACKEND_WEBGPU, .limits.buffer_bytes = 4096}));
    assert_int_equal(tdi_gpu_info(f.gpu)->limits.binding_bytes, 4096);
    assert_null(tdi_buffer_acquire(f.gpu, &(tdi_buffer_request){.size = 4097}, &f.error));
    assert_int_equal(f.error.status, TD_ERROR_LIMIT);
    tdi_gpu_close(f.gpu);
    assert_refused((td_context_desc){.backend = TD_BACKEND_WEBGPU, .limits.workgroup_bytes = 1 << 30},
                   TD_ERROR_LIMIT, "workgroup_bytes");
    assert_refused((td_context_desc){.backend = TD_BACKEND_CPU, .limits.storage_alignment = 48},
                   TD_ERROR_ARGUMENT, "power of two");
}

static void adapter_is_chosen_by_part_of_its_name(void **state) {
    (void)state;
    fixture f;
    assert_non_null(open_with(&f, (td_context_desc){.backend = TD_BACKEND_WEBGPU}));
    td_device_info first = *tdi_gpu_info(f.gpu);
    tdi_gpu_close(f.gpu);
    assert_non_null(open_with(&f, (td_context_desc){.adapter_name = first.name + 1}));
    assert_string_equal(tdi_gpu_info(f.gpu)->name, first.name);
    tdi_gpu_close(f.gpu);
    assert_refused((td_context_desc){.adapter_name = "no such card"}, TD_ERROR_NO_ADAPTER, first.name);
}

static void misspelled_environment_is_refused(void **state) {
    setenv("TREADLE_BACKEND", "cuda", 1);
    assert_refused((td_context_desc){0}, TD_ERROR_ARGUMENT, "webgpu or cpu");
    clear_environment(state);
    setenv("TREADLE_LIMITS", "base", 1);
    assert_refused((td_context_desc){0}, TD_ERROR_ARGUMENT, "baseline");
}

#ifdef __linux__
// Last, since it hides the drivers for good.
static void no_driver_falls_back_to_the_cpu_and_says_why(void **state) {
    (void)state;
    fixture f;
    setenv("VK_ICD_FILENAMES", "/nonexistent.json", 1);
    setenv("VK_DRIVER_FILES", "/nonexistent.json", 1);
    assert_refused((td_context_desc){.backend = TD_BACKEND_WEBGPU}, TD_ERROR_NO_ADAPTER, "install");
    assert_non_null(open_with(&f, (td_context_desc){0}));
    assert_int_equal(tdi_gpu_info(f.gpu)->backend, TD_BACKEND_CPU);
    assert_non_null(strstr(tdi_gpu_info(f.gpu)->fallback_reason, "no WebGPU adapter"));
    tdi_gpu_close(f.gpu);
}
#endif

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup(baseline_has_default_limits_and_no_feature, clear_environment),
        cmocka_unit_test_setup(limits_may_be_lowered_but_not_raised, clear_environment),
        cmocka_unit_test_setup(adapter_is_chosen_by_part_of_its_name, clear_environment),
        cmocka_unit_test_setup(misspelled_environment_is_refused, clear_environment),
#ifdef __linux__
        cmocka_unit_test_setup(no_driver_falls_back_to_the_cpu_and_says_why, clear_environment),
#endif
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
