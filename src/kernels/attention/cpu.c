// A block of queries meets a block of keys at a time, in f64, with a running softmax for each query.
#include "kernels/attention/attention.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/arith.h"

enum { ROWS = 32, KEYS = 64 };

typedef struct {
    tdi_cpu_call *call;
    td_dtype dtype;
    int64_t features, columns;
    void *narrow; ///< A tile in the ports' dtype.
    double *queries, *keys, *values, *scores, *sums;
    double greatest[ROWS], totals[ROWS];
    int32_t limits[ROWS];
} block;

static void load(const block *b, int port, const int64_t *at, int down, int64_t rows, int64_t columns,
                 double *into) {
    tdi_cpu_load_tile(b->call, port, at, down, rows, 3 - down, columns, b->narrow, columns);
    tdi_cpu_convert(b->dtype, TD_F64, into, b->narrow, rows * columns);
}

// `keys` is transposed, so that the inner loops need no reordering of sums to become vector code.
static void add_keys(block *b, int64_t row, int64_t count, int64_t visible) {
    double *restrict scores = b->scores + row * count, *restrict sums = b->sums + row * b->columns;
    for (int64_t feature = 0; feature < b->features; feature++) {
        double query = b->queries[row * b->features + feature];
        for (int64_t key = 0; key < visible; key++) scores[key] += query * b->keys[feature * count + key];
    }
    double before = b->greatest[row];
    for (int64_t key = 0; key < visible; key++) b->greatest[row] = fmax(b->greatest[row], scores[key]);
    double fade = exp(before - b->greatest[row]);
    b->totals[row] *= fade;
    for (int64_t column = 0; column < b->columns; column++) sums[column] *= fade;
    for (int64_t key = 0; key < visible; key++) {
        double weight = exp(scores[key] - b->greatest[row]);
        b->totals[row] += weight;
        for (int64_t column = 0; column < b->columns; column++)
            sums[column] += weight * b->values[key * b->columns + column];
    }
}

static void attend(block *b, int64_t batch, int64_t first_row, int64_t rows) {
    int64_t limit = 0;
    tdi_cpu_load(b->call, TDI_ATTENTION_LIMITS, (int64_t[]){batch, first_row}, 1, rows, b->limits);
    for (int64_t row = 0; row < rows; row++) {
        limit = tdi_max(limit, tdi_min(b->limits[row], b->call->kernel->extents[TDI_ATTENTION_KEY]));
        b->greatest[row] = -DBL_MAX;
        b->totals[row] = 0;
    }
    memset(b->sums, 0, (size_t)(rows * b->columns) * sizeof(double));
    load(b, TDI_ATTENTION_QUERIES, (int64_t[]){batch, first_row, 0}, 1, rows, b->features, b->queries);
    for (int64_t first = 0; first < limit; first += KEYS) {
        int64_t count = tdi_min(limit - first, KEYS);
        load(b, TDI_ATTENTION_KEYS, (int64_t[]){batch, first, 0}, 2, b->features, count, b->keys);
        load(b, TDI_ATTENTION_VALUES, (int64_t[]){batch, first, 0}, 1, count, b->columns, b->values);
        load(b, TDI_ATTENTION_MASK, (int64_t[]){batch, first_row, first}, 1, rows, count, b->scores);
        for (int64_t row = 0; row < rows; row++)
            add_keys(b, row, count, tdi_min(count, b->limits[row] - first));
    }
    for (int64_t row = 0; row < rows; row++) {
        double *sums = b->sums + row * b->columns, total = b->totals[row];
        for (int64_t column = 0; column < b->columns; column++)
            sums[column] = total == 0 ? 0 : sums[column] / total;
        tdi_cpu_convert(TD_F64, b->dtype, b->narrow, sums, b->columns);
        tdi_cpu_store(b->call, TDI_ATTENTION_RESULT, (int64_t[]){batch, first_row + row, 0}, 2, b->columns,
                      b->narrow);
    }
}

td_status tdi_cpu_attention(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    block b = {.call = call,
               .dtype = tdi_cpu_port_dtype(call, TDI_ATTENTION_QUERIES),
               .features = extents[TDI_ATTENTION_FEATURE],
               .columns = extents[TDI_ATTENTION_COLUMN]};
    b.narrow = tdi_cpu_buffer(call->arena, b.dtype, KEYS * tdi_max(tdi_max(b.features, b.columns), ROWS));
    b.queries = tdi_cpu_buffer(call->arena, TD_F64, ROWS * b.features);
    b.keys = tdi_cpu_buffer(call->arena, TD_F64, KEYS * b.features);
    b.values = tdi_cpu_buffer(call->arena, TD_F64, KEYS * b.columns);
    b.scores = tdi_cpu_buffer(call->arena, TD_F64, (int64_t)ROWS * KEYS);
    b.sums = tdi_cpu_buffer(call->arena, TD_F64, ROWS * b.columns + TDI_CPU_LANES);
    if (call->arena->failed) return tdi_fail_memory(error, "attention");
    for (int64_t batch = 0; batch < extents[TDI_ATTENTION_BATCH]; batch++)
        for (int64_t row = 0; row < extents[TDI_ATTENTION_ROW]; row += ROWS)
            attend(&b, batch, row, tdi_min(extents[TDI_ATTENTION_ROW] - row, ROWS));
    return TD_OK;
}
