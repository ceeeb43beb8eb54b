// Cuts a kernel into launches that a device can take: few enough bindings, positions that fit 32 bits, and
// not so much work that a watchdog would reset the GPU.
#include <inttypes.h>
#include <stddef.h>

#include "base/arith.h"
#include "plan/planner.h"

enum { MOST_LAUNCHES = 1 << 16 };

#define EACH_VALUE(kernel, value)                                                                            \
    for (const tdi_body *body = (kernel)->bodies; body < (kernel)->bodies + (kernel)->body_count; body++)    \
        for (tdi_value * (value) = body->values; (value) < body->values + body->count; (value)++)

// The bytes from `*first` to `*last` that a load or store may touch through `index`.
static void byte_reach(const tdi_value *value, const tdi_index *index, int64_t *first, int64_t *last) {
    const tdi_dtype_row *row = &tdi_dtypes[value->stored_dtype];
    tdi_index_reach(index, first, last);
    *first = *first / row->block * row->size;
    *last = ((*last + tdi_max(value->span, 1) - 1) / row->block + 1) * row->size - 1;
}

static bool copy_kernel(tdi_arena *arena, const tdi_kernel *from, tdi_kernel *to) {
    *to = *from;
    to->operands = tdi_arena_copy(arena, from->operands, (size_t)from->operand_count * sizeof(tdi_operand));
    to->bodies = tdi_arena_copy(arena, from->bodies, (size_t)from->body_count * sizeof(tdi_body));
    for (int32_t i = 0; i < to->body_count && !arena->failed; i++)
        to->bodies[i].values =
            tdi_arena_copy(arena, from->bodies[i].values, (size_t)from->bodies[i].count * sizeof(tdi_value));
    return !arena->failed;
}

// Binds the first run of the operand's segments, from `from` on, that accesses touch without a gap; false if
// there is none. Accesses far apart in a large storage then need no bindings for what lies between them.
static bool bind_run(const tdi_planner *planner, const tdi_kernel *kernel, int32_t original, int64_t from,
                     tdi_kernel *bound) {
    tdi_operand run = kernel->operands[original];
    int64_t first = INT64_MAX, last = -1, end = planner->plan->slots[run.slot].bytes - 1;
    for (bool grew = true; grew;) {
        grew = false;
        EACH_VALUE(kernel, value) {
            if (value->operand != original) continue;
            int64_t least, greatest;
            byte_reach(value, value->index, &least, &greatest);
            least /= run.segment_bytes;
            greatest = tdi_min(greatest, end) / run.segment_bytes;
            if (least < from) continue;
            if (least < first || (least <= last && greatest > last)) {
                first = tdi_min(first, least);
                last = greatest;
                grew = true;
            }
            // Those of later runs are bound again.
            bound->bodies[body - kernel->bodies].values[value - body->values].operand = bound->operand_count;
        }
    }
    if (last < 0) return false;
    run.first_segment = (int32_t)first;
    run.segment_count = (int32_t)(last - first + 1);
    bound->operands[bound->operand_count++] = run;
    return true;
}

// Returns the number of bindings, or TDI_NONE when memory runs out.
static int bind_segments(tdi_planner *planner, const tdi_kernel *kernel, tdi_kernel *bound) {
    int32_t most = 1, bindings = 0;
    for (int32_t i = 0; i < kernel->body_count; i++) most += kernel->bodies[i].count;
    if (!copy_kernel(&planner->arena, kernel, bound)) return TDI_NONE;
    bound->operands = TDI_NEW(&planner->arena, tdi_operand, most);
    bound->operand_count = 0;
    for (int32_t i = 0; i < kernel->operand_count && bound->operands; i++) {
        if (i == kernel->fault_operand)
            bound->operands[bound->fault_operand = bound->operand_count++] = kernel->operands[i];
        for (int64_t from = 0; bind_run(planner, kernel, i, from, bound);) {
            const tdi_operand *run = &bound->operands[bound->operand_count - 1];
            from = run->first_segment + run->segment_count;
        }
    }
    for (int32_t i = 0; i < bound->operand_count; i++) bindings += bound->operands[i].segment_count;
    return bound->operands ? bindings : TDI_NONE;
}

