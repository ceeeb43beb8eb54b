// Solves Poisson's equation, u_xx + u_yy = f, on the periodic square [0, 2 pi)^2 in f64, by Fourier's method.
// The source is that of u = exp(sin x) cos 2y, so the error can be printed too.
#include <stdio.h>
#include <treadle.h>

enum { ROWS = 96, COLUMNS = 128, SAMPLES = 4 };
static const double TURN = 6.283185307179586;

// The Laplacian multiplies the wave (k, l) by -(k^2 + l^2). Of all solutions, this is the one with mean zero.
static td_tensor *solve_poisson(td_tensor *source) {
    td_context *context = td_context_of(source);
    td_scope scope = td_scope_begin(context);
    td_tensor *k = td_expand_dims(td_fftfreq(context, TD_F64, ROWS, 1.0 / ROWS), 1);
    td_tensor *l = td_rfftfreq(context, TD_F64, COLUMNS, 1.0 / COLUMNS);
    td_tensor *squares = td_add(td_square(k), td_square(l));
    td_tensor *gains = td_where(squares, td_divide(td_scalar(context, -1), squares), td_scalar(context, 0));
    td_tensor *waves = td_rfftn(source, TD_NO_DIMS, TD_ALL_AXES, TD_FFT_BACKWARD);
    return td_scope_end(scope,
                        td_irfftn(td_multiply(waves, gains), td_shape(source), TD_ALL_AXES, TD_FFT_BACKWARD));
}

static td_status run(td_context *context, td_error *error) {
    td_tensor *x = td_multiply(td_iota(context, TD_F64, TD_DIMS(ROWS, 1)), td_scalar(context, TURN / ROWS));
    td_tensor *y =
        td_multiply(td_iota(context, TD_F64, TD_DIMS(COLUMNS)), td_scalar(context, TURN / COLUMNS));
    td_tensor *exact = td_multiply(td_exp(td_sin(x)), td_cos(td_add(y, y)));
    td_tensor *curvature = td_subtract(td_square(td_cos(x)), td_add(td_sin(x), td_scalar(context, 4)));
    td_tensor *solution = solve_poisson(td_multiply(curvature, exact));

    double largest_error, samples[SAMPLES];
    td_tensor *errors = td_abs(td_subtract(solution, exact));
    td_status status =
        td_read(td_max(errors, TD_ALL_AXES, false), &largest_error, sizeof largest_error, error);
    td_tensor *diagonal = td_slice(td_diagonal(solution, 0), 0, 0, TD_OPEN, ROWS / SAMPLES);
    if (status == TD_OK) status = td_read(diagonal, samples, sizeof samples, error);
    if (status != TD_OK) return status;
    for (int i = 0; i < SAMPLES; i++)
        printf("u[%d, %d] = %.17g\n", i * ROWS / SAMPLES, i * ROWS / SAMPLES, samples[i]);
    printf("largest error on the %d x %d grid = %.2g\n", ROWS, COLUMNS, largest_error);
    return TD_OK;
}

int main(void) {
    td_error error;
    td_context *context = td_context_create(NULL, &error);
    bool ok = context && run(context, &error) == TD_OK;
    if (!ok) fprintf(stderr, "%s\n", error.message);
    td_context_destroy(context);
    return ok ? 0 : 1;
}
