// The timings of treadle check. Each problem grows until it takes long enough to time, so a software adapter
// and a large GPU both finish in seconds.
#include <stdio.h>
#include <time.h>

#include "check.h"

typedef struct {
    td_tensor *a, *b, *result;
} operands;

typedef struct {
    const char *name, *unit;
    td_step step;
    td_dtype dtype;
    int64_t least_side, greatest_side; ///< Of the square operands.
    int work_power;                    ///< The work is `work` times the side to this power; 0 prints a time.
    double work;
    bool reads; ///< Each run is followed by a read of the result.
} measurement;

double check_seconds(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static td_status add(td_context *context, void *user, td_error *error) {
    (void)context;
    operands *x = user;
    return td_assign(x->result, td_add(x->a, x->b), error);
}

static td_status softmax(td_context *context, void *user, td_error *error) {
    (void)context;
    operands *x = user;
    return td_assign(x->result, td_softmax(x->a, 1), error);
}

static td_status matmul(td_context *context, void *user, td_error *error) {
    (void)context;
    operands *x = user;
    return td_assign(x->result, td_matmul(x->a, x->b), error);
}

static const measurement measurements[] = {
    {"add", "GB/s", add, TD_F32, 256, 4096, 2, 12, false},
    {"softmax", "GB/s", softmax, TD_F32, 256, 4096, 2, 8, false},
    {"matmul", "GFLOP/s", matmul, TD_F32, 128, 4096, 3, 2, false},
    {"matmul", "GFLOP/s", matmul, TD_F16, 128, 4096, 3, 2, false},
    {"one dispatch", "us", add, TD_F32, 1, 1, 0, 0, false},
    {"dispatch and read", "us", add, TD_F32, 1, 1, 0, 0, true},
};

static td_status time_runs(td_program *program, const measurement *what, td_tensor *result, double *each,
                           td_error *error) {
    static const double long_enough = 0.2;
    td_status status = TD_OK;
    // The first round also pays for the driver's own compiling, and does not count.
    for (int round = 0, runs = 1; status == TD_OK; runs *= round++ ? 4 : 1) {
        double start = check_seconds();
        for (int run = 0; run < runs && status == TD_OK; run++) {
            float value;
            status = td_program_run(program, error);
            if (status == TD_OK && what->reads) status = td_read(result, &value, sizeof value, error);
        }
        if (status == TD_OK) status = td_synchronize(td_context_of(result), error);
        *each = (check_seconds() - start) / runs;
        if (round && *each * runs > long_enough / 4) break;
    }
    return status;
}

static td_status time_at(td_context *context, const measurement *what, int64_t side, double *each,
                         td_error *error) {
    td_scope scope = td_scope_begin(context);
    td_tensor *ones = td_ones(context, what->dtype, TD_DIMS(side, side));
    operands x = {td_variable(ones), td_variable(ones), td_variable(ones)};
    td_program *program = td_record(context, what->step, &x, error);
    td_status status = program ? time_runs(program, what, x.result, each, error) : error->status;
    td_program_destroy(program);
    td_scope_end(scope, NULL);
    return status;
}

static td_status measure(td_context *context, const measurement *what, td_error *error) {
    static const double slow_enough = 0.01;
    int64_t side = what->least_side;
    double each = 0, work = what->work;
    td_status status;
    while ((status = time_at(context, what, side, &each, error)) == TD_OK && each < slow_enough &&
           side < what->greatest_side)
        side *= 2;
    if (status != TD_OK) return status;
    for (int i = 0; i < what->work_power; i++) work *= (double)side;
    printf("%9.1f %s", what->work_power ? work / each / 1e9 : each * 1e6, what->unit);
    if (what->work_power) printf(" at %d x %d", (int)side, (int)side);
    putchar('\n');
    return TD_OK;
}

int check_speed(td_context *context) {
    int failures = 0;
    for (const measurement *what = measurements; what < measurements + COUNT(measurements); what++) {
        printf("%-20s %-8s", what->name, td_dtype_name(what->dtype));
        fflush(stdout);
        td_error error;
        if (measure(context, what, &error) == TD_OK) continue;
        printf(" FAILED: %s\n", escaped(error.message).text);
        failures++;
    }
    return failures;
}
