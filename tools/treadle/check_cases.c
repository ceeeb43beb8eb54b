// A case for each family of kernels, and for each piece of arithmetic that some driver is known to get wrong.
// Sizes fill no workgroup or tile.
#include <math.h>
#include <stdlib.h>

#include "check.h"

#define ALL(...)                                                                                             \
    joined((td_tensor *[]){__VA_ARGS__}, sizeof((td_tensor *[]){__VA_ARGS__}) / sizeof(td_tensor *))

static td_tensor *joined(td_tensor **parts, size_t count) {
    for (size_t i = 0; i < count; i++) parts[i] = td_reshape(parts[i], TD_DIMS(-1));
    return td_concat(parts, count, 0);
}

static td_tensor *from_values(check_side *side, td_dims shape, const double *values, size_t count) {
    td_tensor *wide = td_from_host(side->context, TD_F64, shape, values, count * sizeof *values);
    return td_astype(td_astype(wide, side->stored), side->computed);
}

// From the host, so that a fault in the adapter's generator fails its own case alone.
static td_tensor *between(check_side *side, double low, double high, td_dims shape) {
    size_t count = 1;
    for (int axis = 0; axis < shape.count; axis++) count *= (size_t)shape.values[axis];
    double *values = malloc(count * sizeof *values);
    if (!values) return td_poison(side->context, TD_ERROR_MEMORY, "check: out of memory");
    uint64_t state = ++side->samples * 0x9e3779b97f4a7c15u;
    for (size_t i = 0; i < count; i++) {
        state = state * 6364136223846793005u + 1442695040888963407u; // Knuth's MMIX generator.
        values[i] = low + (high - low) * ldexp((double)(state >> 11), -53);
    }
    td_tensor *x = from_values(side, shape, values, count);
    free(values);
    return x;
}

static td_tensor *sample(check_side *side, td_dims shape) { return between(side, -1, 1, shape); }
static td_tensor *line(check_side *side, double low, double high) {
    return between(side, low, high, TD_DIMS(4099));
}
static td_tensor *places(check_side *side, int64_t length, int64_t count) {
    td_tensor *steps = td_arange_int(side->context, TD_I32, 0, 7919 * count, 7919);
    return td_remainder(steps, td_scalar_int(side->context, length));
}

static td_tensor *arithmetic(check_side *side) {
    td_tensor *a = line(side, -100, 100), *b = line(side, 1, 50);
    return ALL(td_add(td_multiply(a, b), a), td_floor_divide(a, b), td_remainder(a, b), td_maximum(a, b));
}

static td_tensor *division(check_side *side) {
    td_tensor *a = line(side, 0.01, 1000), *b = line(side, 1, 50);
    return ALL(td_divide(a, b), td_sqrt(a));
}

static td_tensor *whole_quotients(check_side *side) {
    td_tensor *a = td_round(line(side, 1, 2000)), *b = td_round(line(side, 1, 2000));
    return ALL(td_divide(td_multiply(a, b), b), td_floor_divide(td_multiply(a, b), b));
}

static td_tensor *rounding_errors(check_side *side) {
    td_tensor *x = line(side, 1, 2), *y = line(side, 0, 1e-3), *big = line(side, 1e6, 1e7);
    return ALL(td_subtract(td_subtract(td_add(x, y), x), y),
               td_add(td_add(td_add(big, y), x), td_negative(big)));
}

static td_tensor *special_values(check_side *side) {
    const double values[] = {0, 1, -1, 2, -2, INFINITY, -INFINITY, NAN};
    td_tensor *a = from_values(side, TD_DIMS(COUNT(values), 1), values, COUNT(values)), *b = td_transpose(a);
    td_tensor *zero = td_scalar(side->context, 0);
    return ALL(td_add(a, b), td_multiply(a, b), td_divide(a, b), td_maximum(a, b), td_not_equal(a, b),
               td_less_equal(a, b), td_subtract(a, a), td_sign(a), td_pow(zero, a), td_pow(a, zero));
}

static td_tensor *exponentials(check_side *side) {
    td_tensor *x = line(side, -20, 20), *positive = line(side, 0.01, 4);
    return ALL(td_exp(x), td_expm1(x), td_tanh(x), td_erf(x), td_log(positive), td_pow(positive, x));
}

