// Runs on: host
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <cmocka.h>

#include "graph/scalar.h"
#include "wgsl/library.h"

static const td_allocator standard = {0};

static int count_in(const char *text, const char *part) {
    int count = 0;
    for (const char *at = strstr(text, part); at; at = strstr(at + 1, part)) count++;
    return count;
}

static bool passes_unless_in(const void *failed, td_probe probe) {
    return !(*(const uint32_t *)failed & probe);
}

#define OPTIONS(f64, fast_math, failed)                                                                      \
    &(tdi_library_options) { f64, fast_math, passes_unless_in, &(uint32_t){failed}, false }

static int count_after_link(const tdi_library_options *options, const char *kernel, const char *part) {
    tdi_library *library = tdi_library_create(&standard, options);
    tdi_text text = {.allocator = &standard};
    tdi_print(&text, "%s", kernel);
    tdi_library_link(library, &text);
    int count = count_in(tdi_string(&text), part);
    tdi_text_free(&text);
    tdi_library_destroy(library);
    return count;
}

static int count_linked(const char *kernel, const char *part) {
    return count_after_link(OPTIONS(false, false, 0), kernel, part);
}

static void expect_function(tdi_library *library, const char *prefix, td_dtype dtype) {
    char name[64];
    snprintf(name, sizeof name, "%.40s_%s", prefix, tdi_dtypes[dtype].brief);
    if (!tdi_library_has(library, name)) fail_msg("the library lacks %s", name);
}

static void expect_functions_of(tdi_library *library, td_dtype dtype) {
    static const char *const of_all[] = {"Value", "decode", "encode"};
    for (size_t i = 0; i < TDI_COUNT(of_all); i++) expect_function(library, of_all[i], dtype);
    if (tdi_dtypes[dtype].compute != dtype) {
        expect_function(library, "narrow", dtype);
        return;
    }
    expect_function(library, "where", dtype);
    expect_function(library, "multiply_add", dtype);
    for (tdi_op op = 0; op < TDI_OP_CAST; op++)
        if (tdi_op_takes(op, dtype)) expect_function(library, tdi_ops[op].name, dtype);
    char cast[16];
    snprintf(cast, sizeof cast, "cast_%s", tdi_dtypes[dtype].brief);
    for (td_dtype to = TD_BOOL; to <= TD_C128; to++)
        if (to != dtype && tdi_dtypes[to].compute == to) expect_function(library, cast, to);
}

static void every_op_and_cast_exists_for_every_dtype(void **state) {
    (void)state;
    tdi_library *library = tdi_library_create(&standard, OPTIONS(false, false, 0));
    for (td_dtype dtype = TD_BOOL; dtype <= TD_C128; dtype++) expect_functions_of(library, dtype);
    assert_false(tdi_library_has(library, "sin_i32"));
    assert_false(tdi_library_has(library, "sin_R"));
    tdi_library_destroy(library);
}

static void link_adds_what_is_named_once_and_nothing_else(void **state) {
    (void)state;
    const char *kernel = "fn main() { sin_f32(cos_f32(sin_f32(1.0))); } // exp_f32\n/* /* */ log_f32 */";
    assert_int_equal(count_linked(kernel, "fn sin_f32("), 1);
    assert_int_equal(count_linked(kernel, "fn angle_f32("), 1);
    assert_int_equal(count_linked(kernel, "fn exp_f32("), 0);
    assert_int_equal(count_linked(kernel, "fn log_f32("), 0);
    assert_int_equal(count_linked("/* sin_f32", "fn "), 0);
    assert_int_equal(count_linked("", "fn "), 0);
}

static void link_leaves_a_kernel_its_own_declarations(void **state) {
    (void)state;
    assert_int_equal(count_linked("fn main() { sin_f32(); } fn sin_f32() {}", "fn sin_f32("), 1);
    assert_int_equal(count_linked("var<private> SIGN_BIT: u32;", "const SIGN_BIT"), 0);
    assert_int_equal(count_linked("fn main() { const SIGN_BIT = 1; signbit_f32(); }", "const SIGN_BIT"), 2);
}

