// A length that fits a workgroup's memory takes one kernel. A longer one is split into two factors (Cooley
// and Tukey), and one with a large prime factor becomes a convolution whose length is a power of two
// (Bluestein).
#include <stdio.h>

#include "cpu/cpu.h"
#include "kernels/kernels.h"
#include "ops/science/fft.h"

enum { OUTER, ELEMENT, INNER };
enum { PORT_SIGNAL, PORT_ROOT, PORT_SPECTRUM };

// The kernels spend the radix in multiplications on each element, so a larger prime goes Bluestein's way.
enum { LARGEST_RADIX = 61 };

// Of kernels/fft/mixed.wgsl, whose two buffers fill the 16 KiB that every device has.
enum { MIXED_BUFFER_BYTES = 8192, MIXED_LANES = 128 };

// Of kernels/fft/power.wgsl.
enum { POINTS = 16, POWER_LANES = 256, SHORTEST_POWER = 64 };

// Of kernels/fft/staged.wgsl, whose code grows as the square of a radix.
enum { LARGEST_STAGED_RADIX = 7, STAGED_LANES = 256 };

enum { LONGEST_ON_HOST = 1 << 14 };

static int64_t least_factor(int64_t length) {
    int64_t factor = 2;
    while (length % factor && factor <= LARGEST_RADIX) factor++;
    return factor;
}

static bool has_factors_up_to(int64_t largest, int64_t length) {
    while (length > 1 && least_factor(length) <= largest) length /= least_factor(length);
    return length == 1;
}

// One spare element in every POINTS, and one at the end, keep strided accesses out of each other's banks.
static int64_t power_pitch(int64_t length) { return length + length / POINTS + 1; }

// How many transforms a workgroup of the kernel for powers of two has room for, if it exchanges `bytes` of
// each point at a time.
static int64_t power_room(const tdi_target *target, int64_t length, int64_t bytes) {
    int64_t fitting = target->device->limits.workgroup_bytes / (power_pitch(length) * bytes);
    return fitting ? tdi_min(tdi_power_below(fitting), POWER_LANES * POINTS / length) : 0;
}

static int64_t mixed_capacity(td_dtype dtype) { return MIXED_BUFFER_BYTES / tdi_dtypes[dtype].size; }

typedef enum { NO_KERNEL, MIXED, STAGED, POWER } kernel_kind;

// The fastest kernel that can take a length of small factors.
static kernel_kind fastest_kernel(const tdi_target *target, td_dtype dtype, int64_t length) {
    int64_t size = tdi_dtypes[dtype].size;
    if (dtype == TD_C64 || target->device->features & TD_FEATURE_F64) {
        if (length >= SHORTEST_POWER && length == tdi_power_above(length) &&
            power_room(target, length, size / 2))
            return POWER;
        if (has_factors_up_to(LARGEST_STAGED_RADIX, length) &&
            2 * length * size <= target->device->limits.workgroup_bytes)
            return STAGED;
    }
    return length <= mixed_capacity(dtype) ? MIXED : NO_KERNEL;
}

// The next three return how many transforms a workgroup takes.

static int64_t configure_power(tdi_setup *setup, td_dtype dtype, int64_t length) {
    int bits = __builtin_ctzll((uint64_t)length), later_stages = (bits - 1) / 4;
    int64_t whole = power_room(setup->target, length, tdi_dtypes[dtype].size);
    int64_t together = whole ? whole : power_room(setup->target, length, tdi_dtypes[dtype].size / 2);
    tdi_setup_constant(setup, "LENGTH", length);
    tdi_setup_constant(setup, "PITCH", power_pitch(length));
    tdi_setup_constant(setup, "TOGETHER", together);
    tdi_setup_constant(setup, "BY_PARTS", !whole);
    tdi_setup_constant(setup, "FIRST_LAYERS", bits - 4 * later_stages);
    tdi_setup_constant(setup, "LATER_STAGES", later_stages);
    tdi_setup_include(setup, "kernels/fft/power.wgsl");
    return together;
}

static void define_number(tdi_setup *setup, const char *name, int64_t value) {
    char text[sizeof "-9223372036854775808"];
    snprintf(text, sizeof text, "%" PRId64, value);
    tdi_setup_define(setup, name, text);
}

