// Cholesky, LU and triangular systems, a block of columns at a time: a panel, then a product that updates the
// rest. Ones on the diagonal pad each matrix to whole blocks.
#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/blocked/workspace.h"

// A workgroup of the panel kernels holds a square tile, a quad in each invocation.
static int64_t tile_lanes(const tdi_workspace *space) { return space->block * space->block / TDI_QUAD; }

static double cube(int64_t size) { return (double)size * (double)size * (double)size; }

// The kernels report a failure at the start of the last row.
static td_tensor *succeeded(td_tensor *work) {
    return td_logical_not(tdi_real_part(tdi_block(work, -1, TD_OPEN, 0, 1)));
}

// Works on the transpose, whose block rows are contiguous.
td_tensor *tdi_blocked_cholesky(td_tensor *x, td_tensor **ok) {
    enum { LEAST_BLOCK = 8 };
    td_tensor *upper = td_transpose(x);
    if (tdi_is_poison(upper)) return NULL;
    int64_t block = tdi_max(tdi_block_size(x, tdi_rows(x)), LEAST_BLOCK);
    int64_t size = tdi_round_up(tdi_rows(x), block);
    tdi_workspace space = {.sources = {{upper, block, 0}},
                           .height = size + block + 1,
                           .width = size,
                           .block = block,
                           .diagonal = size,
                           .work = cube(size) / 3};
    if (!tdi_workspace_fits(&space)) return NULL;
    for (int64_t first = 0, end = block; first < size; first = end, end += block) {
        int64_t rest = first ? size - end : 0, tiles = (size - first) / block;
        const tdi_corner earlier = {first - block, end};
        const tdi_block_product update = {.kind = TDI_SUBTRACT_UPPER,
                                          .target = {end + block, end},
                                          .left = earlier,
                                          .right = earlier,
                                          .rows = rest,
                                          .columns = rest,
                                          .depth = block};
        tdi_step step =
            tdi_product_step(&space, update, tile_lanes(&space), TDI_BASELINE_WORKGROUP_BYTES / 2);
        step.kernel = "cholesky_panel";
        step.workgroups += tiles;
        tdi_add_argument(&step, "panel_tiles", tiles);
        tdi_add_argument(&step, "first", first);
        tdi_add_argument(&step, "failure_row", space.height - 1);
        tdi_add_step(&space, step);
    }
    td_tensor *work = tdi_run_steps(&space);
    *ok = succeeded(work);
    return td_tril(td_transpose(tdi_block(work, 0, tdi_rows(x), 0, tdi_rows(x))), 0);
}

// The triangle starts the workspace, and `columns` right sides follow it. Its diagonal blocks lie one below
// the other from column `corners`, or in their places if that is 0.
static void add_substitution(tdi_workspace *space, int64_t columns, unsigned form, int64_t corners) {
    int64_t block = space->block, size = space->diagonal;
    bool is_upper = form & TDI_UPPER;
    for (int64_t done = 0; done < size; done += block) {
        int64_t first = is_upper ? size - block - done : done, rest = is_upper ? 0 : first + block;
        tdi_add_step(space, (tdi_step){"solve_panel",
                                       {"substitution"},
                                       tile_lanes(space),
                                       columns / block,
                                       {{"first", first},
                                        {"corner", corners ? corners : first},
                                        {"right", size},
                                        {"is_upper", is_upper},
                                        {"is_unit", (form & TDI_UNIT_DIAGONAL) != 0}}});
        tdi_add_product(space, (tdi_block_product){TDI_SUBTRACT,
                                                   {rest, size},
                                                   {rest, first},
                                                   {first, size},
                                                   .rows = size - block - done,
                                                   .columns = columns,
                                                   .depth = block});
    }
}

// `a` and, unless it is NULL, `b` side by side.
static tdi_workspace system_of(td_tensor *a, td_tensor *b) {
    int64_t block = tdi_block_size(a, tdi_rows(a)), size = tdi_round_up(tdi_rows(a), block);
    int64_t columns = b ? tdi_round_up(tdi_columns(b), block) : 0;
    return (tdi_workspace){.sources = {{a, 0, 0}, {b, 0, size}},
                           .height = size,
                           .width = size + columns,
                           .block = block,
                           .diagonal = size,
                           .work = (double)size * (double)size * (double)columns};
}

