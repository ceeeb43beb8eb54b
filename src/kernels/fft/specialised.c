// Shapes kernels/fft/stockham.wgsl to one length: its radices, its lanes, and its use of workgroup memory.
#include <math.h>
#include <stdio.h>

#include "kernels/fft/fft.h"

enum { OUTER, ELEMENT, TERM, INNER };
enum { PORT_SIGNAL, PORT_PHASE, PORT_SPECTRUM };

// The code of a prime's butterfly grows as its square, which bounds the radix.
enum { LARGEST_RADIX = 32, MOST_STAGES = 8, MOST_INVOCATIONS = 512, BANK_ROW_BYTES = 128 };

// The kernel's settings.
typedef struct {
    int32_t length; ///< In complex points.
    int32_t inverse, symmetry, period;
    int32_t loads_interleaved, stores_interleaved;
    int32_t stage_count, radices[MOST_STAGES];
    int32_t lanes, together, by_parts, pitch, swizzle;
} layout;

// Fills `count` radices, of at most `largest` unless they are prime, whose product is `length`. Tries the
// most even choice first.
//
// NOLINTNEXTLINE(misc-no-recursion): each level has a radix fewer to fill.
static bool factorise(int32_t length, int count, int32_t largest, int32_t *radices) {
    if (count == 0) return length == 1;
    for (int32_t radix = (int32_t)tdi_max(2, (int64_t)ceil(pow(length, 1.0 / count) - 1e-9));
         radix <= LARGEST_RADIX; radix++) {
        if (length % radix || (radix > largest && tdi_least_factor(radix) != radix)) continue;
        radices[0] = radix;
        if (factorise(length / radix, count - 1, largest, radices + 1)) return true;
    }
    return false;
}

static bool choose_radices(layout *plan, const tdi_tuning *tuning) {
    // A lone lane would read a whole transform, far from its neighbour's.
    bool needs_lanes = plan->loads_interleaved + plan->stores_interleaved < 2 && plan->length > 4 &&
                       tdi_least_factor(plan->length) != plan->length;
    for (plan->stage_count = 1 + needs_lanes; plan->stage_count <= MOST_STAGES; plan->stage_count++)
        if (factorise(plan->length, plan->stage_count, tuning->fft_radix, plan->radices)) break;
    if (plan->stage_count > MOST_STAGES) return false;
    // The first stage's writes lie a radix apart, so that should be odd, or at least no multiple of four.
    for (int i = 1; i < plan->stage_count; i++) {
        int32_t first = plan->radices[0], other = plan->radices[i];
        if (other % 4 == 0 || first % 2) continue;
        plan->radices[0] = other;
        plan->radices[i] = first;
    }
    return true;
}

// So many that no stage needs more registers than the one of the largest radix.
static int32_t count_lanes(const layout *plan) {
    int64_t points = 0, lanes = 0;
    for (int i = 0; i < plan->stage_count; i++) points = tdi_max(points, plan->radices[i]);
    for (int i = 0; i < plan->stage_count; i++)
        lanes = tdi_max(lanes, tdi_ceil_divide(plan->length / plan->radices[i], points / plan->radices[i]));
    return (int32_t)lanes;
}

// Returns whether it fits in `room`, exchanging `bytes` of each point at a time.
static bool arrange_exchange(layout *plan, int64_t bytes, int64_t room) {
    int32_t banks = (int32_t)(BANK_ROW_BYTES / bytes);
    plan->swizzle = plan->radices[0] % 4 == 0 && plan->length % banks == 0 ? banks : 1;
    plan->pitch = plan->length;
    // The transforms of neighbouring invocations start in different banks.
    int64_t skew = plan->loads_interleaved || plan->stores_interleaved ? tdi_max(banks / plan->together, 1)
                                                                       : plan->lanes % banks;
    if (plan->together > 1) plan->pitch += (int32_t)(((skew - plan->pitch) % banks + banks) % banks);
    return bytes * plan->together * plan->pitch <= room;
}