static void a_written_declaration_and_then_an_overlay_win(void **state) {
    (void)state;
    assert_int_equal(count_linked("rsqrt_f32", "return inverseSqrt(a)"), 1);
    assert_int_equal(count_linked("exp_f32", "return exp(a)"), 0);
    assert_int_equal(count_after_link(OPTIONS(false, true, 0), "exp_f32", "return exp(a)"), 1);
    assert_int_equal(count_linked("add_f64", "Value_f64 = vec2<u32>"), 1);
    assert_int_equal(count_after_link(OPTIONS(true, false, 0), "add_f64", "a + b"), 1);
    assert_int_equal(
        count_after_link(OPTIONS(true, false, TD_PROBE_F64_SUBNORMALS), "add_f64", "Value_f64 = f64"), 1);
    assert_int_equal(
        count_after_link(OPTIONS(true, false, TD_PROBE_F64_SUBNORMALS), "add_f64", "fn sum_parts_f64("), 1);
}

static bool is_never_asked(const void *user, td_probe probe) {
    (void)user;
    fail_msg("probe %d ran for a kernel that does not depend on it", probe);
    return false;
}

static void a_probe_chooses_a_version_only_where_one_is_needed(void **state) {
    (void)state;
    const char *dekker = "a_tail * b_tail;", *long_division = "fn long_quotient_f64(";
    assert_int_equal(count_linked("divide_f32", dekker), 0);
    assert_int_equal(count_after_link(OPTIONS(false, false, TD_PROBE_FMA), "divide_f32", dekker), 1);
    assert_int_equal(count_after_link(OPTIONS(true, false, 0), "divide_f64", long_division), 0);
    assert_int_equal(
        count_after_link(OPTIONS(true, false, TD_PROBE_F64_DIVISION), "divide_f64", long_division), 1);
    assert_int_equal(count_after_link(&(tdi_library_options){true, false, is_never_asked, NULL, false},
                                      "add_i64 multiply_f32", "fn add_i64("),
                     1);
}

static void aliases_are_spelled_out_unless_they_are_the_callers(void **state) {
    (void)state;
    const char *kernel = "alias Own = Value_u8; fn f() { Own(); }\n" TDI_USER_TEXT_ENDS
                         "alias Pair = array<Value_c64, 2>; fn main() { Pair(); Value_i8(); Pairs(); }";
    assert_int_equal(count_linked(kernel, "alias Own = u32; fn f() { Own(); }"), 1);
    assert_int_equal(count_linked(kernel, "{ array<vec2<f32>, 2>(); i32(); Pairs(); }"), 1);
}

static void *resize_until_spent(void *left, void *memory, size_t size) {
    if (size) return (*(int *)left)-- == 0 ? NULL : realloc(memory, size);
    free(memory);
    return NULL;
}

static void each_failed_allocation_gives_no_library(void **state) {
    (void)state;
    for (int allowed = 0, left = -1; left < 0; allowed++) {
        left = allowed;
        td_allocator failing = {resize_until_spent, &left};
        tdi_library *library = tdi_library_create(&failing, OPTIONS(true, true, 0));
        assert_int_equal(library == NULL, left < 0);
        tdi_library_destroy(library);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_op_and_cast_exists_for_every_dtype),
        cmocka_unit_test(link_adds_what_is_named_once_and_nothing_else),
        cmocka_unit_test(link_leaves_a_kernel_its_own_declarations),
        cmocka_unit_test(a_written_declaration_and_then_an_overlay_win),
        cmocka_unit_test(a_probe_chooses_a_version_only_where_one_is_needed),
        cmocka_unit_test(aliases_are_spelled_out_unless_they_are_the_callers),
        cmocka_unit_test(each_failed_allocation_gives_no_library),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
