// Names the adapter, runs a fused computation and a matmul on it, checks both, and prints their rates.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <treadle.h>

typedef struct {
    const char *name, *unit;
    double work; ///< Of one run, in billions of the unit.
    td_tensor *(*compute)(td_tensor *x);
    double (*expect)(const float *x, int side, int row, int column);
} task;

static td_tensor *swish_plus_one(td_tensor *x) {
    td_tensor *one = td_scalar(td_context_of(x), 1);
    return td_add(td_divide(x, td_add(one, td_exp(td_negative(x)))), one);
}

static double expect_swish_plus_one(const float *x, int side, int row, int column) {
    double value = x[row * side + column];
    return value / (1 + exp(-value)) + 1;
}

static td_tensor *square_matrix(td_tensor *x) { return td_matmul(x, x); }

static double expect_square_matrix(const float *x, int side, int row, int column) {
    double sum = 0;
    for (int k = 0; k < side; k++) sum += (double)x[row * side + k] * x[k * side + column];
    return sum;
}

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static td_status run_many(const task *task, td_tensor *x, int runs, td_error *error) {
    td_status status = TD_OK;
    for (int run = 0; run < runs && status == TD_OK; run++) {
        td_scope scope = td_scope_begin(td_context_of(x));
        td_tensor *result = task->compute(x);
        status = td_eval(&result, 1, error);
        td_scope_end(scope, NULL);
    }
    return status == TD_OK ? td_synchronize(td_context_of(x), error) : status;
}

static bool check_and_time(const task *task, td_tensor *x, const float *input, float *output,
                           td_error *error) {
    int side = (int)td_dim(x, 0);
    if (td_read(task->compute(x), output, sizeof(float) * (size_t)td_size(x), error) != TD_OK) return false;
    for (int row = 0; row < side; row++) {
        int column = row * 7 % side;
        double expected = task->expect(input, side, row, column), got = output[row * side + column];
        if (!(fabs(got - expected) <= 1e-4 * fabs(expected))) {
            snprintf(error->message, sizeof error->message, "%s: got %g, not %g", task->name, got, expected);
            return false;
        }
    }

    int runs = 1;
    double seconds = 0;
    for (; seconds < 0.2; runs *= 2) {
        double start = now();
        if (run_many(task, x, runs, error) != TD_OK) return false;
        seconds = now() - start;
    }
    printf("%-28s %d x %d, correct, %.1f G%s/s\n", task->name, side, side, task->work * runs / 2 / seconds,
           task->unit);
    return true;
}

int main(void) {
    td_error error = {.message = "out of memory"};
    td_context *context = td_context_create(NULL, &error);
    if (!context) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    td_device_info info = {.struct_size = sizeof info};
    td_context_info(context, &info);
    if (info.fallback_reason[0]) printf("Fell back to the CPU backend: %s\n", info.fallback_reason);
    printf("Adapter: %s%s\n", info.name, info.is_software ? " (software; a GPU is far faster)" : "");

    int side = info.is_software || info.backend == TD_BACKEND_CPU ? 512 : 4096;
    size_t count = (size_t)side * (size_t)side;
    const task tasks[] = {
        {"x / (1 + exp(-x)) + 1, fused", "B", 2e-9 * sizeof(float) * (double)count, swish_plus_one,
         expect_swish_plus_one},
        {"x @ x", "FLOP", 2e-9 * side * (double)count, square_matrix, expect_square_matrix},
    };

    float *input = malloc(count * sizeof *input), *output = malloc(count * sizeof *output);
    bool ok = input && output;
    if (ok) {
        for (size_t i = 0; i < count; i++) input[i] = (float)(i % 101) / 101;
        td_tensor *x = td_from_host(context, TD_F32, TD_DIMS(side, side), input, count * sizeof *input);
        ok = check_and_time(&tasks[0], x, input, output, &error) &&
             check_and_time(&tasks[1], x, input, output, &error);
    }
    if (!ok) fprintf(stderr, "%s\n", error.message);
    free(input);
    free(output);
    td_context_destroy(context);
    return ok ? 0 : 1;
}
