// The derivatives of graph/scalar_ops.def.
#include "transform/rules.h"

#define PI 3.14159265358979323846
#define LN_2 0.69314718055994530942
#define LN_10 2.30258509299404568402
#define TWO_OVER_ROOT_PI 1.12837916709551257390

// f16 and bf16 are differentiated in f32, and rounded once.
static td_tensor *widened(td_tensor *x) { return tdi_is_poison(x) ? x : td_astype(x, tdi_compute_dtype(x)); }
static td_tensor *operand(tdi_map_pull *pull, uint32_t which) { return widened(pull->value(pull, which)); }
static td_tensor *result(tdi_map_pull *pull) { return operand(pull, pull->node->input_count); }
static td_tensor *times(td_tensor *x, double factor) { return td_multiply(x, tdi_number(x, factor)); }
static td_tensor *plus(td_tensor *x, double term) { return td_add(x, tdi_number(x, term)); }
static td_tensor *one_minus(td_tensor *x) { return td_subtract(tdi_number(x, 1), x); }
static td_tensor *is_zero(td_tensor *x) { return td_equal(x, tdi_number(x, 0)); }
static td_tensor *unless(td_tensor *condition, td_tensor *x) {
    return td_where(condition, tdi_number(x, 0), x);
}
static td_tensor *one_minus_square(td_tensor *x) { return td_multiply(one_minus(x), plus(x, 1)); }
static td_tensor *bell(td_tensor *x) { return td_exp(td_negative(td_square(x))); }

// Of an op with one operand that is holomorphic, or real.
static td_tensor *slope_of(tdi_map_pull *pull) {
#define X operand(pull, 0)
#define Y result(pull)
    switch (pull->node->op) {
    case TDI_OP_SQRT: return td_reciprocal(times(Y, 2));
    case TDI_OP_RSQRT: return times(td_multiply(td_square(Y), Y), -0.5);
    case TDI_OP_EXP: return Y;
    case TDI_OP_EXP2: return times(Y, LN_2);
    case TDI_OP_EXPM1: return plus(Y, 1);
    case TDI_OP_SIN: return td_cos(X);
    case TDI_OP_COS: return td_negative(td_sin(X));
    case TDI_OP_TAN: return plus(td_square(Y), 1);
    case TDI_OP_SINPI: return times(tdi_elementwise(TDI_OP_COSPI, td_dtype_of(X), TDI_TENSORS(X)), PI);
    case TDI_OP_COSPI: return times(tdi_elementwise(TDI_OP_SINPI, td_dtype_of(X), TDI_TENSORS(X)), -PI);
    case TDI_OP_SINH: return td_cosh(X);
    case TDI_OP_COSH: return td_sinh(X);
    case TDI_OP_TANH: return one_minus_square(Y);
    case TDI_OP_ERF: return times(bell(X), TWO_OVER_ROOT_PI);
    case TDI_OP_ERFC: return times(bell(X), -TWO_OVER_ROOT_PI);
    case TDI_OP_SIGMOID: return td_multiply(Y, one_minus(Y));
    default: return NULL;
    }
}

// The same where the slope is a reciprocal: dividing by this overflows later than multiplying by that.
static td_tensor *inverse_slope_of(tdi_map_pull *pull) {
    switch (pull->node->op) {
    case TDI_OP_LOG: return X;
    case TDI_OP_LOG2: return times(X, LN_2);
    case TDI_OP_LOG10: return times(X, LN_10);
    case TDI_OP_LOG1P: return plus(X, 1);
    case TDI_OP_ASIN: return td_sqrt(one_minus_square(X));
    case TDI_OP_ACOS: return td_negative(td_sqrt(one_minus_square(X)));
    case TDI_OP_ATAN: return plus(td_square(X), 1);
    case TDI_OP_ASINH: return td_sqrt(plus(td_square(X), 1));
    case TDI_OP_ACOSH: return td_multiply(td_sqrt(plus(X, 1)), td_sqrt(plus(X, -1)));
    case TDI_OP_ATANH: return one_minus_square(X);
    default: return NULL;
    }
#undef X
#undef Y
}

static td_tensor *pull_extreme(tdi_map_pull *pull, uint32_t input) {
    td_tensor *g = pull->cotangent;
    bool is_maximum = pull->node->op == TDI_OP_MAXIMUM;
    // The result tells as much as the operand would, and is the one that gets stored.
    if (pull->node->slope == TDI_SLOPE_FLAT_AT_TIE)
        return unless(td_equal(pull->value(pull, 2), pull->value(pull, 1)), g);
    td_tensor *own = pull->value(pull, input), *other = pull->value(pull, 1 - input);
    td_tensor *low = is_maximum ? own : other, *high = is_maximum ? other : own;
    return unless(td_less(low, high), td_where(td_equal(low, high), times(g, 0.5), g));
}