static int64_t configure_staged(tdi_setup *setup, td_dtype dtype, int64_t length) {
    int64_t together = tdi_max(mixed_capacity(dtype) / length, 1), stage = 0;
    for (int64_t span = 1, radix; span < length; span *= radix, stage++) {
        radix = length / span % 4 ? least_factor(length / span) : 4;
        define_number(setup, "stage", stage);
        define_number(setup, "span", span);
        define_number(setup, "radix", radix);
        define_number(setup, "isLast", span * radix == length);
        tdi_setup_include(setup, "kernels/fft/stage.wgsl");
    }
    tdi_setup_constant(setup, "LENGTH", length);
    tdi_setup_constant(setup, "TOGETHER", together);
    tdi_setup_constant(setup, "STAGES", stage);
    tdi_setup_constant(setup, "LANES", STAGED_LANES);
    tdi_setup_include(setup, "kernels/fft/staged.wgsl");
    return together;
}

static int64_t configure_mixed(tdi_setup *setup, td_dtype dtype, int64_t length) {
    tdi_setup_constant(setup, "CAPACITY", mixed_capacity(dtype));
    tdi_setup_constant(setup, "LANES", MIXED_LANES);
    tdi_setup_uniform(setup, "size", length);
    tdi_setup_include(setup, "kernels/fft/mixed.wgsl");
    return mixed_capacity(dtype) / length;
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    td_dtype dtype = tdi_port_dtype(setup, PORT_SIGNAL);
    int64_t length = setup->extents[ELEMENT], count = setup->extents[OUTER] * setup->extents[INNER];
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "R", tdi_real_dtype(dtype));
    tdi_setup_uniform(setup, "count", count);
    tdi_setup_uniform(setup, "inner", setup->extents[INNER]);
    tdi_setup_uniform(setup, "inverse", *(const bool *)setup->settings);
    tdi_setup_include(setup, "kernels/fft/ports.wgsl");
    // A small job is not worth a kernel for its own length.
    bool is_small = count * length <= setup->tuning->small_elements && length <= mixed_capacity(dtype);
    kernel_kind kind = is_small ? MIXED : fastest_kernel(setup->target, dtype, length);
    if (kind != MIXED) tdi_setup_constant(setup, "INTERLEAVED", setup->extents[INNER] > 1);
    int64_t together = (kind == POWER    ? configure_power
                        : kind == STAGED ? configure_staged
                                         : configure_mixed)(setup, dtype, length);
    tdi_setup_workgroups(setup, tdi_ceil_divide(count, together));
    return TD_OK;
}

static inline tdi_c128 multiply_add(tdi_c128 a, tdi_c128 b, tdi_c128 sum) {
    return (tdi_c128){sum.real + (a.real * b.real - a.imag * b.imag),
                      sum.imag + (a.real * b.imag + a.imag * b.real)};
}

// One of Stockham's stages, as kernels/fft/mixed.wgsl describes them.
static void host_stage(const tdi_c128 *from, tdi_c128 *to, const tdi_c128 *roots, int length, int span,
                       int radix) {
    int apart = length / radix, step = apart / span;
    for (int first = 0; first < apart; first += span, from += span, to += span * radix) {
        for (int k = 0; radix == 2 && k < span; k++) {
            tdi_c128 a = from[k],
                     b = k ? multiply_add(from[k + apart], roots[k * step], (tdi_c128){0}) : from[apart];
            to[k] = (tdi_c128){a.real + b.real, a.imag + b.imag};
            to[k + span] = (tdi_c128){a.real - b.real, a.imag - b.imag};
        }
        for (int k = 0; radix > 2 && k < span * radix; k++) {
            const tdi_c128 *terms = from + k % span;
            tdi_c128 sum = *terms;
            for (int term = 1, root = 0; term < radix; term++) {
                root += k * step - (root + k * step >= length ? length : 0);
                sum = multiply_add(terms[term * apart], roots[root], sum);
            }
            to[k] = sum;
        }
    }
}

