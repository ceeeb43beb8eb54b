// Runs on: gpu cpu
#include <pthread.h>

#include "run/engine.h"

enum { THREADS = 3, STEPS = 40 };

static td_status advance(td_context *context, void *state, td_error *error) {
    td_tensor *order = td_argsort(td_negative(state), 0, false);
    td_tensor *descending = td_take(td_add(state, td_scalar_int(context, 1)), order, 0);
    return td_assign(state, td_matmul(td_eye(context, TD_I32, 3, 3, 0), descending), error);
}

static void *work(void *result) {
    td_context *context = td_context_create(NULL, NULL);
    td_tensor *state = td_variable(ints(context, INTS(1, 3, 2)));
    td_program *program = td_record(context, advance, state, NULL);
    for (int step = 0; step < STEPS; step += 2) {
        td_scope scope = td_scope_begin(context);
        td_program_run(program, NULL);
        advance(context, state, NULL);
        td_scope_end(scope, NULL);
        td_read(state, result, sizeof(int32_t[3]), NULL);
    }
    td_program_destroy(program);
    td_context_destroy(context);
    return NULL;
}

static void separate_contexts_run_on_separate_threads(void **state) {
    (void)state;
    pthread_t threads[THREADS];
    int32_t results[THREADS][3] = {{0}};
    const int32_t expected[3] = {3 + STEPS, 2 + STEPS, 1 + STEPS};
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, work, results[i]), 0);
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    for (int i = 0; i < THREADS; i++) assert_memory_equal(results[i], expected, sizeof expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(separate_contexts_run_on_separate_threads)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
