// Runs on: gpu cpu
// Suite: slow
#include <stdlib.h>

#include "run/engine.h"

enum { STEPS = 1000000, WARM = 100000, STEPS_BETWEEN_READS = 250 };

typedef union {
    size_t size;
    max_align_t alignment;
} header;

static void *counting_resize(void *live, void *memory, size_t size) {
    header *block = memory ? (header *)memory - 1 : NULL;
    *(size_t *)live += size - (block ? block->size : 0);
    if (!size) return free(block), NULL;
    header *resized = realloc(block, sizeof *block + size);
    assert_non_null(resized);
    resized->size = size;
    return resized + 1;
}

static void assert_within_a_tenth(const char *what, uint64_t early, uint64_t late) {
    if (late > early + early / 10)
        fail_msg("%s grew from %llu to %llu", what, (unsigned long long)early, (unsigned long long)late);
}

static void a_million_steps_with_changing_shapes_grow_nothing(void **state) {
    (void)state;
    size_t live = 0, live_when_warm = 0;
    td_context_desc desc = {.struct_size = sizeof desc, .allocator = {counting_resize, &live}};
    td_context *context = td_context_create(&desc, NULL);
    td_tensor *ones = td_variable(td_ones(context, TD_I32, TD_DIMS(128, 256)));
    td_stats warm = {0};
    uint32_t seed = 1;
    for (int step = 1; step <= STEPS; step++) {
        seed = seed * 1664525 + 1013904223;
        int32_t rows = 2 + (int32_t)(seed >> 8) % 14, columns = 2 + (int32_t)(seed >> 16) % 30,
                corner = (int32_t)(seed >> 25) % 100;
        td_scope scope = td_scope_begin(context);
        td_tensor *window = td_slice(td_slice(ones, 0, corner, corner + rows, 1), 1, 0, columns, 1);
        td_tensor *result = td_multiply(window, td_scalar_int(context, step));
        ASSERT_OK(td_eval(&result, 1, NULL));
        if (step % STEPS_BETWEEN_READS == 0)
            assert_ints(td_select(td_select(result, 0, -1), 0, -1), INTS(step));
        td_scope_end(scope, NULL);
        if (step != WARM) continue;
        warm = stats_of(context);
        live_when_warm = live;
    }
    td_stats end = stats_of(context);
    assert_true(end.plans_built > STEPS / 2);
    assert_within_a_tenth("host memory", live_when_warm, live);
    assert_within_a_tenth("device memory", warm.bytes_live + warm.bytes_pooled,
                          end.bytes_live + end.bytes_pooled);
    assert_within_a_tenth("the plan cache", warm.plans_cached, end.plans_cached);
    assert_within_a_tenth("the kernel cache", warm.kernels_cached, end.kernels_cached);
    assert_within_a_tenth("the bind group cache", warm.bind_groups_cached, end.bind_groups_cached);
    td_context_destroy(context);
    assert_int_equal(live, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_million_steps_with_changing_shapes_grow_nothing)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
