// Cuppen's divide and conquer, with Gu and Eisenstat's eigenvectors. Every step is the same whatever the
// values are, so nothing is read back, and all the merges of one level are one batch.
//
// A merge finds the eigensystem of D + z z^T, whose eigenvalues are the roots of 1 + sum(z^2 / (d - x))
// between the poles d. LAPACK first deflates equal poles and vanishing weights z. Here they are moved apart
// instead, by less than the rounding of the whole: a weight has a least size, and the pole of rank r counts
// as d + r nudge, a sum that is never formed. A root is kept as an offset from the nearer pole, so every
// difference is accurate.
#include "kernels/linalg/tridiagonal.h"

#include <math.h>

#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/small.h"

enum { LARGEST_LEAF = 16 };

// Beyond the spectrum of a normalised matrix, so that padding sorts last.
static const double PADDING = 7;

// Below, a batch of merges has a row for each root, and a column for each pole, in the halves' own order.
typedef struct {
    td_tensor *poles, *ranks, *weights,
        *squares; ///< Rows. Ranks are floats, and `squares` those of the weights.
    double nudge;
} merge;

static td_tensor *row_sums(td_tensor *x) { return td_sum(x, TD_DIMS(-1), true); }

static td_tensor *counting(td_tensor *like, td_dims shape) {
    return td_iota(td_context_of(like), td_dtype_of(like), shape);
}

static td_tensor *ranks_of(td_tensor *poles) {
    td_tensor *own = td_transpose(poles),
              *is_earlier = tdi_is_below(tdi_diagonal_numbers(td_add(own, poles)), 0);
    td_tensor *is_before = td_where(is_earlier, td_less_equal(poles, own), td_less(poles, own));
    return td_transpose(tdi_stored(row_sums(td_astype(is_before, td_dtype_of(poles)))));
}

// The poles that have a column of ranks.
static td_tensor *poles_of(const merge *problem, td_tensor *ranks) {
    return tdi_stored(
        row_sums(td_where(td_equal(problem->ranks, ranks), problem->poles, tdi_number(ranks, 0))));
}

// From the poles `from`, of the ranks `from_ranks`, to others. Both terms have one sign.
static td_tensor *distance(const merge *problem, td_tensor *from, td_tensor *from_ranks, td_tensor *to,
                           td_tensor *to_ranks) {
    td_tensor *nudges = td_multiply(td_subtract(to_ranks, from_ranks), tdi_number(to, problem->nudge));
    return tdi_stored(td_add(td_subtract(to, from), nudges));
}

static td_tensor *distances_from(const merge *problem, td_tensor *poles, td_tensor *ranks) {
    return distance(problem, poles, ranks, problem->poles, problem->ranks);
}

// Whether the root lies above `offsets` from the poles that `distances` start at.
static td_tensor *is_root_above(const merge *problem, td_tensor *distances, td_tensor *offsets) {
    return td_less(row_sums(td_divide(problem->squares, td_subtract(distances, offsets))),
                   tdi_number(offsets, -1));
}

// Decides the bits of each offset from the highest, which is bisection however near the pole the root is. The
// offset has the sign of `limits`, and at most their magnitude.
static td_tensor *find_offsets(const merge *problem, td_tensor *distances, td_tensor *limits) {
    TDI_ACCEPT("eigh", distances, limits);
    td_dtype real = td_dtype_of(limits);
    td_tensor *offsets = td_retain(tdi_stored(td_copysign(tdi_number(limits, 0), limits)));
    for (int bit = 8 * tdi_dtypes[real].size - 2; bit >= 0; bit--) {
        td_scope scope = td_scope_begin(limits->context);
        td_tensor *bits = td_bitwise_or(tdi_reinterpreted(offsets, tdi_bits_dtype(real)),
                                        tdi_int_like(limits, (int64_t)1 << bit));
        td_tensor *trial = tdi_reinterpreted(bits, real);
        td_tensor *falls_short = td_not_equal(is_root_above(problem, distances, trial), td_signbit(limits));
        td_tensor *is_taken = td_logical_and(falls_short, td_less_equal(td_abs(trial), td_abs(limits)));
        tdi_replace(&offsets, tdi_stored(td_where(is_taken, trial, offsets)));
        td_scope_end(scope, NULL);
    }
    return tdi_hand_over(offsets);
}