static td_status run(tdi_cpu_call *call, td_error *error) {
    const int64_t *extents = call->kernel->extents;
    int length = (int)extents[ELEMENT];
    td_dtype dtype = tdi_cpu_port_dtype(call, PORT_SIGNAL);
    void *raw = tdi_cpu_buffer(call->arena, dtype, length);
    tdi_c128 *roots = tdi_cpu_buffer(call->arena, TD_C128, length);
    tdi_c128 *turns[] = {tdi_cpu_buffer(call->arena, TD_C128, length),
                         tdi_cpu_buffer(call->arena, TD_C128, length)};
    if (call->arena->failed) return tdi_fail_memory(error, "fft");
    tdi_cpu_load(call, PORT_ROOT, (int64_t[]){0}, 0, length, raw);
    tdi_cpu_convert(dtype, TD_C128, roots, raw, length);
    for (int i = 0; *(const bool *)call->kernel->settings && i < length; i++) roots[i].imag = -roots[i].imag;

    for (int64_t number = 0; number < extents[OUTER] * extents[INNER]; number++) {
        const int64_t at[] = {number / extents[INNER], 0, number % extents[INNER]};
        tdi_cpu_load(call, PORT_SIGNAL, at, ELEMENT, length, raw);
        tdi_cpu_convert(dtype, TD_C128, turns[0], raw, length);
        int turn = 0;
        for (int span = 1, radix; span < length; span *= radix, turn ^= 1) {
            radix = (int)least_factor(length / span);
            host_stage(turns[turn], turns[turn ^ 1], roots, length, span, radix);
        }
        tdi_cpu_convert(TD_C128, dtype, raw, turns[turn], length);
        tdi_cpu_store(call, PORT_SPECTRUM, at, ELEMENT, length, raw);
    }
    return TD_OK;
}

static const tdi_template fft_template = {
    .name = "fft",
    .port_names = (const char *const[]){"signal", "root", "spectrum"},
    .separable = 1 << OUTER | 1 << INNER,
    .configure = configure,
    .run = run,
};

// exp(-2 pi i `numerators` / `period`), or its conjugate, for integers from 0 up to the period.
static td_tensor *roots_of_unity(td_tensor *numerators, int64_t period, td_dtype dtype, bool conjugate) {
    td_dtype real = tdi_real_dtype(dtype);
    // The nearer to zero an angle is, the less its rounding matters.
    td_tensor *centred =
        td_where(tdi_is_below(numerators, period / 2 + 1), numerators, tdi_plus(numerators, -period));
    td_tensor *half_turns =
        td_divide(td_astype(centred, real), tdi_number(centred, (double)period / (conjugate ? 2 : -2)));
    return tdi_stored(td_complex(tdi_elementwise(TDI_OP_COSPI, real, TDI_TENSORS(half_turns)),
                                 tdi_elementwise(TDI_OP_SINPI, real, TDI_TENSORS(half_turns))));
}

static td_tensor *in_one_kernel(td_tensor *x, int axis, bool inverse) {
    td_dtype dtype = td_dtype_of(x);
    int64_t length = td_dim(x, axis);
    tdi_port port = {
        3, {OUTER, ELEMENT, INNER}, {(uint8_t)axis, 1, (uint8_t)(td_rank(x) - axis - 1)}, false, 0};
    td_tensor *roots = roots_of_unity(td_iota(x->context, TD_I32, TD_DIMS(length)), length, dtype, false);
    const tdi_input inputs[] = {{x, port}, {roots, {1, {ELEMENT}, {1}, false, 0}}};
    return tdi_apply(x->context,
                     &(tdi_template_call){.template = &fft_template,
                                          .inputs = inputs,
                                          .input_count = 2,
                                          .outputs = &(tdi_output){dtype, td_shape(x), port},
                                          .output_count = 1,
                                          .settings = &inverse,
                                          .settings_size = sizeof inverse},
                     NULL);
}

static bool fits_one_kernel(const td_tensor *x, int64_t length) {
    if (tdi_on_host(x->context)) return length <= LONGEST_ON_HOST;
    return fastest_kernel(x->context->target, td_dtype_of(x), length) != NO_KERNEL;
}

static td_tensor *transform(td_tensor *x, int axis, bool inverse);

