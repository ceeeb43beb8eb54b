// Matmul by tiles. Both operands are packed with depth running fastest, so that every output is a dot
// product of two runs, whatever the strides; the slices of a long depth add up pairwise.
#include <string.h>

#include "base/arith.h"
#include "cpu/fold.h"
#include "kernels/matmul/matmul.h"

enum { BATCH, ROW, COLUMN, DEPTH };
enum { PORT_A, PORT_B, PORT_OUTPUT };

// A slice of STRIP columns stays in the first cache while the tile's rows stream past it.
enum { TILE = 128, SLICE = 512, STRIP = 4, VECTOR_BYTES = 16 };

/// The dot products of one row of `a` with STRIP rows of `b`, each `depth` long, in whole vectors.
typedef void dot_strip(void *sums, const void *a, const void *b, int64_t pitch, int64_t depth);

#define DEFINE_DOTS(name, Type, combine, product)                                                            \
    static void name(void *sums, const void *a, const void *b, int64_t pitch, int64_t depth) {               \
        typedef Type vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Type)), may_alias));    \
        enum { LANES = VECTOR_BYTES / sizeof(Type) };                                                        \
        const vector *x = a, *y = b;                                                                         \
        vector totals[STRIP] = {0};                                                                          \
        for (int64_t k = 0; k < depth / LANES; k++)                                                          \
            _Pragma("GCC unroll 4") for (int column = 0; column < STRIP; column++) totals[column] =          \
                totals[column] combine(x[k] product y[column * (pitch / LANES) + k]);                        \
        _Pragma("GCC unroll 4") for (int column = 0; column < STRIP; column++) {                             \
            Type sum = 0;                                                                                    \
            for (int lane = 0; lane < LANES; lane++) sum = sum combine totals[column][lane];                 \
            ((Type *)sums)[column] = sum;                                                                    \
        }                                                                                                    \
    }

DEFINE_DOTS(dots_bool, uint8_t, |, &)
DEFINE_DOTS(dots_32, uint32_t, +, *)
DEFINE_DOTS(dots_64, uint64_t, +, *)
DEFINE_DOTS(dots_f32, float, +, *)
DEFINE_DOTS(dots_f64, double, +, *)

// Lane by lane, x y holds the terms of the real part, and x with its parts swapped those of the imaginary
// one.
#define DEFINE_COMPLEX_DOTS(name, Part, ...)                                                                 \
    static void name(void *sums, const void *a, const void *b, int64_t pitch, int64_t depth) {               \
        typedef Part vector __attribute__((vector_size(VECTOR_BYTES), aligned(sizeof(Part)), may_alias));    \
        enum { LANES = VECTOR_BYTES / sizeof(Part) / 2 };                                                    \
        const vector *x = a, *y = b;                                                                         \
        vector straight[STRIP] = {0}, crossed[STRIP] = {0};                                                  \
        for (int64_t k = 0; k < depth / LANES; k++)                                                          \
            _Pragma("GCC unroll 4") for (int column = 0; column < STRIP; column++) {                         \
                straight[column] += x[k] * y[column * (pitch / LANES) + k];                                  \
                crossed[column] += (vector){__VA_ARGS__} * y[column * (pitch / LANES) + k];                  \
            }                                                                                                \
        _Pragma("GCC unroll 4") for (int column = 0; column < STRIP; column++) {                             \
            Part *sum = (Part *)sums + 2 * column;                                                           \
            sum[0] = sum[1] = 0;                                                                             \
            for (int lane = 0; lane < 2 * LANES; lane += 2) {                                                \
                sum[0] += straight[column][lane] - straight[column][lane + 1];                               \
                sum[1] += crossed[column][lane] + crossed[column][lane + 1];                                 \
            }                                                                                                \
        }                                                                                                    \
    }

DEFINE_COMPLEX_DOTS(dots_c64, float, x[k][1], x[k][0], x[k][3], x[k][2])
DEFINE_COMPLEX_DOTS(dots_c128, double, x[k][1], x[k][0])

