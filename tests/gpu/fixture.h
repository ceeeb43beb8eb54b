// A tdi_gpu for each test, and a kernel that adds a uniform to each word.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "gpu/device.h"

typedef struct {
    td_allocator allocator;
    td_stats stats;
    td_error error;
    tdi_gpu *gpu;
} fixture;

#define SUCCEEDS(f, call)                                                                                    \
    do {                                                                                                     \
        if ((call) != TD_OK) fail_msg("%s: %s", #call, (f)->error.message);                                  \
    } while (0)
#define WITH_GPU(test) cmocka_unit_test_setup_teardown(test, open_fixture, close_fixture)

static inline tdi_gpu *open_with(fixture *f, td_context_desc desc) {
    *f = (fixture){.allocator = desc.allocator};
    return f->gpu = tdi_gpu_open(&desc, &f->allocator, &f->stats, &f->error);
}

static inline int open_fixture(void **state) {
    fixture *f = *state = malloc(sizeof *f);
    if (!open_with(f, (td_context_desc){0})) print_error("%s\n", f->error.message);
    return f->gpu ? 0 : -1;
}

static inline int close_fixture(void **state) {
    fixture *f = *state;
    tdi_gpu_close(f->gpu);
    int leaked = f->stats.bytes_live || f->stats.bytes_pooled;
    free(f);
    return -leaked;
}

static inline tdi_buffer *acquire(fixture *f, uint64_t size) {
    tdi_buffer *buffer = tdi_buffer_acquire(f->gpu, &(tdi_buffer_request){.size = size}, &f->error);
    if (!buffer) fail_msg("%s", f->error.message);
    return buffer;
}

typedef struct {
    int calls;
    td_status status;
} outcome;

static inline void note_outcome(void *user, const td_error *error) {
    outcome *result = user;
    result->calls++;
    result->status = error ? error->status : TD_OK;
}

static inline void put_word(fixture *f, tdi_buffer *buffer, uint32_t word) {
    SUCCEEDS(f, tdi_gpu_upload(f->gpu, buffer, 0, &word, sizeof word, &f->error));
}

static inline uint32_t first_word(fixture *f, tdi_buffer *buffer) {
    uint32_t word = 0;
    outcome result = {0};
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &(tdi_download){buffer, 0, 4, &word}, 1, note_outcome, &result,
                                 &f->error));
    SUCCEEDS(f, tdi_gpu_wait(f->gpu, &f->error));
    assert_int_equal(result.calls, 1);
    assert_int_equal(result.status, TD_OK);
    return word;
}

static const td_pipeline_desc add_desc = {
    .name = "add",
    .wgsl = "@group(0) @binding(0) var<uniform> amount: u32;\n"
            "@group(0) @binding(1) var<storage, read> source: array<u32>;\n"
            "@group(0) @binding(2) var<storage, read_write> sums: array<u32>;\n"
            "@compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3<u32>) {\n"
            "    sums[id.x] += source[id.x] + amount;\n"
            "}\n",
    .binding_count = 2,
    .writable = 2,
    .uniform_bytes = 4};

static inline tdi_pipeline *add_pipeline(fixture *f) {
    tdi_pipeline *pipeline = tdi_pipeline_create(f->gpu, "add", 3, &add_desc, &f->error);
    if (!pipeline) fail_msg("%s", f->error.message);
    return pipeline;
}