static bool fits_32_bits(const tdi_kernel *kernel) {
    EACH_VALUE(kernel, value) {
        if (!value->index) continue;
        int64_t first, last;
        tdi_index_reach(value->index, &first, &last);
        if (last + value->span - first > INT32_MAX - 256) return false;
        if (value->operand == TDI_NONE) continue;
        const tdi_operand *operand = &kernel->operands[value->operand];
        byte_reach(value, value->index, &first, &last);
        last -= operand->first_segment * operand->segment_bytes;
        bool in_bytes = tdi_is_quantized(value->stored_dtype) || tdi_dtypes[value->stored_dtype].size == 1;
        if (last > (in_bytes ? INT32_MAX : UINT32_MAX)) return false;
    }
    for (int group = 0; group < TDI_MAX_GROUPS; group++)
        if (kernel->extents[group] > INT32_MAX) return false;
    return true;
}

// Makes positions count from the operand's first binding.
static void rebase(const tdi_operand *operand, tdi_value *value, tdi_index *index) {
    const tdi_dtype_row *row = &tdi_dtypes[value->stored_dtype];
    int64_t start = operand->first_segment * operand->segment_bytes, first, last;
    if (row->block == 1) {
        index->offset -= start / row->size;
        return;
    }
    tdi_index_reach(index, &first, &last);
    if (!start && last + value->span < INT32_MAX) return;
    index->offset -= first / row->block * row->block;
    value->block_base = first / row->block * row->size - start;
}

static td_status emit(tdi_planner *planner, const tdi_kernel *kernel, td_error *error) {
    tdi_arena *arena = &planner->plan->arena;
    tdi_kernel launch;
    if (!copy_kernel(arena, kernel, &launch)) return tdi_fail_memory(error, "eval");
    EACH_VALUE(&launch, value) {
        for (int i = 0; i < value->input_count; i++) value->groups |= body->values[value->inputs[i]].groups;
        if (value->kind == TDI_VALUE_REDUCE) value->groups &= ~2u;
        if (value->kind == TDI_VALUE_ARGUMENT) {
            const tdi_port *port = &launch.signature->ports[body - launch.bodies];
            for (int i = 0; i < port->coordinate_count; i++) value->groups |= 1u << port->groups[i];
        }
        if (!value->index) continue;
        tdi_index *index = tdi_arena_copy(arena, value->index, sizeof *index);
        if (!index) return tdi_fail_memory(error, "eval");
        if (value->operand != TDI_NONE) rebase(&launch.operands[value->operand], value, index);
        value->index = index;
        value->groups |= tdi_index_groups(index);
    }
    return TDI_PUSH(arena->allocator, planner->kernels, launch) ? TD_OK : tdi_fail_memory(error, "eval");
}

// A group seen as (outer, size, inner), cut in two along the middle.
typedef struct {
    int32_t group;
    int64_t outer, size, inner;
} cut;

// The old coordinate by the new one, for either half. Returns the half's extent.
static int64_t half_of(cut along, int half, tdi_index *coordinate) {
    // Round sizes keep the accesses wide.
    int64_t middle = tdi_round_up(along.size / 2, along.size >= 1024 ? 256 : 1);
    int64_t size = half ? along.size - middle : middle;
    coordinate->offset = half ? middle * along.inner : 0;
    coordinate->count = 2;
    coordinate->axes[0] = (tdi_axis){along.outer, along.size * along.inner, along.group};
    coordinate->axes[1] = (tdi_axis){size * along.inner, 1, along.group};
    tdi_index_simplify(coordinate);
    return along.outer * size * along.inner;
}

// How far the accesses of both halves reach in all; negative if the cut cannot be expressed.
static double reach_after(const tdi_kernel *kernel, cut along) {
    double total = 0;
    for (int half = 0; half < 2; half++) {
        tdi_index coordinate, index;
        half_of(along, half, &coordinate);
        EACH_VALUE(kernel, value) {
            if (!value->index) continue;
            if (!tdi_index_substitute(value->index, along.group, &coordinate, &index)) return -1;
            int64_t first, last;
            byte_reach(value, &index, &first, &last);
            total += (double)(last - first);
        }
    }
    return total;
}

