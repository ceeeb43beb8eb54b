// QR, and products of reflections. A block of reflections is applied in three steps: its vectors' products
// with themselves and with the target, a triangular system, and an update.
#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/blocked/workspace.h"

// A product along the rows is split into parts, each of a workgroup, which a later step adds up one by one.
enum { LEAST_PART_ROWS = 128, MOST_PARTS = 256, ENOUGH_WORKGROUPS = 512, TILE_COLUMNS = 64 };

// The matrix and the vectors lie side by side, and then a quad of notes for each reflection, which starts
// with its t. The rows below hold a block of solutions, and then the parts.
typedef struct {
    tdi_workspace space;
    int64_t rows, vectors, notes;
} layout;

static int64_t most_parts(int64_t rows) {
    return tdi_min(tdi_ceil_divide(rows, LEAST_PART_ROWS), MOST_PARTS);
}

// For `count` reflections, and `columns` that they are applied to.
static layout lay_out(td_tensor *x, int64_t block, int64_t columns, int64_t count) {
    int64_t rows = tdi_round_up(tdi_rows(x), block), vectors = tdi_round_up(columns, block);
    int64_t notes = vectors + tdi_round_up(count, block);
    return (layout){{.sources = {{x, 0, 0}},
                     .height = rows + block * (most_parts(rows) + 2),
                     .loaded_height = rows,
                     .width = notes + TDI_QUAD,
                     .block = block},
                    rows,
                    vectors,
                    notes};
}

// Applies the block from reflection `first`, or its adjoint, to the columns from `start` up to `end`.
static void add_reflections(layout *at, int64_t first, int64_t start, int64_t end, bool is_adjoint) {
    tdi_workspace *space = &at->space;
    int64_t block = space->block, rows = at->rows - first, columns = end - start;
    if (columns <= 0) return;
    int64_t tiles = tdi_ceil_divide(block + columns, TILE_COLUMNS) * tdi_batch_size(space->sources[0].tensor);
    int64_t wanted = tdi_ceil_divide(ENOUGH_WORKGROUPS, tiles);
    // A long sum would also lose accuracy.
    wanted = tdi_min(tdi_max(wanted, rows / (8 * (int64_t)LEAST_PART_ROWS)), most_parts(rows));
    int64_t part_rows = tdi_round_up(tdi_ceil_divide(rows, wanted), block);
    const tdi_corner vectors = {first, at->vectors + first}, target = {first, start},
                     solutions = {at->rows, 0};
    tdi_add_product(space, (tdi_block_product){TDI_PROJECT,
                                               {at->rows + block, 0},
                                               vectors,
                                               target,
                                               .rows = block,
                                               .columns = block + columns,
                                               .depth = rows,
                                               .part_depth = part_rows});
    tdi_add_step(space, (tdi_step){"reflect_panel",
                                   {"substitution"},
                                   block * block / TDI_QUAD,
                                   columns / block,
                                   {{"first", first},
                                    {"notes", at->notes},
                                    {"parts", tdi_ceil_divide(rows, part_rows)},
                                    {"parts_row", at->rows + block},
                                    {"solution_row", at->rows},
                                    {"is_adjoint", is_adjoint}}});
    tdi_add_product(space, (tdi_block_product){TDI_SUBTRACT, target, vectors, solutions, .rows = rows,
                                               .columns = columns, .depth = block});
    space->work += 4 * (double)rows * (double)columns * (double)block;
}

// The reflections from one on leave the columns of an identity before it alone.
static td_tensor *reflect(tdi_blocked_reflections product, td_tensor *x, bool is_identity) {
    TDI_ACCEPT("qr", product.vectors, product.factors, x);
    int64_t count = tdi_columns(product.vectors), block = tdi_block_size(x, count);
    layout at = lay_out(x, block, tdi_columns(x), count);
    at.space.sources[1] = (tdi_source){product.vectors, 0, at.vectors};
    at.space.sources[2] = (tdi_source){product.factors, 0, at.notes};
    for (int64_t first = at.notes - at.vectors - block; first >= 0; first -= block)
        add_reflections(&at, first, is_identity ? first : 0, at.vectors, false);
    return tdi_block(tdi_run_steps(&at.space), 0, tdi_rows(x), 0, tdi_columns(x));
}

td_tensor *tdi_blocked_reflect(tdi_blocked_reflections product, td_tensor *x) {
    return reflect(product, x, false);
}

enum { FEWEST_LANES = 32, FEWEST_ROWS = 4 };

typedef struct {
    int64_t lanes, rows; ///< Of a workgroup, and of an invocation.
} panel_shape;

static int64_t chunk_rows(panel_shape shape, int64_t block) {
    return shape.lanes * TDI_QUAD / block * shape.rows;
}