// Returns a column of eigenvalues, and puts their eigenvectors in the rows of `*vectors`.
static td_tensor *solve_merge(const merge *problem, td_tensor **vectors) {
    int64_t size = tdi_columns(problem->poles);
    td_tensor *ranks = counting(problem->poles, TD_DIMS(size, 1)), *next_ranks = tdi_plus(ranks, 1);
    td_tensor *lower = poles_of(problem, ranks), *upper = poles_of(problem, next_ranks);
    td_tensor *half_gaps =
        td_multiply(distance(problem, lower, ranks, upper, next_ranks), tdi_number(ranks, 0.5));
    // The last root is within the sum of the squares of its pole.
    half_gaps = tdi_stored(
        td_where(tdi_is_below(next_ranks, size), half_gaps, tdi_times(row_sums(problem->squares), 2)));
    td_tensor *from_lower = distances_from(problem, lower, ranks);
    td_tensor *is_upper = tdi_stored(is_root_above(problem, from_lower, half_gaps));
    td_tensor *origins = tdi_stored(td_where(is_upper, upper, lower));
    td_tensor *origin_ranks = tdi_stored(td_where(is_upper, next_ranks, ranks));
    td_tensor *from_origin = distances_from(problem, origins, origin_ranks);
    td_tensor *offsets =
        find_offsets(problem, from_origin, tdi_stored(td_where(is_upper, td_negative(half_gaps), half_gaps)));

    // The weights for which these roots are exact make the vectors orthogonal, however near the roots are.
    td_tensor *from_root = td_subtract(from_origin, offsets);
    td_tensor *ratios = td_divide(from_root, td_where(from_lower, from_lower, tdi_number(ranks, -1)));
    td_tensor *weights =
        tdi_stored(td_copysign(td_sqrt(td_prod(ratios, TD_DIMS(-2), true)), problem->weights));
    td_tensor *directions = tdi_stored(td_multiply(weights, td_divide(offsets, from_root)));
    *vectors = tdi_stored(td_divide(directions, tdi_stored(td_sqrt(row_sums(td_square(directions))))));
    td_tensor *nudges = td_multiply(tdi_plus(origin_ranks, -size / 2), tdi_number(ranks, problem->nudge));
    return tdi_stored(td_add(origins, td_add(nudges, offsets)));
}

// A batch of blocks along the diagonal: a row of eigenvalues for each, and some rows of its eigenvectors,
// which include the first and the last.
typedef struct {
    td_tensor *values, *vectors;
} blocks;

// Joins neighbours across their `couplings`, and keeps the eigenvectors from `first` up to `end`.
static blocks join(blocks halves, td_tensor *couplings, int64_t first, int64_t end) {
    int64_t half = tdi_columns(halves.values), size = 2 * half, rows = tdi_rows(halves.vectors);
    td_tensor *pairs = td_reshape(halves.vectors, TD_DIMS(-1, 2, rows, half));
    td_tensor *root = tdi_stored(td_sqrt(td_abs(couplings)));
    td_tensor *weights =
        tdi_beside(td_multiply(tdi_row_range(td_select(pairs, 1, 0), rows - 1, rows), root),
                   td_multiply(tdi_row_range(td_select(pairs, 1, 1), 0, 1), td_copysign(root, couplings)));
    double epsilon = tdi_epsilon(td_dtype_of(pairs));
    td_tensor *sizes = td_maximum(td_abs(weights), tdi_number(weights, epsilon / (4 * sqrt((double)size))));
    merge problem = {.poles = td_reshape(halves.values, TD_DIMS(-1, 1, size)),
                     .weights = weights,
                     .squares = tdi_stored(td_square(sizes)),
                     .nudge = epsilon / (4 * (double)size)};
    problem.ranks = ranks_of(problem.poles);
    td_tensor *vectors, *values = solve_merge(&problem, &vectors);
    td_tensor *mixing =
        td_reshape(td_transpose(tdi_row_range(vectors, first, end)), TD_DIMS(-1, 2, half, end - first));
    return (blocks){td_transpose(tdi_row_range(values, first, end)),
                    td_reshape(td_matmul(pairs, mixing), TD_DIMS(-1, 2 * rows, end - first))};
}

