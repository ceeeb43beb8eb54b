// Map kernels. A small one computes an element an invocation, so that all sizes share one short shader.
#include "base/arith.h"
#include "wgsl/access.h"
#include "wgsl/forms.h"

// A tile is worth its idle edges from this length on, and eight words fill a memory sector.
enum { SECTOR = 8 };

// Enough neighbours to fill a vector of the widest dtype and a word of the narrowest that is stored, if the
// stores then are vectors.
static int choose_width(const tdi_kernel *kernel, int limit) {
    const tdi_body *body = kernel->bodies;
    int64_t width = 8, least = 1;
    for (const tdi_value *value = body->values; value < body->values + body->count; value++) {
        int size = tdi_dtypes[value->dtype].size;
        if (value->kind == TDI_VALUE_LOAD || value->kind == TDI_VALUE_STORE)
            width = tdi_min(width, 16 / size);
        if (value->kind == TDI_VALUE_STORE) least = tdi_max(least, 4 / size);
    }
    width = tdi_min(tdi_max(width, least), limit);
    for (const tdi_value *value = body->values; value < body->values + body->count; value++)
        if (value->kind == TDI_VALUE_STORE && !tdi_access_is_vector(kernel, value, 0, (int)width)) return 1;
    return (int)width;
}

// If an access is contiguous along a slower axis than the fastest, the coordinates in one step of that axis.
static int64_t transposed_length(const tdi_kernel *kernel) {
    const tdi_body *body = kernel->bodies;
    for (const tdi_value *value = body->values; value < body->values + body->count; value++) {
        if (value->kind != TDI_VALUE_LOAD && value->kind != TDI_VALUE_STORE) continue;
        const tdi_axis *inner = tdi_access_inner_axis(value, 0);
        if (!inner || tdi_abs(inner->stride) < SECTOR) continue;
        int64_t length = 1;
        for (const tdi_axis *axis = inner; axis > value->index->axes; axis--) {
            length *= axis->size;
            if (tdi_abs(axis[-1].stride) == 1 && axis[-1].size >= SECTOR && length >= 2 * SECTOR)
                return length;
        }
    }
    return 0;
}

static void place_in_line(tdi_sweep *sweep, int invocations) {
    tdi_writer *writer = sweep->writer;
    int stride = invocations * sweep->width;
    const char *extent = tdi_writer_extent(writer, 0);
    tdi_writer_begin_main(writer, invocations,
                          tdi_ceil_divide(writer->kernel->extents[0], stride * sweep->steps));
    tdi_line(&writer->code, "let c0 = number * %du + local * %du;", stride * sweep->steps, sweep->width);
    tdi_line(&writer->code, "if (c0 >= %s) { return; }", extent);
    sweep->stepped = sweep->steps > 1;
    for (int step = 0; sweep->stepped && step < sweep->steps; step++) {
        const char *coordinate = tdi_format(writer, "c0 + %du", step * stride);
        tdi_sweep_step(sweep, step, coordinate, tdi_format(writer, "%s < %s", coordinate, extent));
    }
}

// Seen as lines of `length`, the coordinates are cut into tiles. Neighbouring invocations cover a patch of
// several lines, so that accesses along either axis use whole sectors and no workgroup memory is needed.
static void place_in_tiles(tdi_sweep *sweep, int invocations, int64_t length) {
    tdi_writer *writer = sweep->writer;
    int64_t lines = writer->kernel->extents[0] / length;
    int across = (int)tdi_min(invocations, tdi_max(1, writer->target->tuning.transpose_patch / sweep->width));
    int down = (int)tdi_min(invocations / across, writer->target->tuning.transpose_rows);
    int stride = invocations / down * sweep->width;
    int64_t tiles = tdi_ceil_divide(length, stride * sweep->steps);
    tdi_writer_begin_main(writer, invocations, tiles * tdi_ceil_divide(lines, down));
    tdi_writer_uniform(writer, "tiles", tiles);
    tdi_writer_uniform(writer, "lines", lines);
    tdi_writer_uniform(writer, "line_length", length);
    tdi_line(&writer->code, "let line = number / parameters.tiles * %du + local / %du %% %du;", down, across,
             down);
    tdi_line(&writer->code,
             "let start = number %% parameters.tiles * %du + (local / %du * %du + local %% %du) * %du;",
             stride * sweep->steps, across * down, across, across, sweep->width);
    tdi_line(&writer->code, "if (line >= parameters.lines) { return; }");
    sweep->stepped = true;
    for (int step = 0; step < sweep->steps; step++)
        tdi_sweep_step(sweep, step,
                       tdi_format(writer, "line * parameters.line_length + start + %du", step * stride),
                       tdi_format(writer, "start + %du < parameters.line_length", step * stride));
}

// A gather waits for its offsets before it loads, so in a long one each invocation needs more loads under
// way.
enum { LONG_GATHER = 1 << 22 };

static bool gathers(const tdi_body *body) {
    for (const tdi_value *value = body->values; value < body->values + body->count; value++)
        if (value->kind == TDI_VALUE_LOAD && value->input_count) return true;
    return false;
}

void tdi_write_map(tdi_writer *writer) {
    const tdi_kernel *kernel = writer->kernel;
    const tdi_tuning *tuning = &writer->target->tuning;
    tdi_sweep sweep = {
        .writer = writer, .body = kernel->bodies, .prefix = "", .group = 0, .steps = 1, .width = 1};
    int64_t length = 0;
    if (kernel->extents[0] > tuning->small_elements) {
        int limit = tdi_copy_limit(writer, sweep.body);
        length = transposed_length(kernel);
        sweep.width = choose_width(kernel, limit);
        if (length % sweep.width) sweep.width = 1;
        int64_t elements = tdi_min(length ? tuning->transpose_elements : tuning->map_elements, limit);
        if (!length && kernel->extents[0] >= LONG_GATHER && gathers(sweep.body))
            elements = tdi_min(2 * elements, limit);
        sweep.steps = (int)tdi_max(1, elements / sweep.width);
    }
    if (!tdi_sweep_begin(&sweep)) return;
    int invocations = tdi_writer_invocations(writer, tuning->map_invocations);
    if (length)
        place_in_tiles(&sweep, invocations, length);
    else
        place_in_line(&sweep, invocations);
    for (int value = 0; value < sweep.body->count; value++) sweep.states[value].wanted = true;
    tdi_sweep_write(&sweep);
    tdi_line(&writer->code, "}");
}
