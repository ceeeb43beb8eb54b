// treadle check: the adapter against the CPU backend's plain decompositions, as a report for a bug tracker.
#include "check.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
    double *values; ///< Complex numbers are pairs.
    size_t count;
} result;

static td_status compute(const check_case *which, check_side side, result *out, td_error *error) {
    td_scope scope = td_scope_begin(side.context);
    td_tensor *x = which->build(&side);
    // Evaluated first, so that the kernel under test stores its own dtype.
    td_status status = td_eval(&x, 1, error);
    bool is_complex = td_dtype_of(x) == TD_C64 || td_dtype_of(x) == TD_C128;
    out->count = (size_t)td_size(x) * (is_complex ? 2 : 1);
    out->values = malloc(out->count * sizeof(double) + 1);
    x = out->values ? td_astype(x, is_complex ? TD_C128 : TD_F64)
                    : td_poison(side.context, TD_ERROR_MEMORY, "check: out of memory");
    if (status == TD_OK) status = td_read(x, out->values, out->count * sizeof(double), error);
    td_scope_end(scope, NULL);
    return status;
}

// In units of the last place; infinite where no tolerance could excuse it.
static double distance(const check_case *which, double got, double expected, double largest) {
    if (got == expected || (isnan(got) && isnan(expected))) return 0;
    if (which->metric == CHECK_EXACT || !isfinite(got) || !isfinite(expected)) return INFINITY;
    int digits = which->dtype == TD_F64 ? 53 : which->dtype == TD_F32 ? 24 : 11, exponent;
    double scale = which->metric == CHECK_OF_LARGEST ? largest : expected;
    if (scale == 0) return INFINITY;
    frexp(scale, &exponent);
    return fabs(got - expected) / ldexp(1, exponent - digits);
}

static bool judge(const check_case *which, const result *got, const result *expected) {
    if (got->count != expected->count) {
        printf("FAILED: %zu values, where %zu are expected", got->count, expected->count);
        return false;
    }
    double largest = 0, worst = 0;
    size_t wrong = 0, first = 0;
    for (size_t i = 0; i < got->count; i++) largest = fmax(largest, fabs(expected->values[i]));
    for (size_t i = 0; i < got->count; i++) {
        double ulps = distance(which, got->values[i], expected->values[i], largest);
        if (ulps > which->ulps && !wrong++) first = i;
        worst = fmax(worst, ulps);
    }
    if (wrong)
        printf("FAILED: %zu of %zu values; value %zu is %.17g, not %.17g", wrong, got->count, first,
               got->values[first], expected->values[first]);
    else if (which->metric == CHECK_EXACT)
        printf("ok  %-16s", "exact");
    else
        printf("ok  %5.2f of %2.0f ULP ", worst, which->ulps);
    return !wrong;
}

static bool run_case(const check_case *which, td_context *tested, td_context *reference) {
    // Flushed first, so that the report names the case in which a driver hangs or crashes.
    printf("%-20s %-8s ", which->name, td_dtype_name(which->dtype));
    fflush(stdout);
    td_error error;
    result got = {0}, expected = {0};
    td_dtype wide = which->metric == CHECK_EXACT ? which->dtype : TD_F64;
    double start = check_seconds();
    td_status status = compute(which, (check_side){tested, which->dtype, which->dtype, 0}, &got, &error);
    double seconds = check_seconds() - start;
    if (status == TD_OK)
        status = compute(which, (check_side){reference, which->dtype, wide, 0}, &expected, &error);
    if (status != TD_OK) printf("FAILED: %s", escaped(error.message).text);
    bool holds = status == TD_OK && judge(which, &got, &expected);
    printf(" %6.2f s\n", seconds);
    free(got.values);
    free(expected.values);
    return holds;
}

static void print_environment(void) {
    static const char *const names[] = {"TREADLE_BACKEND", "TREADLE_DRIVER", "TREADLE_ADAPTER",
                                        "TREADLE_LIMITS",  "TREADLE_TUNING", "TREADLE_SAFE_PATHS"};
    for (size_t i = 0; i < COUNT(names); i++) {
        const char *value = getenv(names[i]);
        if (value && *value) printf("%-22s %s\n", names[i], escaped(value).text);
    }
}

static void print_probes(td_context *tested, uint32_t features) {
    static const struct {
        td_probe probe;
        uint32_t feature;
        const char *name;
    } probes[] = {{TD_PROBE_SUBGROUPS, TD_FEATURE_SUBGROUPS, "subgroups"},
                  {TD_PROBE_FMA, 0, "fma"},
                  {TD_PROBE_SUM_ORDER, 0, "sum_order"},
                  {TD_PROBE_F64_DIVISION, TD_FEATURE_F64, "f64_division"},
                  {TD_PROBE_F64_SUBNORMALS, TD_FEATURE_F64, "f64_subnormals"}};
    puts("\nProbes; a safe path is slower, and no fault");
    fflush(stdout);
    uint32_t failed = td_context_probe(tested);
    for (size_t i = 0; i < COUNT(probes); i++)
        printf("%-20s %s\n", probes[i].name,
               probes[i].feature & ~features ? "not needed"
               : failed & probes[i].probe    ? "safe path"
                                             : "fast path");
}

static int report(td_context *tested, td_context *reference) {
    td_device_info info = {.struct_size = sizeof info};
    td_context_info(tested, &info);
    if (info.fallback_reason[0])
        return complain(EXIT_REFUSED, "nothing to check: %s; TREADLE_BACKEND=cpu checks the CPU backend",
                        info.fallback_reason);
    print_environment();
    if (info.backend != TD_BACKEND_CPU) print_probes(tested, info.features);
    int failures = 0;
    puts("\nResults against the CPU backend; the times include compiling");
    for (size_t i = 0; i < check_case_count; i++) failures += !run_case(&check_cases[i], tested, reference);
    puts("\nSpeed");
    failures += check_speed(tested);
    if (failures)
        printf("\n%d FAILED. Please send this whole report to Treadle's bug tracker.\n", failures);
    else
        printf("\nAll %zu checks hold.\n", check_case_count);
    return failures ? EXIT_REFUSED : 0;
}

int run_check(const arguments *given) {
    int status = run_info(given);
    if (status != 0) return status;
    td_error error;
    td_context_desc plain = {.struct_size = sizeof plain,
                             .backend = TD_BACKEND_CPU,
                             .flags = TD_CONTEXT_NO_FUSION | TD_CONTEXT_NO_FAST_KERNELS};
    td_context *reference = td_context_create(&plain, &error);
    td_context *tested = reference ? open_context(&error) : NULL;
    status = tested ? report(tested, reference) : refuse(&error);
    td_context_destroy(tested);
    td_context_destroy(reference);
    return status;
}
