// A context for each test, and checks of what tensors hold.
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <string.h>

#include <cmocka.h>
#include <treadle.h>

static inline int open_context(void **state) {
    td_error error;
    *state = td_context_create(NULL, &error);
    if (!*state) fail_msg("%s", error.message);
    return 0;
}

static inline int close_context(void **state) {
    td_context_destroy(*state);
    return 0;
}

#define ENGINE_TEST(name) cmocka_unit_test_setup_teardown(name, open_context, close_context)
#define INTS(...) (const int32_t[]){__VA_ARGS__}, sizeof((int32_t[]){__VA_ARGS__})

static inline td_tensor *ints(td_context *context, const int32_t *values, size_t size) {
    return td_from_host(context, TD_I32, TD_DIMS((int64_t)(size / sizeof *values)), values, size);
}

static inline void assert_ints(td_tensor *x, const int32_t *expected, size_t size) {
    int32_t got[16];
    td_error error;
    if (td_read(x, got, size, &error) != TD_OK) fail_msg("%s", error.message);
    assert_memory_equal(got, expected, size);
}

static inline void assert_error(td_status got, const td_error *error, td_status status, const char *words) {
    assert_int_equal(got, status);
    assert_int_equal(error->status, status);
    if (!strstr(error->message, words)) fail_msg("\"%s\" lacks \"%s\"", error->message, words);
}

/// `call` takes `&error`.
#define ASSERT_FAILS(call, status, words)                                                                    \
    do {                                                                                                     \
        td_error error = {0};                                                                                \
        assert_error(call, &error, status, words);                                                           \
    } while (0)

#define ASSERT_POISON(x, status, words) ASSERT_FAILS(td_check(x, &error), status, words)
#define ASSERT_OK(call) assert_int_equal(call, TD_OK)

static inline td_stats stats_of(td_context *context) {
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(context, &stats);
    return stats;
}
