// Runs on: gpu baseline
#include <webgpu.h>

#include "gpu/fixture.h"

typedef struct {
    tdi_binding bindings[2];
    uint32_t amount;
    tdi_work work;
} adder;

static void start_adder(fixture *f, adder *a) {
    for (int i = 0; i < 2; i++) {
        a->bindings[i] = (tdi_binding){acquire(f, 1024), 0, 1024};
        put_word(f, a->bindings[i].buffer, 0);
    }
    a->amount = 1;
    a->work = (tdi_work){add_pipeline(f), a->bindings, &a->amount, {1, 1, 1}, 0, 0, NULL};
}

static void end_adder(fixture *f, adder *a, uint32_t expected) {
    assert_int_equal(first_word(f, a->bindings[1].buffer), expected);
    tdi_pipeline_release(f->gpu, a->work.pipeline);
    for (int i = 0; i < 2; i++) tdi_buffer_release(f->gpu, a->bindings[i].buffer);
}

static void each_dispatch_keeps_its_uniforms_across_batches(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    for (a.amount = 1; a.amount <= 1000; a.amount++)
        SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &a.work, 1, &f->error));
    assert_int_equal(f->stats.dispatches, 1000);
    assert_in_range(f->stats.submits, 1, 5);
    assert_int_equal(f->stats.bind_groups_cached, 1);
    end_adder(f, &a, 500500);
    tdi_gpu_trim(f->gpu, 0);
    assert_int_equal(f->stats.bind_groups_cached, 0);
}

static void bind_group_cache_is_bounded(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    for (a.bindings[0].size = 4; a.bindings[0].size <= 80; a.bindings[0].size += 4)
        for (a.bindings[1].size = 4; a.bindings[1].size <= 1000; a.bindings[1].size += 4)
            SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &a.work, 1, &f->error));
    assert_int_equal(f->stats.bind_groups_cached, 4096);
    end_adder(f, &a, 20 * 250);
}

static void heavy_steps_go_in_separate_submits(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    tdi_gpu_limit_submits(f->gpu, (uint64_t)1 << 38);
    a.work.operations = (uint64_t)3 << 36;
    SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, (tdi_work[]){a.work, a.work, a.work, a.work}, 4, &f->error));
    SUCCEEDS(f, tdi_gpu_submit(f->gpu, &f->error));
    assert_int_equal(f->stats.submits, 4);
    end_adder(f, &a, 4);
}

static void step_that_would_abort_is_refused_with_its_whole_list(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    tdi_buffer *first = a.bindings[0].buffer, *second = a.bindings[1].buffer;
    const struct {
        bool is_copy;
        tdi_binding bindings[2];
        uint32_t width;
    } wrong[] = {
        {false, {{first, 0, 256}, {second, 0, 256}}, tdi_gpu_info(f->gpu)->limits.workgroups_per_axis + 1},
        {false, {{first, 0, 256}, {first, 256, 256}}, 1},
        {false, {{first, 4, 256}, {second, 0, 256}}, 1},
        {false, {{first, 0, 0}, {second, 0, 256}}, 1},
        {false, {{first, 0, 2048}, {second, 0, 256}}, 1},
        {true, {{first, 0, 256}, {first, 512, 256}}, 1},
        {true, {{first, 0, 6}, {second, 0, 6}}, 1},
        {true, {{first, 0, 256}, {second, 1020, 256}}, 1},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        tdi_work steps[] = {a.work,
                            {wrong[i].is_copy ? NULL : a.work.pipeline,
                             wrong[i].bindings,
                             &a.amount,
                             {wrong[i].width, 1, 1},
                             0,
                             0,
                             NULL}};
        assert_int_not_equal(tdi_gpu_enqueue(f->gpu, steps, 2, &f->error), TD_OK);
        assert_null(tdi_recording_create(f->gpu, steps, 2, &f->error));
    }
    end_adder(f, &a, 0);
}

static void compile_error_names_the_line(void **state) {
    fixture *f = *state;
    const struct {
        const char *wgsl, *words;
        uint32_t line;
    } wrong[] = {
        {"@compute @workgroup_size(1)\nfn main() {\n    let a = missing;\n}", "missing", 3},
        {"fn one() -> u32 { return 1u; }\n@compute @workgroup_size(1)\nfn main() {\n    var b = 1.0;\n"
         "    let c = one() + b;\n}\n",
         "one() + b", 5},
        {"\n// \xff\n", "UTF-8", 2},
        {"fn other() {}", "entry point", 0},
    };
    for (size_t i = 0; i < sizeof wrong / sizeof *wrong; i++) {
        td_pipeline_desc desc = {.name = "mine", .wgsl = wrong[i].wgsl};
        assert_null(tdi_pipeline_create(f->gpu, &i, sizeof i, &desc, &f->error));
        assert_int_equal(f->error.status, TD_ERROR_COMPILE);
        assert_int_equal(f->error.line, wrong[i].line);
        assert_non_null(strstr(f->error.message, wrong[i].words));
    }
    assert_int_equal(f->stats.kernels_cached, 0);
}

