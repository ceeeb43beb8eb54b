// The small factorisations on the CPU backend. The kernels in small.wgsl explain them.
#include <float.h>
#include <math.h>

#include "kernels/linalg/small.h"

typedef double complex number;
typedef const tdi_host_matrix *matrix;

static inline number *at(matrix work, int64_t row, int64_t column) {
    return &work->elements[row * work->job->width + column];
}

static inline double squared(number z) { return creal(z) * creal(z) + cimag(z) * cimag(z); }

// NaN counts as the heaviest.
static inline double weight(number z) {
    double real = fabs(creal(z)), imag = fabs(cimag(z));
    return isnan(real + imag) ? INFINITY : real > imag ? real : imag;
}

static int exponent_of(double size) { return size > 0 && isfinite(size) ? ilogb(size) : 0; }

// In two steps, since the power itself may be out of range.
static number scaled(number z, int exponent) {
    return z * ldexp(1, exponent / 2) * ldexp(1, exponent - exponent / 2);
}

static number quotient(number a, number b) { return cimag(b) == 0 ? a / creal(b) : a / b; }

static void exchange(number *a, number *b, int64_t count, int64_t stride) {
    for (int64_t i = 0; i < count * stride; i += stride) {
        number displaced = a[i];
        a[i] = b[i];
        b[i] = displaced;
    }
}

static int64_t heaviest_row(matrix work, int64_t column, int64_t first) {
    int64_t best = first;
    for (int64_t row = first; row < work->rows; row++)
        if (weight(*at(work, row, column)) > weight(*at(work, best, column))) best = row;
    return best;
}

static void subtract_product(matrix work, int64_t k, tdi_window block) {
    for (int64_t row = block.first_row; row < block.end_row; row++) {
        number factor = *at(work, row, k), *target = at(work, row, 0);
        const number *source = at(work, k, 0);
        for (int64_t column = block.first_column; column < block.end_column; column++)
            target[column] -= factor * source[column];
    }
}

static void put_identity(matrix work, int64_t row, int64_t column, int64_t size) {
    for (int64_t i = 0; i < size; i++) *at(work, row + i, column + i) = 1;
}

// Returns the sign of the permutation.
static int eliminate(matrix work, int64_t end_column) {
    int parity = 1;
    for (int64_t k = 0; k < work->columns; k++) {
        int64_t chosen = heaviest_row(work, k, k);
        exchange(at(work, k, 0), at(work, chosen, 0), work->job->width, 1);
        if (chosen != k) parity = -parity;
        number pivot = *at(work, k, k);
        for (int64_t row = k + 1; row < work->rows && pivot != 0; row++)
            *at(work, row, k) = quotient(*at(work, row, k), pivot);
        subtract_product(work, k, (tdi_window){k + 1, work->rows, k + 1, end_column});
    }
    return parity;
}

static bool solve(matrix work) {
    int64_t size = work->columns, width = work->job->width;
    eliminate(work, width);
    for (int64_t k = size - 1; k >= 0; k--) {
        if (*at(work, k, k) == 0) return false;
        for (int64_t column = size; column < width; column++)
            *at(work, k, column) = quotient(*at(work, k, column), *at(work, k, k));
        subtract_product(work, k, (tdi_window){0, k, size, width});
    }
    return true;
}

static bool lu(matrix work) {
    for (int64_t row = 0; row < work->rows; row++) *at(work, row, work->columns) = (double)row;
    number product = *at(work, work->rows, 0) = eliminate(work, work->columns);
    int exponent = 0;
    for (int64_t k = 0; k < work->columns; k++) {
        int own = exponent_of(weight(*at(work, k, k)));
        product *= scaled(*at(work, k, k), -own);
        exponent += own;
    }
    *at(work, work->rows, work->columns) =
        product == 0 ? 0 : scaled(product, (int)tdi_min(exponent, 2 * (DBL_MAX_EXP - 1)));
    return true;
}

static bool cholesky(matrix work) {
    int64_t size = work->rows;
    for (int64_t k = 0; k < size; k++) {
        if (creal(*at(work, k, k)) <= 0) return false;
        double root = sqrt(creal(*at(work, k, k)));
        *at(work, k, k) = root;
        for (int64_t row = k + 1; row < size; row++) *at(work, k, row) = conj(*at(work, row, k) /= root);
        subtract_product(work, k, (tdi_window){k + 1, size, k + 1, size});
        for (int64_t column = k + 1; column < size; column++) *at(work, k, column) = 0;
    }
    return true;
}

static void make_reflection(matrix work, int64_t k, int64_t first) {
    int exponent = (int)tdi_max(exponent_of(weight(*at(work, heaviest_row(work, k, first), k))), DBL_MIN_EXP);
    double scale = ldexp(1, -exponent), tail = 0;
    for (int64_t row = first + 1; row < work->rows; row++) tail += squared(*at(work, row, k) * scale);
    number head = *at(work, first, k) * scale;
    bool is_clear = tail == 0 && cimag(head) == 0;
    double image = -copysign(sqrt(squared(head) + tail), creal(head));
    number factor = is_clear ? 0 : quotient(1, head - image);
    for (int64_t row = first + 1; row < work->rows; row++)
        *at(work, row, k) = *at(work, row, k) * scale * factor;
    if (is_clear) return;
    *at(work, first, k) = ldexp(image, exponent);
    *at(work, work->rows, k) = (image - head) / image;
}

static void reflect_column(matrix work, int64_t first) {
    if (first < work->rows) make_reflection(work, 0, first);
    for (int64_t row = first; row < work->rows; row++)
        *at(work, work->rows + 1 + row, 0) = row == first ? 1 : *at(work, row, 0);
}