static bool fits_workgroup(layout *plan, int64_t point_bytes, const tdi_target *target) {
    const td_limits *limits = &target->device->limits;
    if ((int64_t)plan->together * plan->lanes > tdi_min(limits->workgroup_invocations, MOST_INVOCATIONS))
        return false;
    bool is_large = point_bytes * plan->together * plan->length > target->tuning.fft_exchange_bytes;
    for (plan->by_parts = is_large; plan->by_parts <= 1; plan->by_parts++)
        if (arrange_exchange(plan, point_bytes >> plan->by_parts, limits->workgroup_bytes)) return true;
    return false;
}

static int64_t point_bytes_of(const td_tensor *x) {
    return tdi_dtypes[td_promote_types(td_dtype_of(x), TD_C64)].size;
}

static bool is_available(const td_tensor *x) {
    const tdi_target *target = tdi_target_of(x);
    return !target->on_host && target->has_fast_kernels &&
           (tdi_real_dtype(td_dtype_of(x)) == TD_F32 || target->has_native_f64);
}

static int64_t inner_size(const td_tensor *x, int axis) {
    int64_t inner = 1;
    while (++axis < td_rank(x)) inner *= td_dim(x, axis);
    return inner;
}

// False if the transform does not fit a workgroup.
static bool lay_out(layout *plan, const td_tensor *x, tdi_fft_pass pass) {
    const tdi_target *target = tdi_target_of(x);
    const td_limits *limits = &target->device->limits;
    int64_t inner = inner_size(x, pass.axis), count = td_size(x) / td_dim(x, pass.axis);
    *plan = (layout){.length = (int32_t)(pass.symmetry == TDI_FFT_COMPLEX ? pass.length : pass.length / 2),
                     .inverse = pass.inverse,
                     .symmetry = (int32_t)pass.symmetry,
                     .period = (int32_t)pass.period,
                     .loads_interleaved = count > 1 && tdi_abs(x->edge.view.strides[pass.axis]) > 2,
                     .stores_interleaved = inner > 1};
    if (plan->length < 2 || plan->length > (int64_t)limits->workgroup_bytes ||
        !choose_radices(plan, &target->tuning))
        return false;
    plan->lanes = count_lanes(plan);
    int64_t wanted = tdi_power_below(target->tuning.fft_invocations / plan->lanes), least = 1;
    if (plan->loads_interleaved || plan->stores_interleaved) {
        wanted = tdi_max(wanted, tdi_min(target->tuning.fft_columns, tdi_power_above(count)));
        least = tdi_min(target->tuning.fft_least_columns, tdi_min(tdi_power_below(inner), wanted));
    }
    for (plan->together = (int32_t)wanted; plan->together >= least; plan->together /= 2)
        if (fits_workgroup(plan, point_bytes_of(x), target)) return true;
    return false;
}

bool tdi_fft_is_specialised(const td_tensor *x, tdi_fft_pass pass) {
    if (tdi_is_poison(x) || !is_available(x)) return false;
    bool is_small = td_size(x) <= tdi_target_of(x)->tuning.small_elements;
    return !(is_small && pass.length <= tdi_fft_general_capacity(x)) && lay_out(&(layout){0}, x, pass);
}

int64_t tdi_fft_strided_capacity(const td_tensor *x) {
    const tdi_target *target = tdi_target_of(x);
    if (!is_available(x)) return 0;
    int64_t columns = target->tuning.fft_least_columns;
    return tdi_power_below(target->device->limits.workgroup_bytes / (point_bytes_of(x) / 2 * columns) - 1);
}

// As $name alone, which unlike a constant's may change from one piece of text to the next.
static void define_number(tdi_setup *setup, const char *name, int64_t value) {
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    tdi_setup_define(setup, name, text);
}