static td_tensor *trigonometry(check_side *side) {
    td_tensor *x = ALL(line(side, -7, 7), line(side, 1e5, 1e9));
    return ALL(td_sin(x), td_cos(x), td_atan2(x, td_flip(x, TD_ALL_AXES)));
}

static td_tensor *casts(check_side *side) {
    td_tensor *x = ALL(line(side, -300, 300), line(side, -1e10, 1e10), line(side, -1e-5, 1e-5));
    return ALL(td_astype(x, TD_I8), td_astype(x, TD_U32), td_astype(x, TD_F16), td_astype(x, TD_BF16));
}

static td_tensor *layouts(check_side *side) {
    td_tensor *x = between(side, -100, 100, TD_DIMS(301, 259));
    return ALL(td_transpose(x),
               td_pad(td_slice(x, 1, 3, 99, 5), TD_DIMS(2), TD_DIMS(3), TD_PAD_REFLECT, NULL));
}

static td_tensor *sums(check_side *side) {
    td_tensor *x = between(side, 0, 100, TD_DIMS(203, 1301));
    return ALL(td_mean(x, TD_DIMS(0), false), td_mean(x, TD_DIMS(1), false), td_mean(x, TD_ALL_AXES, false));
}

static td_tensor *extremes(check_side *side) {
    td_tensor *x = sample(side, TD_DIMS(37, 5003));
    return ALL(td_max(x, TD_DIMS(1), false), td_argmin(x, TD_DIMS(1), false));
}

static td_tensor *softmax(check_side *side) { return td_softmax(sample(side, TD_DIMS(67, 1031)), 1); }
static td_tensor *layer_norm(check_side *side) {
    return td_layer_norm(sample(side, TD_DIMS(67, 768)), TD_DIMS(-1), NULL, NULL, 1e-5);
}
static td_tensor *scan(check_side *side) {
    return td_cumulative_sum(between(side, 0, 100, TD_DIMS(3, 70001)), 1, TD_DTYPE_DEFAULT, false);
}
static td_tensor *sort(check_side *side) { return td_argsort(sample(side, TD_DIMS(2, 20011)), 1, false); }

static td_tensor *gather_and_scatter(check_side *side) {
    td_tensor *x = td_round(between(side, -99, 99, TD_DIMS(101, 7))), *at = places(side, 101, 3001);
    return td_scatter(x, &at, 1, TD_DIMS(0), td_take(x, at, 0), TD_SCATTER_ADD);
}

static td_tensor *random_bits(check_side *side) {
    return td_random_bits(42, td_scalar_int(side->context, 7), side->computed, TD_DIMS(4099));
}

static td_tensor *matmul(check_side *side) {
    td_tensor *a = sample(side, TD_DIMS(259, 301));
    return td_matmul(a, sample(side, TD_DIMS(301, 263)));
}

static td_tensor *gemv(check_side *side) {
    td_tensor *row = sample(side, TD_DIMS(1, 1024));
    return td_linear(row, sample(side, TD_DIMS(515, 1024)), NULL);
}

// The weights are whole numbers that end each block with 127, so no rounding of them is a near tie.
static td_tensor *quantized_gemv(check_side *side) {
    td_tensor *row = sample(side, TD_DIMS(1, 1024)),
              *codes = td_round(between(side, -99, 99, TD_DIMS(515, 32, 31)));
    codes = td_pad(codes, TD_DIMS(0, 0, 0), TD_DIMS(0, 0, 1), TD_PAD_CONSTANT, td_scalar(side->context, 127));
    return td_linear(row, td_quantize(td_reshape(codes, TD_DIMS(515, 1024)), TD_Q8_0), NULL);
}

static td_tensor *attention(check_side *side) {
    td_tensor *queries = sample(side, TD_DIMS(4, 131, 64)), *cache = sample(side, TD_DIMS(2, 131, 64));
    td_attention_desc causal = {.struct_size = sizeof causal, .causal = true};
    return ALL(td_attention(queries, cache, cache, &causal),
               td_attention(td_slice(queries, 1, 0, 1, 1), cache, cache, NULL));
}

static td_tensor *convolution(check_side *side) {
    td_tensor *x = sample(side, TD_DIMS(2, 19, 37, 41));
    return td_conv2d(x, sample(side, TD_DIMS(35, 19, 3, 3)), NULL, NULL);
}