static td_tensor *solution_in(td_tensor *work, const tdi_workspace *space) {
    const tdi_source *right = &space->sources[1];
    return tdi_block(work, 0, tdi_rows(right->tensor), right->column,
                     right->column + tdi_columns(right->tensor));
}

td_tensor *tdi_blocked_substitute(td_tensor *triangle, td_tensor *right, unsigned form) {
    tdi_workspace space = system_of(triangle, right);
    if (!tdi_workspace_fits(&space)) return NULL;
    add_substitution(&space, space.width - space.diagonal, form, 0);
    return solution_in(tdi_run_steps(&space), &space);
}

// What LU keeps beside the system, by first column. Each row has a quad in each of the two lists of winners,
// and one of notes: where the row that lay here went, and the pivot with the sign of its exchange.
typedef struct {
    int64_t corners, winners, notes;
} margins;

// Returns the column of the last round's winners.
static int64_t add_tournament(tdi_workspace *space, margins at, int64_t first) {
    enum { FEWEST_LANES = 32 };
    int64_t wanted = tdi_max(tdi_power_above(space->diagonal), FEWEST_LANES);
    int64_t lanes = tdi_affordable_lanes(space->sources[0].tensor,
                                         tdi_min(wanted, tdi_workspace_tuning(space)->pivot_rows), 0);
    for (int64_t round = 0, candidates = space->diagonal - first;; round++) {
        int64_t groups = tdi_ceil_divide(candidates, lanes), winners = at.winners + round % 2 * TDI_QUAD;
        tdi_add_step(space, (tdi_step){"pivots",
                                       {0},
                                       lanes,
                                       groups,
                                       {{"QUADS", space->block / TDI_QUAD},
                                        {"first", first},
                                        {"round", round},
                                        {"candidates", candidates},
                                        {"earlier_winners", at.winners + (round + 1) % 2 * TDI_QUAD},
                                        {"winners", winners},
                                        {"corners", at.corners},
                                        {"notes", at.notes},
                                        {"failure_row", space->height - 1}}});
        if (groups == 1) return winners;
        candidates = groups * space->block;
    }
}

// The right sides are eliminated along with the matrix, so L is never needed again, and only one panel of it
// is kept.
static bool add_lu(tdi_workspace *space, margins *at) {
    int64_t block = space->block, size = space->diagonal, width = space->width;
    *at = (margins){width, width + block, width + block + 2 * (int64_t)TDI_QUAD};
    space->width = at->notes + TDI_QUAD;
    space->height = size + block + 1;
    space->work = 2 * (space->work + cube(size) / 3);
    if (!tdi_workspace_fits(space)) return false;
    for (int64_t first = 0, end = block; first < size; first = end, end += block) {
        int64_t winners = add_tournament(space, *at, first), beside = (width - end) / block;
        tdi_add_step(space, (tdi_step){"lu_panel",
                                       {"substitution"},
                                       tile_lanes(space),
                                       beside + (size - end) / block,
                                       {{"first", first},
                                        {"tiles_beside", beside},
                                        {"winners", winners},
                                        {"corners", at->corners},
                                        {"notes", at->notes},
                                        {"multipliers", size}}});
        tdi_add_product(space, (tdi_block_product){TDI_SUBTRACT_ADJOINT,
                                                   {end, end},
                                                   {size, end},
                                                   {first, end},
                                                   .rows = size - end,
                                                   .columns = width - end,
                                                   .depth = block});
    }
    return true;
}

td_tensor *tdi_blocked_solve(td_tensor *a, td_tensor *b, td_tensor **ok) {
    tdi_workspace space = system_of(a, b);
    margins at;
    if (!add_lu(&space, &at)) return NULL;
    add_substitution(&space, at.corners - space.diagonal, TDI_UPPER, at.corners);
    td_tensor *work = tdi_run_steps(&space);
    *ok = succeeded(work);
    return solution_in(work, &space);
}

td_tensor *tdi_blocked_pivots(td_tensor *x) {
    tdi_workspace space = system_of(x, NULL);
    margins at;
    if (!add_lu(&space, &at)) return NULL;
    return td_select(tdi_row_range(tdi_run_steps(&space), 0, space.diagonal), -1, at.notes + 1);
}