static bool choose_cut(const tdi_kernel *kernel, cut *best) {
    uint32_t separable = kernel->signature ? kernel->signature->template->separable : 1;
    double least = -1;
    EACH_VALUE(kernel, value) {
        int64_t outer = 1;
        for (int i = 0; value->index && i < value->index->count; i++) {
            tdi_axis axis = value->index->axes[i];
            if (i && axis.group != value->index->axes[i - 1].group) outer = 1;
            cut along = {axis.group, outer, axis.size, kernel->extents[axis.group] / outer / axis.size};
            outer *= axis.size;
            double reach = separable >> axis.group & 1 ? reach_after(kernel, along) : -1;
            if (reach < 0 || (least >= 0 && reach >= least)) continue;
            least = reach;
            *best = along;
        }
    }
    return least >= 0;
}

static td_status refuse(const tdi_planner *planner, const tdi_kernel *kernel, int bindings, td_error *error) {
    const td_limits *limits = &planner->options->limits;
    const char *name = kernel->signature ? kernel->signature->template->name : "eval";
    int64_t most = tdi_most_bindings(planner);
    if (bindings <= most)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: one step reaches over more than 2^31 elements or 4 GiB",
                        name);
    return tdi_fail(error, TD_ERROR_LIMIT,
                    "%s: one step needs %d bindings of up to %" PRIu64
                    " bytes (maxStorageBufferBindingSize), and a "
                    "kernel may have %" PRId64 " (maxStorageBuffersPerShaderStage)",
                    name, bindings, limits->binding_bytes, most);
}

static int operation_cost(const tdi_planner *planner, const tdi_kernel *kernel) {
    EACH_VALUE(kernel, value) {
        if (value->dtype == TD_F64 || value->dtype == TD_C128) return planner->options->f64_cost;
    }
    return 1;
}

// Each level halves an extent, so the depth is at most the bits of the index space.
// NOLINTNEXTLINE(misc-no-recursion)
td_status tdi_add_launches(tdi_planner *planner, const tdi_kernel *kernel, td_error *error) {
    if (planner->options->on_host) return emit(planner, kernel, error);
    tdi_kernel bound;
    int bindings = bind_segments(planner, kernel, &bound);
    if (bindings == TDI_NONE) return tdi_fail_memory(error, "eval");
    bool fits = bindings <= tdi_most_bindings(planner) && fits_32_bits(&bound);
    // An operand of one segment takes one binding, however small the launch.
    bool may_help =
        kernel->operand_count <= tdi_most_bindings(planner) && planner->kernels.count < MOST_LAUNCHES;
    cut along = {0};
    bound.work *= operation_cost(planner, kernel);
    if (fits && bound.work <= planner->options->most_operations) return emit(planner, &bound, error);
    if (!may_help || !choose_cut(kernel, &along))
        return fits ? emit(planner, &bound, error) : refuse(planner, kernel, bindings, error);

    for (int half = 0; half < 2; half++) {
        tdi_kernel part;
        tdi_index coordinate;
        if (!copy_kernel(&planner->arena, kernel, &part)) return tdi_fail_memory(error, "eval");
        part.extents[along.group] = half_of(along, half, &coordinate);
        part.work *= (double)part.extents[along.group] / (double)kernel->extents[along.group];
        EACH_VALUE(&part, value) {
            if (!value->index) continue;
            tdi_index *index = TDI_NEW(&planner->arena, tdi_index, 1);
            if (!index) return tdi_fail_memory(error, "eval");
            tdi_index_substitute(value->index, along.group, &coordinate, index);
            value->index = index;
        }
        for (int32_t i = 0; i < part.operand_count && half; i++) part.operands[i].replaced = false;
        TDI_TRY(tdi_add_launches(planner, &part, error));
    }
    return TD_OK;
}
