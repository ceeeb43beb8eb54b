// One kernel for every length of small factors, and its twin on the host.
#include "cpu/cpu.h"
#include "kernels/fft/fft.h"

enum { OUTER, ELEMENT, INNER };
enum { PORT_SIGNAL, PORT_ROOT, PORT_SPECTRUM };

// The kernel's two buffers fill the 16 KiB that every device has.
enum { BUFFER_BYTES = 8192, LANES = 128, LONGEST_ON_HOST = 1 << 14 };

static int64_t capacity_of(td_dtype dtype) {
    return BUFFER_BYTES / tdi_dtypes[td_promote_types(dtype, TD_C64)].size;
}

int64_t tdi_fft_general_capacity(const td_tensor *x) {
    return tdi_on_host(x->context) ? LONGEST_ON_HOST : capacity_of(td_dtype_of(x));
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    td_dtype dtype = tdi_port_dtype(setup, PORT_SIGNAL);
    int64_t length = setup->extents[ELEMENT], count = setup->extents[OUTER] * setup->extents[INNER];
    tdi_setup_dtype(setup, "T", dtype);
    tdi_setup_dtype(setup, "R", tdi_real_dtype(dtype));
    tdi_setup_constant(setup, "CAPACITY", capacity_of(dtype));
    tdi_setup_constant(setup, "LANES", LANES);
    tdi_setup_uniform(setup, "count", count);
    tdi_setup_uniform(setup, "inner", setup->extents[INNER]);
    tdi_setup_uniform(setup, "inverse", *(const bool *)setup->settings);
    tdi_setup_uniform(setup, "size", length);
    tdi_setup_include(setup, "kernels/fft/general.wgsl");
    tdi_setup_workgroups(setup, tdi_ceil_divide(count, capacity_of(dtype) / length));
    return TD_OK;
}

static inline tdi_c128 multiply_add(tdi_c128 a, tdi_c128 b, tdi_c128 sum) {
    return (tdi_c128){sum.real + (a.real * b.real - a.imag * b.imag),
                      sum.imag + (a.real * b.imag + a.imag * b.real)};
}

// One of Stockham's stages, as kernels/fft/general.wgsl describes them.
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
    tdi_c128 *buffers[] = {tdi_cpu_buffer(call->arena, TD_C128, length),
                           tdi_cpu_buffer(call->arena, TD_C128, length)};
    if (call->arena->failed) return tdi_fail_memory(error, "fft");
    tdi_cpu_load(call, PORT_ROOT, (int64_t[]){0}, 0, length, raw);
    tdi_cpu_convert(dtype, TD_C128, roots, raw, length);
    for (int i = 0; *(const bool *)call->kernel->settings && i < length; i++) roots[i].imag = -roots[i].imag;

    for (int64_t number = 0; number < extents[OUTER] * extents[INNER]; number++) {
        const int64_t at[] = {number / extents[INNER], 0, number % extents[INNER]};
        tdi_cpu_load(call, PORT_SIGNAL, at, ELEMENT, length, raw);
        tdi_cpu_convert(dtype, TD_C128, buffers[0], raw, length);
        int current = 0;
        for (int span = 1, radix; span < length; span *= radix, current ^= 1) {
            radix = (int)tdi_least_factor(length / span);
            host_stage(buffers[current], buffers[current ^ 1], roots, length, span, radix);
        }
        tdi_cpu_convert(TD_C128, dtype, raw, buffers[current], length);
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

td_tensor *tdi_fft_general(td_tensor *x, td_tensor *roots, int axis, bool inverse) {
    tdi_port port = {
        3, {OUTER, ELEMENT, INNER}, {(uint8_t)axis, 1, (uint8_t)(td_rank(x) - axis - 1)}, false, 0};
    const tdi_input inputs[] = {{x, port}, {roots, {1, {ELEMENT}, {1}, false, 0}}};
    return tdi_apply(x->context,
                     &(tdi_template_call){.template = &fft_template,
                                          .inputs = inputs,
                                          .input_count = 2,
                                          .outputs = &(tdi_output){td_dtype_of(x), td_shape(x), port},
                                          .output_count = 1,
                                          .settings = &inverse,
                                          .settings_size = sizeof inverse},
                     NULL);
}
