// The sort order, and searching by it.
#include "ops/order.h"

#include "ops/pick.h"

td_dtype tdi_order_dtype(const td_context *context, td_dtype dtype) {
    if (!tdi_on_host(context)) return dtype == TD_BOOL ? TD_U32 : tdi_dtypes[dtype].compute;
    if (tdi_is_kind(dtype, TDI_KIND_COMPLEX)) return TD_C128;
    return tdi_is_kind(dtype, TDI_KIND_FLOAT)    ? TD_F64
           : tdi_is_kind(dtype, TDI_KIND_SIGNED) ? TD_I64
                                                 : TD_U64;
}

void tdi_setup_order(tdi_setup *setup, bool descending, bool signed_zeros) {
    td_dtype dtype = tdi_port_dtype(setup, 0), part = tdi_real_dtype(dtype);
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "P", part);
    tdi_setup_constant(setup, "SINGLE", part == TD_F32);
    tdi_setup_constant(setup, "INEXACT", tdi_is_kind(part, TDI_KIND_FLOAT));
    tdi_setup_constant(setup, "COMPLEX", dtype != part);
    tdi_setup_constant(setup, "DESCENDING", descending);
    tdi_setup_constant(setup, "SIGNED_ZEROS", signed_zeros);
    tdi_setup_include(setup, "kernels/order.wgsl");
}

#define SIGN_BIT ((uint64_t)1 << 63)

static bool is_nan_bits(uint64_t bits) { return (bits & ~SIGN_BIT) > 0x7ff0000000000000u; }

static uint64_t float_ordinal(uint64_t bits) {
    return is_nan_bits(bits) ? 0 : bits & SIGN_BIT ? SIGN_BIT - (bits & ~SIGN_BIT) : SIGN_BIT + bits;
}

static tdi_ordinal ordinal_of(td_dtype dtype, const uint64_t *words) {
    if (dtype == TD_U64) return (tdi_ordinal){.real = words[0]};
    if (dtype == TD_I64) return (tdi_ordinal){.real = words[0] ^ SIGN_BIT};
    uint64_t imaginary = dtype == TD_C128 ? words[1] : 0;
    return (tdi_ordinal){float_ordinal(words[0]), float_ordinal(imaginary),
                         2u * is_nan_bits(words[0]) + is_nan_bits(imaginary), 0};
}

void tdi_load_ordinals(tdi_cpu_call *call, int port, int64_t row, int64_t start, int64_t count,
                       bool descending, tdi_ordinal *ordinals) {
    td_dtype dtype = tdi_cpu_port_dtype(call, port);
    uint64_t words[2 * TDI_CPU_BLOCK], flip = descending ? UINT64_MAX : 0;
    for (int64_t done = 0; done < count; done += TDI_CPU_BLOCK) {
        int64_t block = tdi_min(TDI_CPU_BLOCK, count - done);
        tdi_cpu_load(call, port, (int64_t[]){row, start + done}, 1, block, words);
        for (int64_t i = 0; i < block; i++) {
            tdi_ordinal *ordinal = &ordinals[done + i];
            *ordinal = ordinal_of(dtype, &words[dtype == TD_C128 ? 2 * i : i]);
            ordinal->real ^= flip;
            ordinal->imaginary ^= flip;
            ordinal->position = (int32_t)(start + done + i);
        }
    }
}

// The group of no axes lets tdi_load_ordinals serve these ports too.
enum { QUERY, POSITION, UNIT };
enum { SORTED, VALUES, PLACES };
enum { INVOCATIONS = 256 };

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const tdi_search_side *side = setup->settings;
    tdi_setup_order(setup, side->descending, false);
    tdi_setup_constant(setup, "INVOCATIONS", INVOCATIONS);
    tdi_setup_constant(setup, "RIGHT", side->right);
    tdi_setup_uniform(setup, "queries", setup->extents[QUERY]);
    tdi_setup_uniform(setup, "length", setup->extents[POSITION]);
    tdi_setup_workgroups(setup, tdi_ceil_divide(setup->extents[QUERY], INVOCATIONS));
    tdi_setup_include(setup, "kernels/search.wgsl");
    return TD_OK;
}