static void apply_reflection(matrix work, int64_t k, number tau, int64_t first_column, int64_t end_column) {
    for (int64_t column = first_column; column < end_column; column++) {
        number sum = *at(work, k, column);
        for (int64_t row = k + 1; row < work->rows; row++)
            sum += conj(*at(work, row, k)) * *at(work, row, column);
        sum *= tau;
        *at(work, k, column) -= sum;
        for (int64_t row = k + 1; row < work->rows; row++) *at(work, row, column) -= *at(work, row, k) * sum;
    }
}

static void triangulate(matrix work) {
    int64_t columns = work->columns, steps = tdi_min(work->rows, columns), width = work->job->width;
    put_identity(work, 0, columns, width - columns);
    for (int64_t k = 0; k < steps; k++) {
        make_reflection(work, k, k);
        apply_reflection(work, k, conj(*at(work, work->rows, k)), k + 1, columns);
    }
    for (int64_t k = steps - 1; k >= 0 && width > columns; k--) {
        apply_reflection(work, k, *at(work, work->rows, k), columns + k, width);
        for (int64_t row = k + 1; row < work->rows; row++) *at(work, row, k) = 0;
    }
}

// An element of the matrix that the rotations make diagonal.
static number coupling_of(matrix work, int64_t p, int64_t q) {
    if (work->job->kind == TDI_SMALL_EIGH) return *at(work, p, q);
    number sum = 0;
    for (int64_t row = 0; row < work->rows; row++) sum += conj(*at(work, row, p)) * *at(work, row, q);
    return sum;
}

static void turn(number *x, number *y, int64_t count, int64_t stride, double versine, number sine) {
    for (int64_t i = 0; i < count * stride; i += stride) {
        number old_x = x[i];
        x[i] -= conj(sine) * y[i] + versine * old_x;
        y[i] += sine * old_x - versine * y[i];
    }
}

// Returns whether the two columns needed it.
static bool rotate(matrix work, int64_t p, int64_t q) {
    bool is_hermitian = work->job->kind == TDI_SMALL_EIGH;
    double a = creal(coupling_of(work, p, p)), b = creal(coupling_of(work, q, q)), half_gap = (b - a) / 2;
    number coupling = coupling_of(work, p, q);
    double negligible =
        is_hermitian ? 0x1p-4
                     : (double)work->rows * a * b + 0x1p-8 * fmax(fmax(a, b), DBL_EPSILON * DBL_EPSILON);
    if (squared(coupling) <= negligible * DBL_EPSILON * DBL_EPSILON) return false;
    number tangent =
        coupling / (half_gap + copysign(sqrt(half_gap * half_gap + squared(coupling)), half_gap));
    double slope = squared(tangent), versine = slope / (1 + slope + sqrt(1 + slope));
    number sine = tangent * (1 - versine);
    turn(at(work, 0, p), at(work, 0, q), work->job->height - 1, work->job->width, versine, sine);
    if (!is_hermitian) return true;
    turn(at(work, p, 0), at(work, q, 0), work->columns, 1, versine, conj(sine));
    *at(work, p, q) = *at(work, q, p) = 0;
    return true;
}

static bool converge(matrix work) {
    for (int sweep = 0; sweep < TDI_MOST_SWEEPS; sweep++) {
        bool rotated = false;
        for (int64_t p = 0; p < work->columns; p++)
            for (int64_t q = p + 1; q < work->columns; q++) rotated |= rotate(work, p, q);
        if (!rotated) return true;
    }
    return false;
}

static void sort_columns(matrix work, double direction) {
    const number *values = at(work, work->job->height - 1, 0);
    for (int64_t k = 0; k < work->columns; k++) {
        int64_t chosen = k;
        for (int64_t column = k; column < work->columns; column++)
            if (direction * creal(values[column]) < direction * creal(values[chosen])) chosen = column;
        exchange(at(work, 0, k), at(work, 0, chosen), work->job->height, work->job->width);
    }
}

static bool jacobi(matrix work) {
    int64_t vectors_row = work->rows + 1, values_row = work->job->height - 1,
            size = work->rows * work->job->width;
    bool is_hermitian = work->job->kind == TDI_SMALL_EIGH;
    double largest = 0;
    for (int64_t i = 0; i < size; i++) largest = fmax(largest, weight(work->elements[i]));
    if (!isfinite(largest)) return false;
    int exponent = exponent_of(largest);
    for (int64_t i = 0; i < size; i++) work->elements[i] = scaled(work->elements[i], -exponent);
    put_identity(work, vectors_row, 0, values_row - vectors_row);
    if (!converge(work)) return false;
    for (int64_t k = 0; k < work->columns; k++) {
        double value = creal(coupling_of(work, k, k));
        *at(work, values_row, k) = ldexp(is_hermitian ? value : sqrt(value), exponent);
    }
    sort_columns(work, is_hermitian ? 1 : -1);
    if (work->job->width == work->columns) return true;
    triangulate(work);
    for (int64_t k = 0; k < work->columns; k++)
        for (int64_t row = vectors_row; row < values_row; row++)
            *at(work, row, k) *= copysign(1, creal(*at(work, k, k)));
    return true;
}

bool tdi_factorise_on_host(const tdi_host_matrix *work) {
    switch (work->job->kind) {
    case TDI_SMALL_SOLVE: return solve(work);
    case TDI_SMALL_LU: return lu(work);
    case TDI_SMALL_CHOLESKY: return cholesky(work);
    case TDI_SMALL_QR: triangulate(work); return true;
    case TDI_SMALL_REFLECTION: reflect_column(work, work->job->skipped); return true;
    default: return jacobi(work);
    }
}
