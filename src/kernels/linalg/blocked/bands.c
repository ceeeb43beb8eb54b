// The reduction to tridiagonal or bidiagonal form, one dispatch for each reflection; and divide and conquer
// on the bands, five for each level.
#include "kernels/linalg/blocked/blocked.h"
#include "kernels/linalg/blocked/workspace.h"

enum { FEWEST_LANES = 64 };

// A team shares four rows. Few sizes of it keep the kernels few.
static int64_t team_size(const td_tensor *x, int64_t size, int64_t lanes) {
    int64_t across = size <= 128 ? 16 : size <= 256 ? 64 : size <= 1024 ? 128 : 256;
    return tdi_min(tdi_min(across, lanes), tdi_target_of(x)->tuning.band_lanes);
}

// From the top, the workspace has the matrix, its adjoint unless it is Hermitian, two rows of zeros and then
// each step's v, and three rows that the steps' z take in turn. Beside them, each step has a quad of notes:
// t, the diagonal, and the image of its reflection.
td_tensor *tdi_blocked_bands(td_tensor *x, bool is_hermitian, tdi_blocked_reflections *product) {
    enum { PENDING = 2, Z_ROWS = 3 };
    int64_t size = tdi_rows(x), padded = tdi_round_up(size + 1, TDI_QUAD), sides = is_hermitian ? 1 : 2;
    int64_t count = sides * size, first_v = sides * padded + PENDING, first_z = first_v + count;
    tdi_workspace space = {
        .sources = {{x, (sides - 1) * padded, 0}, {is_hermitian ? NULL : tdi_adjoint(x), 0, 0}},
        .height = first_z + Z_ROWS,
        .width = padded + TDI_QUAD,
        .block = TDI_QUAD,
        .work = 2 * (double)count * (double)size * (double)size};
    if (!tdi_workspace_fits(&space)) return NULL;
    int64_t most_lanes = tdi_affordable_lanes(x, INT32_MAX, 2 * (int64_t)TDI_QUAD);
    int64_t across = team_size(x, size, most_lanes),
            lanes = tdi_min(tdi_max(across, FEWEST_LANES), most_lanes);
    for (int64_t number = 0; number < count; number++) {
        int64_t row = number / sides, side = number % sides;
        tdi_step step = {"band_step",
                         {"sums", "reflection"},
                         lanes,
                         tdi_ceil_divide(padded / TDI_QUAD - (row + 1) / TDI_QUAD, lanes / across),
                         {{"HERMITIAN", is_hermitian},
                          {"ACROSS", across},
                          {"size", padded},
                          {"notes", padded},
                          {"number", number},
                          {"top", side * padded},
                          {"row", row},
                          {"head", row + (is_hermitian || side)},
                          {"older_v", first_v + number - 2},
                          {"newer_v", first_v + number - 1},
                          {"next_v", first_v + number},
                          {"older_z", first_z + (number + 1) % Z_ROWS},
                          {"newer_z", first_z + (number + 2) % Z_ROWS},
                          {"next_z", first_z + number % Z_ROWS}}};
        tdi_declare_sums(&step, 2 * lanes / across, across);
        tdi_add_step(&space, step);
    }
    td_tensor *work = tdi_run_steps(&space), *notes = tdi_block(work, 0, count, padded, TD_OPEN);
    td_tensor *vectors = tdi_block(work, first_v, first_z, 0, size), *factors = tdi_column_range(notes, 0, 1);
    if (!is_hermitian) {
        td_dims paired = tdi_batch_shape(x, size, 2);
        paired.values[paired.count++] = -1;
        vectors = td_swapaxes(td_reshape(vectors, paired), -2, -3);
        factors = td_swapaxes(td_reshape(factors, paired), -2, -3);
    }
    *product = (tdi_blocked_reflections){td_transpose(vectors), factors};
    return tdi_real_part(td_transpose(tdi_column_range(notes, 1, 3)));
}

// From the top, the workspace has the eigenvectors as rows, twice, for one level and the next; those of the
// merges; and the lists that kernels/linalg/blocked/merge.wgsl names.
td_tensor *tdi_blocked_merges(td_tensor *diagonal, td_tensor *couplings, td_tensor **vectors) {
    enum { LEAST_PRODUCT = 32, PLENTY_OF_ROOTS = 1 << 15, COUPLINGS = 0, VALUES = 1, LISTS = 10 };
    // Cutting at a coupling takes its magnitude from the diagonal on both sides.
    td_tensor *earlier = td_roll(couplings, TD_DIMS(1), TD_DIMS(-1));
    td_tensor *poles = td_subtract(td_subtract(diagonal, td_abs(couplings)), td_abs(earlier));
    td_tensor *one = tdi_identity_like(poles, 1, 1);
    if (tdi_is_poison(one)) return NULL;
    int64_t size = tdi_columns(poles), padded = tdi_round_up(size, TDI_QUAD), lists = 3 * padded, level = 0;
    tdi_workspace space = {
        .sources = {{one, 0, 0}, {couplings, lists + COUPLINGS, 0}, {poles, lists + VALUES, 0}},
        .height = lists + LISTS,
        .width = padded,
        .block = TDI_QUAD,
        .diagonal = size,
        .work = 2 * (double)size * (double)size * (double)size};
    if (!tdi_workspace_fits(&space)) return NULL;
    // Where there are roots enough to fill a GPU, a team would only add its sums to the work.
    int64_t team = size <= 128 ? 4 : size <= 256 ? 16 : 64;
    if (size * tdi_batch_size(poles) >= PLENTY_OF_ROOTS) team /= 4;
    for (int64_t span = 2; span < 2 * size; span *= 2, level++) {
        static const char *const kernels[] = {"rank_poles", "find_roots", "exact_weights", "merged_vectors"};
        bool needs_vectors = vectors || span < size;
        int64_t halves = level % 2 * padded, merged = padded - halves, mixing = 2 * padded;
        for (size_t i = 0; i < (needs_vectors ? TDI_COUNT(kernels) : 2); i++) {
            tdi_step step = {kernels[i],
                             {"sums", "merge"},
                             FEWEST_LANES,
                             tdi_ceil_divide(size * team, FEWEST_LANES),
                             {{"TEAM", team},
                              {"size", size},
                              {"span", span},
                              {"level", level},
                              {"vectors", halves},
                              {"mixing", mixing},
                              {"lists", lists}}};
            tdi_declare_sums(&step, FEWEST_LANES / team, team);
            tdi_add_step(&space, step);
        }
        if (needs_vectors)
            tdi_add_product(&space, (tdi_block_product){TDI_BLOCK_DIAGONAL,
                                                        {merged, 0},
                                                        {mixing, 0},
                                                        {halves, 0},
                                                        .rows = padded,
                                                        .columns = padded,
                                                        .depth = padded,
                                                        .part_depth = tdi_max(span / 2, LEAST_PRODUCT),
                                                        .span = tdi_max(span, LEAST_PRODUCT)});
    }
    td_tensor *work = tdi_run_steps(&space);
    int64_t last = level % 2;
    if (vectors) *vectors = td_transpose(tdi_block(work, last * padded, last * padded + size, 0, size));
    return tdi_block(work, lists + VALUES + last, lists + VALUES + last + 1, 0, size);
}
