// What only C can time: a cold start, the host's cost of one op, and how time and memory grow with the job.
// Prints JSON. The argument divides each side of the large jobs.
#include <inttypes.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "treadle.h"

enum { SMALL = 256, OPS_IN_BATCH = 2000, BATCHES = 9, COLUMNS = 1024 };

typedef struct {
    size_t live, peak;
} host_memory;

typedef union {
    size_t size;
    max_align_t alignment;
} block_header;

static double now(void) {
    struct timespec time;
    timespec_get(&time, TIME_UTC);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static void require(bool holds, const char *message) {
    if (holds) return;
    fprintf(stderr, "treadle-host-bench: %s\n", message);
    exit(EXIT_FAILURE);
}

static void *counting_resize(void *user, void *memory, size_t size) {
    host_memory *counts = user;
    block_header *block = memory ? (block_header *)memory - 1 : NULL;
    counts->live -= block ? block->size : 0;
    if (!size) {
        free(block);
        return NULL;
    }
    block = realloc(block, sizeof *block + size);
    require(block != NULL, "out of memory");
    block->size = size;
    counts->live += size;
    if (counts->live > counts->peak) counts->peak = counts->live;
    return block + 1;
}

static td_context *open_context(td_allocator allocator) {
    td_error error;
    td_context *context = td_context_create(
        &(td_context_desc){.struct_size = sizeof(td_context_desc), .allocator = allocator}, &error);
    require(context != NULL, error.message);
    return context;
}

static void check_last(td_tensor *x, double expected) {
    td_error error;
    float last = 0;
    require(td_read(td_select(td_reshape(x, TD_DIMS(-1)), 0, -1), &last, sizeof last, &error) == TD_OK,
            error.message);
    require(fabs(last - expected) <= 1e-4 * fabs(expected), "a result is wrong");
}

static td_tensor *evaluated(td_tensor *x) {
    td_error error;
    require(td_eval(&x, 1, &error) == TD_OK, error.message);
    return x;
}

static td_tensor *counting_up(td_context *context) {
    return evaluated(td_iota(context, TD_F32, TD_DIMS(SMALL)));
}

static int by_value(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

// From building the op to its submit. The wait for the device is left out.
static double small_op_seconds(td_context *context) {
    td_tensor *x = counting_up(context), *y = counting_up(context);
    double seconds[BATCHES];
    td_error error;
    for (int batch = 0; batch < BATCHES; batch++) {
        double start = now();
        for (int op = 0; op < OPS_IN_BATCH; op++) {
            td_scope scope = td_scope_begin(context);
            evaluated(td_add(x, y));
            td_scope_end(scope, NULL);
        }
        require(td_flush(context, &error) == TD_OK, error.message);
        seconds[batch] = (now() - start) / OPS_IN_BATCH;
        check_last(td_add(x, y), 2 * (SMALL - 1));
    }
    qsort(seconds, BATCHES, sizeof *seconds, by_value);
    return seconds[BATCHES / 2];
}

static void run_chain(td_context *context, int64_t ops) {
    td_tensor *x = counting_up(context), *one = td_scalar(context, 1);
    for (int64_t op = 0; op < ops; op++) x = td_add(x, one);
    check_last(x, (double)(SMALL - 1 + ops));
}

static void run_rows(td_context *context, int64_t rows) {
    td_tensor *x = evaluated(td_sin(td_iota(context, TD_F32, TD_DIMS(rows, COLUMNS))));
    check_last(td_sum(evaluated(td_softmax(x, 1)), TD_ALL_AXES, false), (double)rows);
}

// The second of two runs on a new context is timed, so that compiling is left out.
static void print_job(void (*run)(td_context *, int64_t), int64_t size, const char *what, const char *end) {
    host_memory memory = {0};
    td_context *context = open_context((td_allocator){counting_resize, &memory});
    double start = 0;
    for (int turn = 0; turn < 2; turn++) {
        start = now();
        td_scope scope = td_scope_begin(context);
        run(context, size);
        td_scope_end(scope, NULL);
    }
    double seconds = now() - start;
    td_stats stats = {.struct_size = sizeof stats};
    td_context_stats(context, &stats);
    printf("\"%" PRId64 " %s\": {\"seconds\": %g, \"peak_bytes\": %" PRIu64 ", \"host_bytes\": %zu}%s\n",
           size, what, seconds, stats.bytes_peak, memory.peak, end);
    td_context_destroy(context);
}

int main(int argument_count, char **arguments) {
    long shrink = argument_count > 1 ? strtol(arguments[1], NULL, 10) : 1;
    require(shrink >= 1 && shrink <= 64, "the argument must be a whole number from 1 to 64");
    double start = now();
    td_context *context = open_context((td_allocator){0});
    double opened = now();
    td_scope scope = td_scope_begin(context);
    check_last(counting_up(context), SMALL - 1);
    printf("{\"context\": %g, \"first_result\": %g,\n", opened - start, now() - opened);
    printf("\"small_op\": %g, \"scaling\": {\n", small_op_seconds(context));
    td_scope_end(scope, NULL);
    td_context_destroy(context);

    static const char rows[] = "rows of 1024: sine, softmax and sum", chain[] = "ops in one graph";
    print_job(run_rows, 16384 / shrink / shrink, rows, ",");
    print_job(run_rows, 163840 / shrink / shrink, rows, ",");
    print_job(run_chain, 10000, chain, ",");
    print_job(run_chain, 100000, chain, "}}");
    return EXIT_SUCCESS;
}
