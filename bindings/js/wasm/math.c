// The elementary functions, from JavaScript's Math. The C library's own would be a tenth of the module, in
// tables that do not compress.
#include <math.h>

#define IMPORT(name) __attribute__((import_module("Math"), import_name(#name)))
#define FROM_JAVASCRIPT(name)                                                                                \
    IMPORT(name) double javascript_##name(double x);                                                         \
    double name(double x) { return javascript_##name(x); }

FROM_JAVASCRIPT(acos)
FROM_JAVASCRIPT(acosh)
FROM_JAVASCRIPT(asin)
FROM_JAVASCRIPT(asinh)
FROM_JAVASCRIPT(atan)
FROM_JAVASCRIPT(atanh)
FROM_JAVASCRIPT(cos)
FROM_JAVASCRIPT(cosh)
FROM_JAVASCRIPT(exp)
FROM_JAVASCRIPT(expm1)
FROM_JAVASCRIPT(log)
FROM_JAVASCRIPT(log10)
FROM_JAVASCRIPT(log1p)
FROM_JAVASCRIPT(log2)
FROM_JAVASCRIPT(sin)
FROM_JAVASCRIPT(sinh)
FROM_JAVASCRIPT(tan)
FROM_JAVASCRIPT(tanh)

IMPORT(atan2) double javascript_atan2(double y, double x);
IMPORT(pow) double javascript_pow(double base, double exponent);

double atan2(double y, double x) { return javascript_atan2(y, x); }

double pow(double base, double exponent) {
    // JavaScript gives NaN for these, and C gives 1.
    if (base == 1 || (base == -1 && isinf(exponent))) return 1;
    return javascript_pow(base, exponent);
}

double exp2(double x) { return javascript_pow(2, x); }

float expf(float x) { return (float)javascript_exp(x); }