static td_tensor *fft(check_side *side) {
    td_tensor *x = sample(side, TD_DIMS(5, 1024));
    return ALL(td_fft(x, -1, 1, TD_FFT_BACKWARD), td_fft(x, 360, 1, TD_FFT_BACKWARD));
}

// Symmetric, with eigenvalues near its side.
static td_tensor *definite(check_side *side, int64_t length) {
    td_tensor *x = sample(side, TD_DIMS(3, length, length));
    td_tensor *diagonal = td_eye(side->context, side->computed, length, length, 0);
    return td_add(td_add(x, td_transpose(x)), td_multiply(diagonal, td_scalar_int(side->context, length)));
}

static td_tensor *solve(check_side *side) {
    td_tensor *a = definite(side, 23);
    return td_solve(a, sample(side, TD_DIMS(3, 23, 2)));
}
static td_tensor *cholesky(check_side *side) { return td_cholesky(definite(side, 23), false); }
static td_tensor *eigenvalues(check_side *side) { return td_eigvalsh(definite(side, 23), false); }

const check_case check_cases[] = {
    {"arithmetic", arithmetic, TD_I8, CHECK_EXACT, 0},
    {"arithmetic", arithmetic, TD_I32, CHECK_EXACT, 0},
    {"arithmetic", arithmetic, TD_I64, CHECK_EXACT, 0},
    {"arithmetic", arithmetic, TD_F32, CHECK_EXACT, 0},
    {"arithmetic", arithmetic, TD_F64, CHECK_EXACT, 0},
    {"divide and sqrt", division, TD_F32, CHECK_OF_EACH, 1},
    {"divide and sqrt", division, TD_F64, CHECK_EXACT, 0},
    {"whole quotients", whole_quotients, TD_F32, CHECK_EXACT, 0},
    {"whole quotients", whole_quotients, TD_F64, CHECK_EXACT, 0},
    {"order of sums", rounding_errors, TD_F32, CHECK_EXACT, 0},
    {"order of sums", rounding_errors, TD_F64, CHECK_EXACT, 0},
    {"infinity and NaN", special_values, TD_F32, CHECK_EXACT, 0},
    {"infinity and NaN", special_values, TD_F64, CHECK_EXACT, 0},
    {"exp, log, pow", exponentials, TD_F32, CHECK_OF_EACH, 4},
    {"exp, log, pow", exponentials, TD_F64, CHECK_OF_EACH, 4},
    {"sin, cos, atan2", trigonometry, TD_F32, CHECK_OF_EACH, 4},
    {"casts", casts, TD_F32, CHECK_EXACT, 0},
    {"transpose and pad", layouts, TD_I8, CHECK_EXACT, 0},
    {"transpose and pad", layouts, TD_F32, CHECK_EXACT, 0},
    {"sums", sums, TD_F16, CHECK_OF_EACH, 1},
    {"sums", sums, TD_F32, CHECK_OF_EACH, 8},
    {"max and argmin", extremes, TD_F32, CHECK_EXACT, 0},
    {"softmax", softmax, TD_F32, CHECK_OF_EACH, 16},
    {"layer norm", layer_norm, TD_F32, CHECK_OF_LARGEST, 8},
    {"cumulative sum", scan, TD_I32, CHECK_EXACT, 0},
    {"sort", sort, TD_F32, CHECK_EXACT, 0},
    {"gather and scatter", gather_and_scatter, TD_F32, CHECK_EXACT, 0},
    {"random bits", random_bits, TD_U32, CHECK_EXACT, 0},
    {"matmul", matmul, TD_F16, CHECK_OF_LARGEST, 1},
    {"matmul", matmul, TD_F32, CHECK_OF_LARGEST, 32},
    {"gemv", gemv, TD_F32, CHECK_OF_LARGEST, 32},
    {"gemv of q8_0", quantized_gemv, TD_F32, CHECK_OF_LARGEST, 32},
    {"attention", attention, TD_F32, CHECK_OF_LARGEST, 32},
    {"convolution", convolution, TD_F32, CHECK_OF_LARGEST, 32},
    {"fft", fft, TD_F32, CHECK_OF_LARGEST, 32},
    {"solve", solve, TD_F32, CHECK_OF_LARGEST, 32},
    {"cholesky", cholesky, TD_F32, CHECK_OF_LARGEST, 32},
    {"eigenvalues", eigenvalues, TD_F32, CHECK_OF_LARGEST, 64},
};
const size_t check_case_count = COUNT(check_cases);
