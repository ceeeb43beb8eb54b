// A blocked factorisation is one node of the graph, which works in place. Each matrix of the batch has a
// workspace, itself a matrix. The first dispatch copies the inputs into it and clears the rest; each later
// one, a step, runs a kernel of this folder. A step's places and sizes are uniforms, so a few kernels serve
// all steps.
#pragma once

#include "kernels/linalg/blocks.h"

/// The kernels move four neighbours in a row at a time, so regions start and end at multiples of this.
enum { TDI_QUAD = 4 };

enum { TDI_MOST_ARGUMENTS = 28, TDI_MOST_SOURCES = 3, TDI_BASELINE_WORKGROUP_BYTES = 16384 };

/// A name in capitals declares a constant, and any other a member of `parameters`.
typedef struct {
    const char *name;
    int64_t value;
} tdi_argument;

typedef struct {
    const char *kernel;     ///< The name of its file, without the extension.
    const char *helpers[2]; ///< Of other files that it needs.
    int64_t lanes;          ///< The invocations of a workgroup.
    int64_t workgroups;     ///< For each matrix. A step with none is left out.
    tdi_argument arguments[TDI_MOST_ARGUMENTS];
} tdi_step;

/// A batch of matrices, or NULL, and where its first element goes.
typedef struct {
    td_tensor *tensor;
    int64_t row, column;
} tdi_source;

typedef struct {
    tdi_source sources[TDI_MOST_SOURCES]; ///< The first gives the batch and the dtype.
    int64_t height, width;
    int64_t loaded_height; ///< If not 0, the rows below it start with any contents.
    int64_t block;         ///< The kernels' BLOCK.
    int64_t diagonal;      ///< Ones continue the diagonal of the first source, up to this length.
    double work;           ///< Operations for each matrix.
    TDI_LIST(tdi_step) steps;
    bool failed;
} tdi_workspace;

static inline const tdi_tuning *tdi_workspace_tuning(const tdi_workspace *space) {
    return &tdi_target_of(space->sources[0].tensor)->tuning;
}

static inline int64_t tdi_number_bytes(const td_tensor *x) { return tdi_dtypes[td_dtype_of(x)].size; }

/// The side of the blocks that a matrix like `x` of so many columns is cut into.
int64_t tdi_block_size(const td_tensor *x, int64_t columns);

/// The greatest power of two up to `wanted` that a workgroup may have, if each invocation takes `numbers` of
/// workgroup memory.
int64_t tdi_affordable_lanes(const td_tensor *x, int64_t wanted, int64_t numbers);

/// Whether the device runs these kernels in this dtype, and can reach all of a workspace at once.
bool tdi_workspace_fits(const tdi_workspace *space);

void tdi_add_argument(tdi_step *step, const char *name, int64_t value);
void tdi_add_step(tdi_workspace *space, tdi_step step);

/// For a step that has "sums" among its helpers: `count` sums of `terms` each, which are powers of two.
void tdi_declare_sums(tdi_step *step, int64_t count, int64_t terms);

/// Frees the steps, and returns the batch of workspaces as they leave it.
td_tensor *tdi_run_steps(tdi_workspace *space);

typedef struct {
    int64_t row, column;
} tdi_corner;

typedef enum {
    TDI_SUBTRACT,         ///< target -= left right
    TDI_SUBTRACT_ADJOINT, ///< target -= left^H right
    TDI_SUBTRACT_UPPER,   ///< The same, where only the upper triangle matters.
    /// target = left^H [left right], in parts of `part_depth` along the depth that lie one below the other.
    /// `columns` counts both.
    TDI_PROJECT,
    /// target = left right, where all three are square and block diagonal: `right` in blocks of `part_depth`,
    /// and the others of `span`.
    TDI_BLOCK_DIAGONAL,
} tdi_product_kind;

typedef struct {
    tdi_product_kind kind;
    tdi_corner target, left, right;
    int64_t rows, columns, depth, part_depth, span;
} tdi_block_product;

void tdi_add_product(tdi_workspace *space, tdi_block_product product);

/// That step, for another kernel to take over: with a workgroup of `lanes`, from 16 to 256, and tiles of
/// `bytes`.
tdi_step tdi_product_step(const tdi_workspace *space, tdi_block_product product, int64_t lanes,
                          int64_t bytes);