static dot_strip *const dots_by_dtype[TDI_DTYPE_COUNT] = {
    [TD_BOOL] = dots_bool, [TD_I32] = dots_32,  [TD_U32] = dots_32,
    [TD_I64] = dots_64,    [TD_U64] = dots_64,  [TD_F32] = dots_f32,
    [TD_F64] = dots_f64,   [TD_C64] = dots_c64, [TD_C128] = dots_c128,
};

typedef struct {
    tdi_cpu_call *call;
    dot_strip *dots;
    int64_t size, lanes; ///< The bytes of an element, and the elements of a vector.
    int64_t pitch;       ///< Of `a` and `b`.
    char *a, *b, *sums;
    tdi_fold fold;
} tiles;

static void pack(const tiles *work, int port, const int64_t *at, int64_t count, int64_t depth) {
    char *tile = port == PORT_A ? work->a : work->b;
    tdi_cpu_load_tile(work->call, port, at, port == PORT_A ? 1 : 2, count, port == PORT_A ? 2 : 1, depth,
                      tile, work->pitch);
    int64_t padding = tdi_round_up(depth, work->lanes) - depth;
    for (int64_t i = 0; padding && i < count; i++)
        memset(tile + (i * work->pitch + depth) * work->size, 0, (size_t)(padding * work->size));
}

static void multiply_tile(tiles *work, int64_t batch, int64_t row, int64_t column) {
    const int64_t *extents = work->call->kernel->extents;
    int64_t rows = tdi_min(extents[ROW] - row, TILE), columns = tdi_min(extents[COLUMN] - column, TILE);
    int64_t width = tdi_round_up(columns, STRIP), size = work->size, pitch = work->pitch;
    for (int64_t k = 0; k < extents[DEPTH]; k += SLICE) {
        int64_t depth = tdi_min(extents[DEPTH] - k, SLICE), padded = tdi_round_up(depth, work->lanes);
        pack(work, PORT_A, (int64_t[]){batch, row, k}, rows, depth);
        pack(work, PORT_B, (int64_t[]){batch, k, column}, columns, depth);
        for (int64_t j = 0; j < columns; j += STRIP)
            for (int64_t i = 0; i < rows; i++)
                work->dots(work->sums + (i * width + j) * size, work->a + i * pitch * size,
                           work->b + j * pitch * size, pitch, padded);
        tdi_fold_add(&work->fold, work->sums, rows * width);
    }
    const char *sums = tdi_fold_finish(&work->fold, rows * width);
    for (int64_t i = 0; i < rows; i++)
        tdi_cpu_store(work->call, PORT_OUTPUT, (int64_t[]){batch, row + i, column}, 2, columns,
                      sums + i * width * size);
}

td_status tdi_cpu_matmul(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    td_dtype dtype = tdi_cpu_port_dtype(call, PORT_A);
    tiles work = {.call = call, .dots = dots_by_dtype[dtype], .size = tdi_dtypes[dtype].size};
    if (!work.dots)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "matmul: %s is not a compute dtype",
                        td_dtype_name(dtype));
    work.lanes = VECTOR_BYTES / work.size;
    // One vector more keeps the rows of a tile out of each other's cache sets.
    work.pitch = tdi_round_up(tdi_min(extents[DEPTH], SLICE), work.lanes) + work.lanes;
    int64_t rows = tdi_min(extents[ROW], TILE), columns = tdi_round_up(tdi_min(extents[COLUMN], TILE), STRIP);
    work.a = tdi_cpu_buffer(call->arena, dtype, rows * work.pitch);
    work.b = tdi_cpu_buffer(call->arena, dtype, columns * work.pitch);
    work.sums = tdi_cpu_buffer(call->arena, dtype, rows * columns);
    tdi_fold_init(&work.fold, call->arena, TDI_OP_ADD, dtype, tdi_ceil_divide(extents[DEPTH], SLICE),
                  rows * columns);
    if (call->arena->failed) return tdi_fail_memory(error, "matmul");

    for (int64_t batch = 0; batch < extents[BATCH]; batch++)
        for (int64_t row = 0; row < extents[ROW]; row += TILE)
            for (int64_t column = 0; column < extents[COLUMN]; column += TILE)
                multiply_tile(&work, batch, row, column);
    return TD_OK;
}