static td_tensor *pull_power(tdi_map_pull *pull, uint32_t input, td_tensor *g) {
    td_tensor *base = operand(pull, 0), *exponent = operand(pull, 1), *one = tdi_number(g, 1);
    if (input == 0) {
        td_tensor *lower = td_where(is_zero(exponent), one, plus(exponent, -1));
        return td_multiply(g, tdi_conjugate(td_multiply(exponent, td_pow(base, lower))));
    }
    td_tensor *is_flat = td_logical_and(is_zero(base), td_greater_equal(td_real(exponent), tdi_number(g, 0)));
    return td_multiply(g, tdi_conjugate(td_multiply(result(pull), td_log(td_where(is_flat, one, base)))));
}

// The phase of a complex number changes only across its own direction.
static td_tensor *pull_phase(tdi_map_pull *pull, td_tensor *g) {
    td_tensor *phase = result(pull), *length = td_abs(operand(pull, 0));
    td_tensor *across = td_subtract(g, td_multiply(td_square(phase), td_conj(g)));
    return unless(is_zero(length), td_divide(across, times(length, 2)));
}

static td_tensor *pull_binary(tdi_map_pull *pull, uint32_t input, td_tensor *g) {
#define A operand(pull, 0)
#define B operand(pull, 1)
    switch (pull->node->op) {
    case TDI_OP_MULTIPLY: return td_multiply(g, tdi_conjugate(operand(pull, 1 - input)));
    case TDI_OP_DIVIDE:
        g = td_divide(g, tdi_conjugate(B));
        return input ? td_negative(td_multiply(g, tdi_conjugate(td_divide(A, B)))) : g;
    case TDI_OP_REMAINDER: return input ? td_negative(td_multiply(g, td_floor_divide(A, B))) : g;
    case TDI_OP_POW: return pull_power(pull, input, g);
    case TDI_OP_ATAN2: {
        td_tensor *length = td_hypot(A, B);
        td_tensor *slope = td_divide(td_divide(input ? td_negative(A) : B, length), length);
        return td_multiply(g, unless(is_zero(length), slope));
    }
    case TDI_OP_HYPOT: return td_multiply(g, td_divide(operand(pull, input), result(pull)));
    case TDI_OP_COPYSIGN:
        return input ? NULL : td_multiply(g, td_multiply(td_sign(A), td_sign(result(pull))));
    case TDI_OP_LOGADDEXP:
        return td_multiply(g, td_sigmoid(td_subtract(operand(pull, input), operand(pull, 1 - input))));
    default:
        return tdi_no_derivative(g->context, pull->node->op == TDI_OP_EXPRESSION
                                                 ? "a WGSL expression"
                                                 : tdi_ops[pull->node->op].name);
    }
#undef A
#undef B
}

static td_tensor *pull_smooth(tdi_map_pull *pull, uint32_t input) {
    td_tensor *g = widened(pull->cotangent), *slope = slope_of(pull);
    TDI_ACCEPT("grad", g);
    if (slope) return td_multiply(g, tdi_conjugate(slope));
    slope = inverse_slope_of(pull);
    return slope ? td_divide(g, tdi_conjugate(slope)) : pull_binary(pull, input, g);
}

td_tensor *tdi_pull_map(tdi_map_pull *pull, uint32_t input) {
    td_tensor *g = pull->cotangent;
    switch (pull->node->op) {
    case TDI_OP_CAST:
    case TDI_OP_REAL:
    case TDI_OP_REQUIRE:
    case TDI_OP_ADD: return g;
    case TDI_OP_SUBTRACT: return input ? td_negative(g) : g;
    case TDI_OP_NEGATIVE: return td_negative(g);
    case TDI_OP_CONJ: return td_conj(g);
    case TDI_OP_IMAG: return td_complex(tdi_number(g, 0), g);
    case TDI_OP_COMPLEX: return input ? td_imag(g) : td_real(g);
    case TDI_OP_WHERE: return (input == 1 ? tdi_masked : unless)(pull->value(pull, 0), g);
    case TDI_OP_NEXTAFTER: return input ? NULL : g;
    case TDI_OP_ABS: return td_multiply(g, td_sign(pull->value(pull, 0)));
    case TDI_OP_SIGN: return tdi_is_complex(g) ? pull_phase(pull, g) : NULL;
    case TDI_OP_MAXIMUM:
    case TDI_OP_MINIMUM: return pull_extreme(pull, input);
    case TDI_OP_FLOOR:
    case TDI_OP_CEIL:
    case TDI_OP_ROUND:
    case TDI_OP_TRUNC:
    case TDI_OP_FLOOR_DIVIDE: return NULL;
    default: break;
    }
    if (pull->node->slope != TDI_SLOPE_FLAT_AT_ZERO) return pull_smooth(pull, input);
    // Masked on both sides, so that the transpose, which jvp uses, has no NaN there either.
    td_tensor *is_flat = is_zero(result(pull));
    pull->cotangent = unless(is_flat, g);
    return unless(is_flat, pull_smooth(pull, input));
}
