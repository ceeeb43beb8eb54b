// Fourier transforms, and their windows. ONNX keeps real and imaginary parts along a last axis.
#include "onnx/ops/ops.h"

#define TAU 6.28318530717958647692

static td_tensor *signal_of(tdo_call *call) {
    td_tensor *x = call->in[0];
    if (td_rank(x) < 2 || td_dim(x, -1) < 1 || td_dim(x, -1) > 2)
        return tdo_fail_shapes(call, "a last axis of 1 or 2");
    return td_dim(x, -1) == 1 ? td_select(x, -1, 0) : td_complex(td_select(x, -1, 0), td_select(x, -1, 1));
}

static td_tensor *parts_of(td_tensor *z) { return td_stack((td_tensor *[]){td_real(z), td_imag(z)}, 2, -1); }

static td_tensor *forward(td_tensor *x, int64_t length, int axis, bool is_one_sided) {
    if (is_one_sided && tdo_is_float(td_dtype_of(x)))
        return parts_of(td_rfft(x, length, axis, TD_FFT_BACKWARD));
    td_tensor *terms = td_fft(x, length, axis, TD_FFT_BACKWARD);
    return parts_of(is_one_sided ? td_slice(terms, axis, 0, td_dim(terms, axis) / 2 + 1, 1) : terms);
}

td_tensor *tdo_op_DFT(tdo_call *call) {
    td_tensor *x = signal_of(call);
    int axis = tdo_axis(call, call->opset < 20 ? tdo_int(call, "axis", 1) : tdo_int_input(call, 2, -2),
                        td_rank(call->in[0]));
    int64_t length = tdo_int_input(call, 1, -1);
    bool is_one_sided = tdo_int(call, "onesided", 0);
    if (!tdo_int(call, "inverse", 0)) return forward(x, length, axis, is_one_sided);
    return is_one_sided ? td_expand_dims(td_irfft(x, length, axis, TD_FFT_BACKWARD), -1)
                        : parts_of(td_ifft(x, length, axis, TD_FFT_BACKWARD));
}

td_tensor *tdo_op_STFT(tdo_call *call) {
    // PyTorch's exporter leaves out the last axis of a real signal.
    td_tensor *x = td_rank(call->in[0]) == 2 ? call->in[0] : signal_of(call), *window = call->in[2];
    int64_t step = tdo_int_input(call, 1, 1),
            length = tdo_int_input(call, 3, window ? td_dim(window, 0) : td_dim(x, 1));
    if (td_rank(x) != 2 || step < 1 || length < 1 || length > td_dim(x, 1))
        return tdo_fail_shapes(call, "a signal with room for a frame");
    td_tensor *starts = tdo_steps(call, (td_dim(x, 1) - length) / step + 1, 0, step, 1);
    td_tensor *frames = td_take(x, td_add(starts, tdo_steps(call, length, 0, 1, 0)), 1);
    // Vocoders take a bin's phase as atan(imaginary / real). In f32, a faint bin can round to 0 / 0.
    frames = td_astype(frames, td_promote_types(td_dtype_of(frames), TD_F64));
    return forward(window ? td_multiply(frames, window) : frames, length, 2, tdo_int(call, "onesided", 1));
}

static td_tensor *cosine_window(tdo_call *call, double constant, double first, double second) {
    td_dtype dtype = tdo_dtype(call, "output_datatype", TD_F32);
    int64_t length = tdo_int_input(call, 0, 0);
    td_tensor *steps = td_iota(call->context, dtype == TD_F64 ? dtype : TD_F32, TD_DIMS(length));
    td_tensor *angles = times(steps, TAU / ((double)length - !tdo_int(call, "periodic", 1)));
    td_tensor *window = plus(times(td_cos(angles), -first), constant);
    return td_astype(second != 0 ? td_add(window, times(td_cos(times(angles, 2)), second)) : window, dtype);
}

td_tensor *tdo_op_HannWindow(tdo_call *call) { return cosine_window(call, 0.5, 0.5, 0); }
td_tensor *tdo_op_BlackmanWindow(tdo_call *call) { return cosine_window(call, 0.42, 0.5, 0.08); }

td_tensor *tdo_op_HammingWindow(tdo_call *call) {
    if (call->opset < 29) return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(call, tdo_float(call, "alpha", 0.54), tdo_float(call, "beta", 0.46), 0);
}

td_tensor *tdo_op_MelWeightMatrix(tdo_call *call) {
    const double corner_hertz = 700;
    int64_t bands = tdo_int_input(call, 0, 0), length = tdo_int_input(call, 1, 0);
    if (bands < 0 || bands > TDO_MOST_SETTING)
        return tdo_fail(call, TD_ERROR_ARGUMENT, "there are %" PRId64 " bands", bands);
    double low = log1p(tdo_float_input(call, 3, 0) / corner_hertz),
           high = log1p(tdo_float_input(call, 4, 0) / corner_hertz);
    float *bins = tdo_scratch(call, bands + 2, sizeof *bins);
    if (!bins) return NULL;
    for (int64_t i = 0; i < bands + 2; i++) {
        double hertz = corner_hertz * expm1(low + (high - low) * (double)i / (double)(bands + 2));
        bins[i] = (float)floor(((double)length + 1) * hertz / tdo_float_input(call, 2, 1));
    }
    td_tensor *edges =
        td_from_host(call->context, TD_F32, TD_DIMS(bands + 2), bins, (size_t)(bands + 2) * sizeof *bins);
    td_tensor *peak = td_slice(edges, 0, 1, bands + 1, 1),
              *bin = td_iota(call->context, TD_F32, TD_DIMS(length / 2 + 1, 1));
    td_tensor *foot =
        td_where(td_less(bin, peak), td_slice(edges, 0, 0, bands, 1), td_slice(edges, 0, 2, bands + 2, 1));
    td_tensor *slope = td_divide(td_subtract(bin, peak), td_subtract(foot, peak));
    td_tensor *weights =
        td_where(td_equal(bin, peak), number(call, 1), td_relu(td_subtract(number(call, 1), td_abs(slope))));
    return td_astype(weights, tdo_dtype(call, "output_datatype", TD_F32));
}