// In hexadecimal, which is exact and has no decimal point for a locale to change.
static int print_exactly(char *text, size_t room, double value) {
    enum { FRACTION_BITS = 56 };
    int64_t scaled = fabs(value) < 1e-15 ? 0 : llround(ldexp(fabs(value), FRACTION_BITS));
    return snprintf(text, room, "%s0x%" PRIx64 "p-%d", value < 0 ? "-" : "", (uint64_t)scaled, FRACTION_BITS);
}

static void define_roots(tdi_setup *setup, int radix) {
    char text[2 * sizeof "Point(-0x100000000000000p-56, -0x100000000000000p-56), " * LARGEST_RADIX];
    char *end = text, *limit = text + sizeof text;
    for (int k = 0; k < 2 * radix; k++) {
        double angle = -acos(-1) * (k > radix ? k - 2 * radix : k) / radix;
        end += snprintf(end, (size_t)(limit - end), "%sPoint(", k ? "), " : "");
        end += print_exactly(end, (size_t)(limit - end), cos(angle));
        end += snprintf(end, (size_t)(limit - end), ", ");
        end += print_exactly(end, (size_t)(limit - end), sin(angle));
    }
    snprintf(end, (size_t)(limit - end), ")");
    tdi_setup_define(setup, "roots", text);
}

// Bit r of `*added` says that the butterfly of radix r is there.
// NOLINTNEXTLINE(misc-no-recursion): each level takes a factor.
static void add_butterfly(tdi_setup *setup, int radix, uint64_t *added) {
    if (*added >> radix & 1) return;
    *added |= (uint64_t)1 << radix;
    int first = radix % 4 ? (int)tdi_least_factor(radix) : 4;
    bool is_product = first < radix;
    if (is_product) {
        add_butterfly(setup, first, added);
        add_butterfly(setup, radix / first, added);
    }
    define_number(setup, "radix", radix);
    define_number(setup, "isTwo", radix == 2);
    define_number(setup, "isFour", radix == 4);
    define_number(setup, "pairs", !is_product && radix % 2 ? radix / 2 : 0);
    define_number(setup, "first", is_product ? first : 0);
    define_number(setup, "second", radix / first);
    define_roots(setup, radix);
    tdi_setup_include(setup, "kernels/fft/butterfly.wgsl");
}