static int32_t search_ordinals(const tdi_ordinal *sorted, int64_t length, const tdi_ordinal *value,
                               bool right) {
    int64_t low = 0, high = length;
    while (low < high) {
        int64_t middle = (low + high) / 2;
        if (right ? !tdi_before(value, &sorted[middle]) : tdi_before(&sorted[middle], value))
            low = middle + 1;
        else
            high = middle;
    }
    return (int32_t)low;
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    const tdi_search_side *side = call->kernel->settings;
    tdi_ordinal *sorted = TDI_NEW(call->arena, tdi_ordinal, extents[POSITION]), values[TDI_CPU_BLOCK];
    if (!sorted) return tdi_fail_memory(error, "searchsorted");
    tdi_load_ordinals(call, SORTED, 0, 0, extents[POSITION], side->descending, sorted);
    for (int64_t start = 0; start < extents[QUERY]; start += TDI_CPU_BLOCK) {
        int64_t count = tdi_min(TDI_CPU_BLOCK, extents[QUERY] - start);
        int32_t places[TDI_CPU_BLOCK];
        tdi_load_ordinals(call, VALUES, 0, start, count, side->descending, values);
        for (int64_t i = 0; i < count; i++)
            places[i] = search_ordinals(sorted, extents[POSITION], &values[i], side->right);
        tdi_cpu_store(call, PLACES, &start, 0, count, places);
    }
    return TD_OK;
}

static const tdi_template search_template = {
    .name = "searchsorted",
    .port_names = (const char *const[]){"sorted", "values", "places"},
    .separable = 1 << QUERY,
    .configure = configure,
    .run = run,
};

td_tensor *tdi_search(td_tensor *sorted, td_tensor *values, tdi_search_side side) {
    TDI_ACCEPT("searchsorted", sorted, values);
    td_context *context = sorted->context;
    td_dtype dtype = tdi_order_dtype(context, td_dtype_of(sorted));
    int64_t length = td_size(sorted);
    if (length > INT32_MAX)
        return tdi_refuse(context, TD_ERROR_LIMIT,
                          "searchsorted: %" PRId64 " elements exceed the limit of 2^31 - 1", length);
    if (length == 0 || td_size(values) == 0) return td_zeros(context, TD_I32, td_shape(values));
    if (length > tdi_span_limit(context, dtype)) {
        return td_add(tdi_search(td_slice(sorted, 0, 0, length / 2, 1), values, side),
                      tdi_search(td_slice(sorted, 0, length / 2, TD_OPEN, 1), values, side));
    }
    uint8_t rank = (uint8_t)td_rank(values);
    uint16_t reuse = (uint16_t)tdi_min(UINT16_MAX, td_size(values) * 32 / length);
    tdi_input inputs[] = {
        {td_astype(tdi_with_near_lines(sorted, 0), dtype), {2, {UNIT, POSITION}, {0, 1}, false, reuse}},
        {td_astype(values, dtype), {2, {UNIT, QUERY}, {0, rank}, false, 0}},
    };
    tdi_output output = {TD_I32, td_shape(values), {1, {QUERY}, {rank}, false, 0}};
    tdi_template_call call = {&search_template, inputs, &output, TDI_COUNT(inputs), 1, &side, sizeof side, 0};
    return tdi_apply(context, &call, NULL);
}

td_tensor *td_searchsorted(td_tensor *sorted, td_tensor *values, bool right) {
    TDI_ACCEPT("searchsorted", sorted, values);
    if (td_rank(sorted) != 1)
        return tdi_refuse(sorted->context, TD_ERROR_SHAPE, "searchsorted: needs a vector, but has shape %s",
                          tdi_show(td_shape(sorted)).text);
    // NumPy makes a number an array here, so it is not weak.
    td_dtype dtype =
        td_promote_types(tdi_value_dtype(td_dtype_of(sorted)), tdi_value_dtype(td_dtype_of(values)));
    td_scope scope = td_scope_begin(sorted->context);
    td_tensor *places =
        tdi_search(td_astype(sorted, dtype), td_astype(values, dtype), (tdi_search_side){.right = right});
    return td_scope_end(scope, td_astype(places, TD_I64));
}