static void recording_sees_the_upload_before_each_run(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    tdi_work steps[100];
    for (int i = 0; i < 100; i++) steps[i] = a.work;
    tdi_recording *recording = tdi_recording_create(f->gpu, steps, 100, &f->error);
    for (uint32_t run = 0; run < 3; run++) {
        put_word(f, a.bindings[0].buffer, run);
        SUCCEEDS(f, tdi_recording_run(f->gpu, recording, &f->error));
    }
    tdi_recording_destroy(f->gpu, recording);
    end_adder(f, &a, 100 + 200 + 300);
}

static void recording_in_a_waiting_loop_is_encoded_ahead_and_stays_in_order(void **state) {
    fixture *f = *state;
    adder a;
    start_adder(f, &a);
    tdi_work steps[100];
    for (int i = 0; i < 100; i++) steps[i] = a.work;
    tdi_recording *recording = tdi_recording_create(f->gpu, steps, 100, &f->error);
    tdi_binding feedback[] = {a.bindings[1], a.bindings[0]};
    uint32_t sum = 0;
    for (uint32_t run = 0; run < 5; run++) {
        if (run % 2)
            SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &(tdi_work){.bindings = feedback}, 1, &f->error));
        else
            put_word(f, a.bindings[0].buffer, run);
        sum += 100 * (1 + (run % 2 ? sum : run));
        uint64_t submits = f->stats.submits;
        SUCCEEDS(f, tdi_recording_run(f->gpu, recording, &f->error));
        if (run == 4) assert_int_equal(f->stats.submits - submits, 1);
        assert_int_equal(first_word(f, a.bindings[1].buffer), sum);
    }
    assert_int_equal(f->stats.dispatches, 500);
    tdi_recording_destroy(f->gpu, recording);
    end_adder(f, &a, sum);
}

static void check_profile(void *user, const tdi_profile_result *result, const td_error *error) {
    note_outcome(user, error);
    assert_int_equal(result->count, 300);
    assert_string_equal(result->events[299].name, "add");
    assert_true(result->events[299].start > result->events[0].start);
}

static void profile_has_an_event_for_each_dispatch(void **state) {
    fixture *f = *state;
    adder a;
    outcome result = {0};
    start_adder(f, &a);
    SUCCEEDS(f, tdi_gpu_profile_begin(f->gpu, &f->error));
    for (int i = 0; i < 300; i++) SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &a.work, 1, &f->error));
    SUCCEEDS(f, tdi_gpu_profile_end(f->gpu, check_profile, &result, &f->error));
    end_adder(f, &a, 300);
    assert_int_equal(result.calls, 1);
}

static void destroyed_device_fails_every_call_and_each_download_once(void **state) {
    fixture *f = *state;
    tdi_gpu_close(f->gpu);
    assert_non_null(open_with(f, (td_context_desc){.driver = TD_DRIVER_WGPU_NATIVE}));
    adder a;
    start_adder(f, &a);
    uint32_t word;
    outcome result = {0};
    tdi_download part = {a.bindings[1].buffer, 0, 4, &word};
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &part, 1, note_outcome, &result, &f->error));
    SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &a.work, 1, &f->error));
    wgpuDeviceDestroy(tdi_gpu_lend(f->gpu).device);
    assert_int_equal(tdi_gpu_wait(f->gpu, &f->error), TD_ERROR_DEVICE_LOST);
    assert_int_equal(result.calls, 1);
    assert_int_equal(tdi_gpu_enqueue(f->gpu, &a.work, 1, &f->error), TD_ERROR_DEVICE_LOST);
    assert_null(tdi_buffer_acquire(f->gpu, &(tdi_buffer_request){.size = 4}, &f->error));
    tdi_pipeline_release(f->gpu, a.work.pipeline);
    for (int i = 0; i < 2; i++) tdi_buffer_release(f->gpu, a.bindings[i].buffer);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_GPU(each_dispatch_keeps_its_uniforms_across_batches),
        WITH_GPU(bind_group_cache_is_bounded),
        WITH_GPU(heavy_steps_go_in_separate_submits),
        WITH_GPU(step_that_would_abort_is_refused_with_its_whole_list),
        WITH_GPU(compile_error_names_the_line),
        WITH_GPU(recording_sees_the_upload_before_each_run),
        WITH_GPU(recording_in_a_waiting_loop_is_encoded_ahead_and_stays_in_order),
        WITH_GPU(profile_has_an_event_for_each_dispatch),
        WITH_GPU(destroyed_device_fails_every_call_and_each_download_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
