// The costly scalar ops, in double precision: the C library's function, or NumPy's where the two differ.
#include <complex.h>
#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"
#include "cpu/lanes.h"

static const double PI = 0x1.921fb54442d18p+1, LN2 = 0x1.62e42fefa39efp-1, LN10 = 0x1.26bb1bbb55516p+1;

static double sign(double x) { return isnan(x) ? x : (x > 0) - (x < 0); }
static double inverse_root(double x) { return 1 / sqrt(x); }
static double sigmoid(double x) { return x < 0 ? exp(x) / (1 + exp(x)) : 1 / (1 + exp(-x)); }

// sin(pi (x + quarters / 2)) for x >= 0, with an exact reduction, so that multiples of 1/2 give exact values.
static double turned_sine(double x, int quarters) {
    if (!isfinite(x)) return x - x;
    double turn = fmod(x, 2), nearest = rint(2 * turn), angle = PI * (turn - nearest / 2);
    int quadrant = (int)nearest + quarters;
    double value = quadrant & 1 ? cos(angle) : sin(angle);
    return quadrant & 2 ? 0 - value : value;
}

static double sine_pi(double x) { return copysign(1, x) * turned_sine(fabs(x), 0); }
static double cosine_pi(double x) { return turned_sine(fabs(x), 1); }

// With the divisor's sign.
static double modulo(double x, double y) {
    double rest = fmod(x, y);
    return rest == 0 ? copysign(0, y) : (rest < 0) != (y < 0) ? rest + y : rest;
}

static double log_add_exp(double x, double y) {
    if (x == y) return x + LN2;
    // exp would magnify the rounding of the gap, so what that loses is put back.
    double large = x > y ? x : y, small = x > y ? y : x, gap = small - large, seen = gap + large;
    double lost = (small - seen) - (large - (seen - gap)), ratio = exp(gap);
    return large + log1p(ratio > 0 ? ratio + ratio * lost : ratio);
}

void tdi_cpu_real_function(tdi_op op, void *result, const void *a, const void *b, int count) {
    static double (*const unary[TDI_OP_COUNT])(double) = {
        [TDI_OP_SIGN] = sign,       [TDI_OP_RSQRT] = inverse_root,
        [TDI_OP_EXP2] = exp2,       [TDI_OP_EXPM1] = expm1,
        [TDI_OP_LOG] = log,         [TDI_OP_LOG2] = log2,
        [TDI_OP_LOG10] = log10,     [TDI_OP_LOG1P] = log1p,
        [TDI_OP_SIN] = sin,         [TDI_OP_COS] = cos,
        [TDI_OP_TAN] = tan,         [TDI_OP_SINPI] = sine_pi,
        [TDI_OP_COSPI] = cosine_pi, [TDI_OP_ASIN] = asin,
        [TDI_OP_ACOS] = acos,       [TDI_OP_ATAN] = atan,
        [TDI_OP_SINH] = sinh,       [TDI_OP_COSH] = cosh,
        [TDI_OP_TANH] = tanh,       [TDI_OP_ASINH] = asinh,
        [TDI_OP_ACOSH] = acosh,     [TDI_OP_ATANH] = atanh,
        [TDI_OP_ERF] = erf,         [TDI_OP_ERFC] = erfc,
        [TDI_OP_SIGMOID] = sigmoid, [TDI_OP_FLOOR] = floor,
        [TDI_OP_CEIL] = ceil,       [TDI_OP_ROUND] = rint,
        [TDI_OP_TRUNC] = trunc,
    };
    static double (*const binary[TDI_OP_COUNT])(double, double) = {
        [TDI_OP_REMAINDER] = modulo, [TDI_OP_POW] = pow,           [TDI_OP_ATAN2] = atan2,
        [TDI_OP_HYPOT] = hypot,      [TDI_OP_COPYSIGN] = copysign, [TDI_OP_LOGADDEXP] = log_add_exp,
    };
    double *values = result;
    const double *x = a, *y = b;
    for (int i = 0; i < count; i++) values[i] = unary[op] ? unary[op](x[i]) : binary[op](x[i], y[i]);
}

typedef double complex number;

// Arithmetic with I would turn an infinite part into NaN, and not every C library has CMPLX.
static number from_parts(double real, double imag) {
    number z;
    memcpy(&z, (double[]){real, imag}, sizeof z);
    return z;
}

static number times(number x, number y) {
    return from_parts(creal(x) * creal(y) - cimag(x) * cimag(y), creal(x) * cimag(y) + cimag(x) * creal(y));
}

static int exponent_of(double x, double y) {
    return ilogb(fmin(fmax(fmax(fabs(x), fabs(y)), DBL_MIN), DBL_MAX));
}

