// Written against release 0.1. It must compile and pass, unchanged, against every later one.
#include <stdio.h>
#include <string.h>
#include <treadle_io.h>

typedef struct {
    td_tensor *cache, *position;
} state;

static td_status append_square(td_context *context, void *user, td_error *error) {
    state *s = user;
    td_status status = td_assign_at(s->cache, 0, s->position, td_square(s->position), error);
    return status ? status : td_assign(s->position, td_add(s->position, td_scalar_int(context, 1)), error);
}

static void note_outcome(void *failed, const td_error *error) { *(bool *)failed = error != NULL; }

static bool holds(td_tensor *x, const float *expected, size_t size) {
    float got[8];
    return td_read(td_astype(x, TD_F32), got, size, NULL) == TD_OK && memcmp(got, expected, size) == 0;
}

#define HOLDS(x, ...) holds(x, (float[]){__VA_ARGS__}, sizeof((float[]){__VA_ARGS__}))
#define CHECK(condition) (void)((condition) || printf("line %d\n", __LINE__))

int main(void) {
    td_error error;
    td_context_desc desc = {.struct_size = sizeof desc, .power = TD_POWER_HIGH, .memory_budget = 1 << 28};
    td_context *context = td_context_create(&desc, &error);
    td_scope scope = td_scope_begin(context);

    const int16_t values[2][2] = {{4, 1}, {2, 3}};
    td_tensor *a = td_from_host(context, TD_I16, TD_DIMS(2, 2), values, sizeof values);
    CHECK(HOLDS(td_matmul(a, td_transpose(a)), 17, 11, 11, 13));
    CHECK(HOLDS(td_sum(td_multiply(a, td_scalar(context, 0.5)), TD_DIMS(0), false), 3, 2));
    CHECK(HOLDS(td_argsort(td_reshape(a, TD_DIMS(-1)), 0, true), 0, 3, 2, 1));
    CHECK(HOLDS(td_round(td_det(a)), 10));
    CHECK(HOLDS(td_einsum("ii->i", &a, 1), 4, 3));
    CHECK(td_check(td_select(a, 2, 0), &error) == TD_ERROR_AXIS && error.status == TD_ERROR_AXIS);

    state s = {td_variable(td_zeros(context, TD_I32, TD_DIMS(3))),
               td_variable(td_zeros(context, TD_I32, TD_DIMS(1)))};
    td_program *program = td_record(context, append_square, &s, &error);
    for (int run = 0; run < 3; run++) CHECK(td_program_run(program, &error) == TD_OK);
    td_program_destroy(program);
    int32_t cache[3] = {0};
    bool failed = true;
    CHECK(td_read_async(s.cache, cache, sizeof cache, note_outcome, &failed, &error) == TD_OK);
    CHECK(td_synchronize(context, &error) == TD_OK && !failed && cache[2] == 4);

    CHECK(td_save("a.safetensors", a, &error) == TD_OK);
    CHECK(HOLDS(td_load(context, "a.safetensors", NULL), 4, 1, 2, 3));

    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(context, &stats);
    CHECK(stats.dispatches > 0 && stats.bytes_uploaded >= sizeof values);
    td_scope_end(scope, NULL);
    td_context_destroy(context);
    puts("done");
    return 0;
}