// Wider numbers take more registers, so an invocation has fewer rows of them.
static panel_shape panel_shape_for(const td_tensor *x, int64_t block, int64_t lanes, int64_t rows) {
    rows = tdi_max(rows * (int64_t)sizeof(float) / tdi_number_bytes(x), FEWEST_ROWS);
    int64_t shared_numbers = TDI_QUAD + tdi_ceil_divide(2 * rows * TDI_QUAD, block);
    return (panel_shape){tdi_affordable_lanes(x, lanes, shared_numbers), rows};
}

// The smallest of a few workgroups that holds all rows, or else the largest.
static panel_shape whole_panel(const td_tensor *x, int64_t block) {
    const tdi_tuning *tuning = &tdi_target_of(x)->tuning;
    panel_shape shape = panel_shape_for(x, block, tuning->panel_invocations, tuning->panel_rows);
    while (chunk_rows(shape, block) >= 2 * tdi_round_up(tdi_rows(x), block) && shape.lanes > FEWEST_LANES) {
        if (shape.rows > 2 * (int64_t)FEWEST_ROWS)
            shape.rows /= 2;
        else
            shape.lanes /= 2;
    }
    return shape;
}

static void add_panel(layout *at, int64_t first) {
    tdi_workspace *space = &at->space;
    const td_tensor *x = space->sources[0].tensor;
    const tdi_tuning *tuning = tdi_workspace_tuning(space);
    int64_t block = space->block, rows = at->rows - first;
    panel_shape shape = whole_panel(x, block);
    bool is_split = chunk_rows(shape, block) < rows;
    if (is_split)
        shape = panel_shape_for(x, block, tuning->split_panel_invocations, tuning->split_panel_rows);
    // Two rows for each workgroup and two more must fit where the parts go.
    int64_t workgroups = tdi_min(tdi_ceil_divide(rows, chunk_rows(shape, block)), most_parts(at->rows));
    for (int64_t column = 0; column <= (is_split ? block : 0); column++) {
        tdi_step step = {"qr_panel",
                         {"sums", "reflection"},
                         shape.lanes,
                         workgroups,
                         {{"SPLIT", is_split},
                          {"ROWS", shape.rows},
                          {"ROW_QUADS", shape.rows / TDI_QUAD},
                          {"first", first},
                          {"rows", rows},
                          {"column", column},
                          {"vectors", at->vectors},
                          {"notes", at->notes},
                          {"shares_row", at->rows}}};
        tdi_declare_sums(&step, block / TDI_QUAD, shape.lanes * TDI_QUAD / block);
        tdi_add_step(space, step);
    }
    space->work += 4 * (double)rows * (double)block * (double)block;
}

// A panel of half the width is worth its extra updates if a workgroup can then hold all of it.
static int64_t qr_block_size(const td_tensor *x, int64_t count) {
    int64_t block = tdi_block_size(x, count), half = block / 2;
    bool is_halved = half >= 4 * (int64_t)TDI_QUAD &&
                     chunk_rows(whole_panel(x, block), block) < tdi_rows(x) &&
                     chunk_rows(whole_panel(x, half), half) >= tdi_rows(x);
    return is_halved ? half : block;
}

// Each column is scaled by a power of two, which changes no digit of Q or R. Q has a workspace of its own, so
// it costs nothing unless it is read.
td_tensor *tdi_blocked_qr(td_tensor *x, int64_t q_columns, td_tensor **q) {
    int64_t rows = tdi_rows(x), columns = tdi_columns(x), count = tdi_min(rows, columns);
    layout widest = lay_out(x, tdi_block_size(x, count), tdi_max(columns, q_columns), count);
    if (!tdi_workspace_fits(&widest.space)) return NULL;
    td_tensor *scales = tdi_unit_scale(x, TD_DIMS(-2));
    *q = x = tdi_scaled(x, scales);
    TDI_ACCEPT("qr", x);
    int64_t block = qr_block_size(x, count);
    layout at = lay_out(x, block, columns, count);
    for (int64_t first = 0; first < count; first += block) {
        add_panel(&at, first);
        add_reflections(&at, first, first + block, at.vectors, true);
    }
    td_tensor *work = tdi_run_steps(&at.space);
    tdi_blocked_reflections product = {tdi_block(work, 0, rows, at.vectors, at.vectors + count),
                                       tdi_block(work, 0, count, at.notes, at.notes + 1)};
    if (q_columns) *q = reflect(product, tdi_identity_like(x, rows, q_columns), true);

    td_tensor *top = tdi_row_range(work, 0, q_columns ? q_columns : count);
    td_tensor *above = tdi_column_range(top, 0, columns), *numbers = tdi_diagonal_numbers(above);
    td_tensor *r = td_where(numbers, above, tdi_column_range(top, at.notes + 2, at.notes + 3));
    return td_where(tdi_is_below(numbers, 0), tdi_number(x, 0), tdi_unscaled(r, scales));
}
