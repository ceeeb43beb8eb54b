// Totals by integer atomics (kernels/index/atomic.wgsl). A float sum becomes one of integers: a first pass
// finds the greatest magnitude in each bin, and a second adds the values in fixed point, scaled by that.
#include <math.h>

#include "cpu/cpu.h"
#include "kernels/index/totals.h"
#include "kernels/sort/order.h"

enum { ITEM, BIN, WORD };
enum { BINS, VALUES, TOTALS };
enum { LEAST_CACHED = 256, ITEMS_FOR_A_CACHED_BIN = 4, MOST_STEPS = 256 };
enum { MANTISSA_BITS = 23, EXPONENT_BIAS = 127, INFINITY_BITS = 0x7f800000, SUM_BITS = 62 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_tuning *tuning = setup->tuning;
    int64_t items = setup->extents[ITEM], bins = setup->extents[BIN], words = setup->extents[WORD];
    int64_t invocations = tdi_workgroup_size(setup, tuning->scatter_invocations);
    int64_t cached = tdi_max(tdi_power_above(bins), LEAST_CACHED),
            share = invocations * tuning->scatter_steps;
    if (cached * words * 4 > setup->device->limits.workgroup_bytes || items < bins * ITEMS_FOR_A_CACHED_BIN)
        cached = 0;
    int64_t wanted = tdi_max(items / tuning->scatter_workgroups, cached * ITEMS_FOR_A_CACHED_BIN);
    if (cached) share *= tdi_min(tdi_ceil_divide(wanted, share), MOST_STEPS);
    const tdi_named constants[] = {{"INVOCATIONS", invocations},
                                   {"STEPS", tuning->scatter_steps},
                                   {"CACHED", cached},
                                   {"WORDS", words},
                                   {"ADDS", words == 2}};
    const tdi_named uniforms[] = {{"items", items}, {"bins", bins}, {"share", share}};
    tdi_setup_constants(setup, constants, TDI_COUNT(constants));
    tdi_setup_uniforms(setup, uniforms, TDI_COUNT(uniforms));
    tdi_setup_dtype(setup, "T", tdi_port_dtype(setup, VALUES));
    tdi_port_atomic(setup, TOTALS, words == 2 ? "Add" : "Max");
    tdi_setup_workgroups(setup, tdi_ceil_divide(items, share));
    tdi_setup_include(setup, "kernels/index/atomic.wgsl");
    return TD_OK;
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    enum { CHUNK = 4096 };
    const int64_t *extents = call->kernel->extents;
    bool adds = extents[WORD] == 2;
    int32_t *bins = tdi_cpu_buffer(call->arena, TD_I32, CHUNK);
    void *values = tdi_cpu_buffer(call->arena, TD_I64, CHUNK);
    uint32_t *words = tdi_cpu_buffer(call->arena, TD_U32, extents[BIN]);
    uint64_t *totals = TDI_NEW(call->arena, uint64_t, extents[BIN]);
    if (call->arena->failed) return tdi_fail_memory(error, "scatter");
    for (int64_t first = 0; first < extents[ITEM]; first += CHUNK) {
        int64_t count = tdi_min(CHUNK, extents[ITEM] - first);
        tdi_cpu_load(call, BINS, &first, 0, count, bins);
        tdi_cpu_load(call, VALUES, &first, 0, count, values);
        for (int64_t i = 0; i < count; i++) {
            if (bins[i] < 0) continue;
            uint64_t *total = &totals[bins[i]];
            *total = adds ? *total + ((uint64_t *)values)[i]
                          : (uint64_t)tdi_max((int64_t)*total, ((uint32_t *)values)[i]);
        }
    }
    for (int64_t word = 0; word < extents[WORD]; word++) {
        for (int64_t bin = 0; bin < extents[BIN]; bin++) words[bin] = (uint32_t)(totals[bin] >> 32 * word);
        tdi_cpu_store(call, TOTALS, (int64_t[]){0, word}, 0, extents[BIN], words);
    }
    return TD_OK;
}

static const tdi_template atomic_template = {
    .name = "scatter_atomic",
    .port_names = (const char *const[]){"bins", "values", "totals"},
    .configure = configure,
    .run = run,
    .clears_scratch = true,
};

static td_tensor *combine_at_once(td_tensor *bins, td_tensor *values, int64_t count) {
    TDI_ACCEPT("scatter", bins, values);
    td_dtype dtype = td_dtype_of(values);
    tdi_port items = {1, {ITEM}, {2}, .scratch = false};
    tdi_input inputs[] = {{bins, items}, {values, items}};
    tdi_output output = {
        TD_U32, TD_DIMS(count, tdi_dtypes[dtype].size / 4), {2, {BIN, WORD}, {1, 1}, .scratch = true}};
    tdi_template_call call = {&atomic_template, inputs, &output, TDI_COUNT(inputs), 1, NULL, 0, 0};
    td_tensor *words = tdi_apply(bins->context, &call, NULL);
    tdi_view view;
    tdi_view_row_major(&view, 1, &count);
    return tdi_is_poison(words) ? words : tdi_view_of(words, dtype, &view);
}

// For each of `count` bins, the sum of i64 values or the maximum of u32 ones; zero if it has none.
static td_tensor *combine(td_tensor *bins, td_tensor *values, int64_t count) {
    TDI_ACCEPT("scatter", bins, values);
    int64_t step = tdi_max(tdi_most_totalled(values) / td_dim(values, 1), 1);
    td_tensor *totals = NULL;
    for (int64_t first = 0; first < td_dim(values, 0); first += step) {
        td_tensor *part = combine_at_once(td_slice(bins, 0, first, first + step, 1),
                                          td_slice(values, 0, first, first + step, 1), count);
        totals = !totals                         ? part
                 : td_dtype_of(values) == TD_I64 ? td_add(totals, part)
                                                 : td_maximum(totals, part);
    }
    return totals;
}