// Smith's method, on parts scaled away from both ends of the range.
static number over(number x, number y) {
    enum { MOST_RAISED = 60 };
    if (y == 0) return from_parts(creal(x) / fabs(creal(y)), cimag(x) / fabs(cimag(y)));
    int room =
        DBL_MAX_EXP - 2 - (int)tdi_max(exponent_of(creal(x), cimag(x)), exponent_of(creal(y), cimag(y)));
    double scale = ldexp(1, (int)tdi_min(room, MOST_RAISED));
    double a = creal(x) * scale, b = cimag(x) * scale, c = creal(y) * scale, d = cimag(y) * scale;
    if (fabs(c) >= fabs(d)) {
        double ratio = d / c, size = c + d * ratio;
        return from_parts((a + b * ratio) / size, (b - a * ratio) / size);
    }
    double ratio = c / d, size = d + c * ratio;
    return from_parts((a * ratio + b) / size, (b * ratio - a) / size);
}

static number complex_power(number x, number y) {
    enum { MOST_MULTIPLIED = 99 };
    if (y == 0) return 1;
    if (x == 0) return creal(y) > 0 ? 0 : from_parts(NAN, NAN);
    if (cimag(y) != 0 || !(fabs(creal(y)) <= MOST_MULTIPLIED) || creal(y) != rint(creal(y)))
        return cpow(x, y);
    // Small whole powers are exact where their products are.
    int exponent = (int)fabs(creal(y));
    for (; exponent % 2 == 0; exponent /= 2) x = times(x, x);
    number power = x;
    while (exponent /= 2) {
        x = times(x, x);
        if (exponent % 2) power = times(power, x);
    }
    return creal(y) < 0 ? over(1, power) : power;
}

static number complex_sign(number z) {
    int exponent = exponent_of(creal(z), cimag(z));
    double x = ldexp(creal(z), -exponent), y = ldexp(cimag(z), -exponent), size = hypot(x, y);
    if (isnan(size) || (isinf(x) && isinf(y))) return from_parts(NAN, NAN);
    if (isinf(x)) return from_parts(sign(x), 0);
    if (isinf(size)) return from_parts(0, sign(y));
    return size == 0 ? 0 : from_parts(x / size, y / size);
}

static number complex_expm1(number z) {
    double x = creal(z), y = cimag(z), half_sine = sin(y / 2);
    if (!(fabs(x) < 1)) return cexp(z) - 1;
    return from_parts(expm1(x) * cos(y) - 2 * half_sine * half_sine, exp(x) * sin(y));
}

static number complex_log1p(number z) {
    double x = creal(z), y = cimag(z);
    if (!(fabs(x) < 0.5 && fabs(y) < 0.5)) return clog(from_parts(x + 1, y));
    return from_parts(log1p(x * (2 + x) + y * y) / 2, atan2(y, x + 1));
}

static number complex_log2(number z) { return clog(z) / LN2; }
static number complex_log10(number z) { return clog(z) / LN10; }
static number complex_round(number z) { return from_parts(rint(creal(z)), rint(cimag(z))); }

void tdi_cpu_complex_function(tdi_op op, void *result, const void *a, const void *b, int count) {
    static number (*const unary[TDI_OP_COUNT])(number) = {
        [TDI_OP_SIGN] = complex_sign,
        [TDI_OP_SQRT] = csqrt,
        [TDI_OP_EXP] = cexp,
        [TDI_OP_EXPM1] = complex_expm1,
        [TDI_OP_LOG] = clog,
        [TDI_OP_LOG2] = complex_log2,
        [TDI_OP_LOG10] = complex_log10,
        [TDI_OP_LOG1P] = complex_log1p,
        [TDI_OP_SIN] = csin,
        [TDI_OP_COS] = ccos,
        [TDI_OP_TAN] = ctan,
        [TDI_OP_ASIN] = casin,
        [TDI_OP_ACOS] = cacos,
        [TDI_OP_ATAN] = catan,
        [TDI_OP_SINH] = csinh,
        [TDI_OP_COSH] = ccosh,
        [TDI_OP_TANH] = ctanh,
        [TDI_OP_ASINH] = casinh,
        [TDI_OP_ACOSH] = cacosh,
        [TDI_OP_ATANH] = catanh,
        [TDI_OP_ROUND] = complex_round,
    };
    number *values = result;
    const number *x = a, *y = b;
    for (int i = 0; i < count; i++)
        values[i] = unary[op]          ? unary[op](x[i])
                    : op == TDI_OP_POW ? complex_power(x[i], y[i])
                                       : over(x[i], y[i]);
}