// Cutting at a coupling takes its magnitude from the diagonal on both sides.
static blocks solve_leaves(td_tensor *diagonal, td_tensor *couplings, int64_t size) {
    diagonal = td_reshape(diagonal, TD_DIMS(-1, 1, size));
    couplings = td_reshape(couplings, TD_DIMS(-1, 1, size));
    td_tensor *after = td_abs(tdi_column_range(couplings, size - 1, size)),
              *before = td_roll(after, TD_DIMS(1), TD_DIMS(0));
    td_tensor *cuts = td_concat(TDI_TENSORS(before, tdi_zeros_like(after, 1, size - 2), after), -1);
    td_tensor *numbers = tdi_diagonal_numbers(tdi_zeros_like(after, size, size)),
              *zero = tdi_number(after, 0);
    td_tensor *beside = td_where(td_equal(numbers, tdi_int_like(after, 1)), td_transpose(couplings),
                                 td_where(td_equal(numbers, tdi_int_like(after, -1)), couplings, zero));
    td_tensor *leaves = tdi_stored(td_where(numbers, beside, td_subtract(diagonal, cuts)));
    tdi_small_job job = {.kind = TDI_SMALL_EIGH,
                         .height = 2 * size + 2,
                         .width = size,
                         .kept = {size + 1, 2 * size + 2, 0, size}};
    td_tensor *work = tdi_factorise_small(leaves, NULL, job);
    return (blocks){tdi_stored(tdi_row_range(work, size, TD_OPEN)), tdi_row_range(work, 0, size)};
}

static td_tensor *padded_band(td_tensor *bands, int row, int64_t length, double value) {
    td_tensor *band = td_reshape(td_select(bands, -2, row), TD_DIMS(-1, tdi_columns(bands)));
    return tdi_stored(td_pad(band, TD_DIMS(0), TD_DIMS(0, length - tdi_columns(bands)), TD_PAD_CONSTANT,
                             tdi_number(band, value)));
}

static td_tensor *merge_by_ops(td_tensor *bands, int64_t first, td_tensor **vectors) {
    int64_t size = tdi_columns(bands), leaves = tdi_power_above(tdi_ceil_divide(size, LARGEST_LEAF));
    int64_t leaf = tdi_ceil_divide(size, leaves), padded = leaf * leaves;
    td_tensor *couplings = padded_band(bands, 1, padded, 0);
    blocks start = solve_leaves(padded_band(bands, 0, padded, PADDING), couplings, leaf);

    blocks level = {td_retain(start.values), td_retain(start.vectors)};
    for (int64_t half = leaf; half < padded; half *= 2) {
        td_scope scope = td_scope_begin(bands->context);
        blocks halves = level;
        if (!vectors)
            halves.vectors = td_slice(level.vectors, -2, 0, TD_OPEN, tdi_max(tdi_rows(level.vectors) - 1, 1));
        td_tensor *across = tdi_column_range(td_reshape(couplings, TD_DIMS(-1, 1, 2 * half)), half - 1, half);
        blocks joined =
            2 * half < padded ? join(halves, across, 0, 2 * half) : join(halves, across, first, size);
        tdi_replace(&level.values, joined.values);
        tdi_replace(&level.vectors, joined.vectors);
        td_scope_end(scope, NULL);
    }
    td_tensor *columns = tdi_hand_over(level.vectors);
    if (vectors)
        *vectors = td_reshape(tdi_row_range(columns, 0, size), tdi_batch_shape(bands, size, size - first));
    return td_reshape(tdi_hand_over(level.values), tdi_batch_shape(bands, 1, size - first));
}

td_tensor *tdi_tridiagonal_eigenvalues(td_tensor *bands, int64_t first, td_tensor **vectors) {
    td_tensor *scale = tdi_unit_scale(bands, TD_DIMS(-2, -1));
    bands = tdi_scaled(bands, scale);
    if (vectors) *vectors = bands;
    TDI_ACCEPT("eigh", bands);
    td_tensor *values = tdi_blocked_merges(tdi_row_range(bands, 0, 1), tdi_row_range(bands, 1, 2), vectors);
    if (!values) return td_divide(merge_by_ops(bands, first, vectors), scale);
    if (vectors) *vectors = tdi_column_range(*vectors, first, TD_OPEN);
    return td_divide(tdi_column_range(values, first, TD_OPEN), scale);
}