// The next two take `x` as (outer, length, inner). Each level leaves a shorter length or a simpler one.
// NOLINTBEGIN(misc-no-recursion)

// With n = n1 second + n2 and k = k2 first + k1, transforms over n1, turns by n2 k1, and transforms over n2.
static td_tensor *by_factors(td_tensor *x, bool inverse) {
    int64_t length = td_dim(x, 1), first = 1;
    for (int64_t factor = 2; factor * factor <= length; factor++)
        if (length % factor == 0 && fits_one_kernel(x, factor)) first = factor;
    int64_t second = length / first;
    td_tensor *partial =
        transform(td_reshape(x, TD_DIMS(td_dim(x, 0), first, second, td_dim(x, 2))), 1, inverse);
    td_tensor *products = td_multiply(td_iota(x->context, TD_I32, TD_DIMS(first, 1, 1)),
                                      td_iota(x->context, TD_I32, TD_DIMS(second, 1)));
    td_tensor *turned = td_multiply(partial, roots_of_unity(products, length, td_dtype_of(x), inverse));
    return transform(td_swapaxes(turned, 1, 2), 1, inverse);
}

static td_tensor *padded_to(td_tensor *x, int64_t length) {
    return td_pad(x, TD_DIMS(0), TD_DIMS(0, length - td_dim(x, 1), 0), TD_PAD_CONSTANT, NULL);
}

// Since 2 n k = n^2 + k^2 - (k - n)^2, the sum over n is a convolution with a chirp.
static td_tensor *by_convolution(td_tensor *x, bool inverse) {
    int64_t length = td_dim(x, 1), period = tdi_power_above(2 * length - 1);
    td_tensor *places = td_iota(x->context, TD_I64, TD_DIMS(1, length, 1));
    td_tensor *squares =
        td_astype(td_remainder(td_multiply(places, places), tdi_int_like(places, 2 * length)), TD_I32);
    td_tensor *chirp = roots_of_unity(squares, 2 * length, td_dtype_of(x), inverse);
    td_tensor *backwards = td_slice(chirp, 1, length - 1, 0, -1);
    td_tensor *filter = td_conj(td_concat(TDI_TENSORS(padded_to(chirp, period - length + 1), backwards), 1));
    td_tensor *response =
        transform(tdi_stored(tdi_scaled(filter, tdi_number(x, 1 / (double)period))), 1, false);
    td_tensor *spectrum = transform(tdi_stored(padded_to(td_multiply(x, chirp), period)), 1, false);
    td_tensor *convolved = transform(td_multiply(spectrum, response), 1, true);
    return td_multiply(td_slice(convolved, 1, 0, length, 1), chirp);
}

static td_tensor *transform(td_tensor *x, int axis, bool inverse) {
    TDI_ACCEPT("fft", x);
    int64_t length = td_dim(x, axis), outer = 1;
    if (length == 1) return x;
    bool is_smooth = has_factors_up_to(LARGEST_RADIX, length);
    if (is_smooth && fits_one_kernel(x, length)) return in_one_kernel(x, axis, inverse);
    for (int i = 0; i < axis; i++) outer *= td_dim(x, i);
    td_tensor *lines = td_reshape(x, TD_DIMS(outer, length, -1));
    TDI_ACCEPT("fft", lines);
    return td_reshape(is_smooth ? by_factors(lines, inverse) : by_convolution(lines, inverse), td_shape(x));
}
// NOLINTEND(misc-no-recursion)

td_tensor *tdi_lower_fft(const tdi_call *call) {
    const tdi_fft_settings *settings = call->settings;
    int axis = settings->axis;
    td_tensor *x = td_astype(call->inputs[0], td_promote_types(td_dtype_of(call->inputs[0]), TD_C64));
    if (settings->symmetry == TDI_FFT_TO_REAL) {
        // A term and its conjugate add up to twice its real part.
        x = td_where(tdi_has_conjugate(x, axis, settings->length), td_add(x, x), td_real(x));
        return td_real(transform(tdi_resized(x, axis, settings->length), axis, settings->inverse));
    }
    return tdi_resized(transform(x, axis, settings->inverse), axis,
                       tdi_shape_of_fft(call, 0).shape.values[axis]);
}