static td_tensor *shifted_right(td_tensor *x, int bits) {
    return td_bitwise_right_shift(x, tdi_int_like(x, bits));
}

// In two factors, since 2^power may be past the range of f32.
static td_tensor *times_power_of_two(td_tensor *x, td_tensor *power) {
    td_tensor *half = shifted_right(power, 1), *powers[] = {half, td_subtract(power, half)};
    for (int i = 0; i < 2; i++)
        x = td_multiply(
            x, tdi_bitcast(tdi_times(tdi_plus(powers[i], EXPONENT_BIAS), 1 << MANTISSA_BITS), TD_F32));
    return x;
}

// The power of two that brings any magnitude up to `greatest` below 2^bits.
static td_tensor *scale_for(td_tensor *greatest, int bits) {
    return td_subtract(tdi_int_like(greatest, bits + EXPONENT_BIAS - 1),
                       shifted_right(greatest, MANTISSA_BITS));
}

static td_tensor *sum_floats(td_tensor *bins, td_tensor *values, int64_t count) {
    TDI_ACCEPT("scatter", bins, values);
    td_context *context = bins->context;
    int bits = SUM_BITS - __builtin_ctzll((uint64_t)tdi_power_above(td_dim(values, 0)));
    td_tensor *magnitudes = td_bitwise_and(tdi_bitcast(values, TD_U32), tdi_int_like(values, INT32_MAX));
    td_tensor *maxima = combine(bins, magnitudes, count);
    td_tensor *greatest = td_astype(maxima, TD_I32),
              *own = td_astype(tdi_pick_along(maxima, bins, 0), TD_I32);

    // A bin with an infinity counts the positive ones in its low word instead, and the negative ones in its
    // high one.
    td_tensor *one = tdi_constant_int(context, TD_I64, 1),
              *high_one = tdi_constant_int(context, TD_I64, (int64_t)1 << 32);
    td_tensor *signs =
        td_where(td_isinf(values), td_where(td_signbit(values), high_one, one), tdi_int_like(one, 0));
    td_tensor *fixed = td_astype(times_power_of_two(values, scale_for(own, bits)), TD_I64);
    td_tensor *sums = combine(bins, td_where(tdi_is_below(own, INFINITY_BITS), fixed, signs), count);

    td_tensor *nan = tdi_constant(context, TD_F32, NAN), *infinity = tdi_constant(context, TD_F32, INFINITY);
    td_tensor *negative = td_where(td_astype(sums, TD_U32), nan, td_negative(infinity));
    td_tensor *special = td_where(tdi_is_below(greatest, INFINITY_BITS + 1),
                                  td_where(td_less(sums, high_one), infinity, negative), nan);
    td_tensor *finite = times_power_of_two(td_astype(sums, TD_F32), td_negative(scale_for(greatest, bits)));
    return td_where(tdi_is_below(greatest, INFINITY_BITS), finite, special);
}

// The kernel's maximum starts from zero, so the values become u32 that are zero for the op's identity.
static td_tensor *find_extremes(td_tensor *bins, td_tensor *values, int64_t count, tdi_op op) {
    td_dtype dtype = td_dtype_of(values);
    bool is_float = dtype == TD_F32, is_minimum = op == TDI_OP_MINIMUM;
    td_tensor *ordinals = is_float ? tdi_to_ordinals(values, is_minimum) : values;
    td_tensor *least = tdi_filled(bins->context, is_float ? TD_I32 : dtype, TD_NO_DIMS,
                                  tdi_op_identity(is_float ? TDI_OP_MAXIMUM : op, is_float ? TD_I32 : dtype));
    td_tensor *found = combine(bins, td_astype(td_bitwise_xor(ordinals, least), TD_U32), count);
    ordinals = td_bitwise_xor(td_astype(found, td_dtype_of(least)), least);
    if (!is_float) return ordinals;
    return td_where(found, tdi_from_ordinals(ordinals, is_minimum),
                    tdi_filled(bins->context, dtype, TD_NO_DIMS, tdi_op_identity(op, dtype)));
}

td_tensor *tdi_totals_by_atomics(const tdi_keyed_rows *rows) {
    td_tensor *values = rows->values;
    TDI_ACCEPT("scatter", rows->keys, values);
    td_dtype dtype = td_dtype_of(values);
    bool is_integer = tdi_is_kind(dtype, TDI_KIND_INTEGER), adds = rows->op == TDI_OP_ADD;
    if (rows->op == TDI_OP_MULTIPLY || (dtype != TD_F32 && !is_integer) ||
        (!adds && tdi_dtypes[dtype].size > 4))
        return NULL;
    int64_t width = td_dim(values, 1), count = rows->destinations * width;
    td_tensor *bins = td_expand_dims(rows->keys, 1);
    if (width > 1) bins = td_add(tdi_times(bins, width), tdi_positions(values->context, TD_DIMS(width)));
    td_tensor *totals = !adds        ? find_extremes(bins, values, count, rows->op)
                        : is_integer ? td_astype(combine(bins, td_astype(values, TD_I64), count), dtype)
                                     : sum_floats(bins, values, count);
    return td_reshape(totals, TD_DIMS(rows->destinations, width));
}