// Returns how many points a lane holds.
static int64_t add_stages(tdi_setup *setup, const layout *plan) {
    uint64_t added = 0;
    int64_t points = 0;
    for (int stage = 0, span = 1; stage < plan->stage_count; span *= plan->radices[stage++]) {
        int radix = plan->radices[stage];
        int64_t rounds = tdi_ceil_divide(plan->length / radix, plan->lanes);
        points = tdi_max(points, rounds * radix);
        add_butterfly(setup, radix, &added);
        define_number(setup, "stage", stage);
        define_number(setup, "previous", stage - 1);
        define_number(setup, "isLast", stage + 1 == plan->stage_count);
        define_number(setup, "span", span);
        define_number(setup, "radix", radix);
        define_number(setup, "lowerHalf", radix / 2 + 1);
        define_number(setup, "rounds", rounds);
        tdi_setup_include(setup, "kernels/fft/stage.wgsl");
    }
    return points;
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const layout *plan = setup->settings;
    const int64_t *extents = setup->extents;
    td_dtype real = tdi_real_dtype(tdi_port_dtype(setup, PORT_SIGNAL));
    bool is_complex = plan->symmetry == TDI_FFT_COMPLEX;
    tdi_setup_dtype(setup, "T", td_promote_types(real, TD_C64));
    tdi_setup_dtype(setup, "R", real);
    tdi_setup_constant(setup, "TAYLOR_TERMS", real == TD_F32 ? 4 : 7);
    tdi_setup_constant(setup, "LENGTH", plan->length);
    tdi_setup_constant(setup, "STAGES", plan->stage_count);
    tdi_setup_constant(setup, "LANES", plan->lanes);
    tdi_setup_constant(setup, "TOGETHER", plan->together);
    tdi_setup_constant(setup, "PITCH", plan->pitch);
    tdi_setup_constant(setup, "SWIZZLE", plan->swizzle);
    tdi_setup_constant(setup, "INVERSE", plan->inverse);
    tdi_setup_constant(setup, "BY_PARTS", plan->by_parts);
    tdi_setup_constant(setup, "PARTS", 1 + plan->by_parts);
    tdi_setup_constant(setup, "LOADS_INTERLEAVED", plan->loads_interleaved);
    tdi_setup_constant(setup, "STORES_INTERLEAVED", plan->stores_interleaved);
    tdi_setup_constant(setup, "HAS_INNER", extents[INNER] > 1);
    tdi_setup_constant(setup, "FROM_REAL", plan->symmetry == TDI_FFT_FROM_REAL);
    tdi_setup_constant(setup, "TO_REAL", plan->symmetry == TDI_FFT_TO_REAL);
    tdi_setup_constant(setup, "PADDED", is_complex && extents[ELEMENT] < plan->length);
    tdi_setup_constant(setup, "CROPPED", is_complex && extents[TERM] < plan->length);
    tdi_setup_constant(setup, "PERIOD", plan->period);
    tdi_setup_uniform(setup, "count", extents[OUTER] * extents[INNER]);
    tdi_setup_uniform(setup, "inner", extents[INNER]);
    tdi_setup_uniform(setup, "elements", extents[ELEMENT]);
    tdi_setup_uniform(setup, "terms", extents[TERM]);
    if (!is_complex)
        tdi_port_widen(setup, plan->symmetry == TDI_FFT_TO_REAL ? PORT_SPECTRUM : PORT_SIGNAL, 1, 2);
    tdi_setup_include(setup, "kernels/fft/points.wgsl");
    tdi_setup_constant(setup, "POINTS", add_stages(setup, plan));
    tdi_setup_include(setup, "kernels/fft/stockham.wgsl");
    tdi_setup_workgroups(setup, tdi_ceil_divide(extents[OUTER] * extents[INNER], plan->together));
    return TD_OK;
}

static const tdi_template fft_template = {
    .name = "fft",
    .port_names = (const char *const[]){"signal", "phase", "spectrum"},
    .separable = 1 << OUTER | 1 << INNER,
    .configure = configure,
};

// Over the axes after `axis`, the coordinate along the first of them.
static td_tensor *phases_of(td_tensor *x, int axis) {
    td_dims inner = {0}, counted = {0};
    for (int i = axis + 1; i < td_rank(x); i++) {
        inner.values[inner.count++] = td_dim(x, i);
        counted.values[counted.count++] = i == axis + 1 ? td_dim(x, i) : 1;
    }
    return td_broadcast_to(td_iota(x->context, TD_I32, counted), inner);
}

td_tensor *tdi_fft_specialised(td_tensor *x, tdi_fft_pass pass) {
    layout plan;
    lay_out(&plan, x, pass);
    uint8_t outer = (uint8_t)pass.axis, inner = (uint8_t)(td_rank(x) - pass.axis - 1);
    const tdi_input inputs[] = {{x, {3, {OUTER, ELEMENT, INNER}, {outer, 1, inner}, false, 0}},
                                {phases_of(x, pass.axis), {1, {INNER}, {inner}, false, 0}}};
    tdi_output output = {td_promote_types(td_dtype_of(x), TD_C64),
                         td_shape(x),
                         {3, {OUTER, TERM, INNER}, {outer, 1, inner}, false, 0}};
    if (pass.symmetry == TDI_FFT_TO_REAL) output.dtype = tdi_real_dtype(output.dtype);
    output.shape.values[pass.axis] = pass.kept;
    return tdi_apply(x->context,
                     &(tdi_template_call){.template = &fft_template,
                                          .inputs = inputs,
                                          .input_count = TDI_COUNT(inputs),
                                          .outputs = &output,
                                          .output_count = 1,
                                          .settings = &plan,
                                          .settings_size = sizeof plan},
                     NULL);
}
