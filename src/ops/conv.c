#include "ops/conv.h"

#include "ops/contract.h"

static td_status check_channels(const char *op, td_tensor *x, td_tensor *weight, td_tensor *bias, int rank,
                                int64_t groups, td_error *error) {
    int64_t channels = td_dim(x, -1 - rank), outputs = td_dim(weight, 0);
    if (groups < 1) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: groups is negative: %" PRId64, op, groups);
    if (channels % groups || outputs % groups || td_dim(weight, 1) != channels / groups)
        return tdi_fail(error, TD_ERROR_SHAPE,
                        "%s: a weight of shape %s does not fit shape %s in %" PRId64 " groups", op,
                        tdi_show(td_shape(weight)).text, tdi_show(td_shape(x)).text, groups);
    if (bias && (td_rank(bias) != 1 || td_dim(bias, 0) != outputs))
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: a bias of shape %s does not fit %" PRId64 " outputs", op,
                        tdi_show(td_shape(bias)).text, outputs);
    return TD_OK;
}

tdi_type tdi_shape_of_conv(const tdi_call *call, size_t result) {
    (void)result;
    const tdi_conv_settings *settings = call->settings;
    const td_tensor *x = call->inputs[0], *weight = call->inputs[1];
    return (tdi_type){tdi_compute_dtype(x),
                      TD_DIMS(td_dim(x, 0), td_dim(weight, 0), settings->down.count, settings->across.count)};
}

td_tensor *tdi_conv_patches(td_tensor *x, const tdi_conv_settings *settings) {
    const tdi_slide *down = &settings->down, *across = &settings->across;
    if (down->before || down->after || across->before || across->after)
        x = td_pad(x, TD_DIMS(0, 0, down->before, across->before), TD_DIMS(0, 0, down->after, across->after),
                   TD_PAD_CONSTANT, NULL);
    x = td_reshape(x, TD_DIMS(td_dim(x, 0), settings->groups, td_dim(x, 1) / settings->groups, td_dim(x, 2),
                              td_dim(x, 3)));
    return td_permute(tdi_window_view(x, &(tdi_windows){2, {*down, *across}}), TD_DIMS(1, 2, 5, 6, 0, 3, 4));
}

td_tensor *tdi_decompose_conv(const tdi_call *call) {
    const tdi_conv_settings *settings = call->settings;
    td_dtype compute = tdi_compute_dtype(call->inputs[0]);
    td_tensor *x = td_astype(call->inputs[0], compute), *weight = td_astype(call->inputs[1], compute);
    int64_t outputs = td_dim(weight, 0);
    weight = td_reshape(weight, TD_DIMS(settings->groups, outputs / settings->groups, td_dim(weight, 1),
                                        settings->down.kernel, settings->across.kernel));
    td_tensor *sums = tdi_contract(weight, tdi_conv_patches(x, settings),
                                   (tdi_contraction){.batch = 1, .row = 1, .depth = 3, .column = 3});
    return td_swapaxes(
        td_reshape(sums, TD_DIMS(outputs, td_dim(x, 0), settings->down.count, settings->across.count)), 0, 1);
}

td_tensor *tdi_conv(const char *op, td_tensor *x, td_tensor *weight, const tdi_conv_settings *settings) {
    return tdi_operate(TDI_OPERATION_CONV, op, TDI_TENSORS(x, weight), TDI_SETTINGS(*settings));
}

static td_tensor *convolve(const char *op, int rank, td_tensor *x, td_tensor *weight, td_tensor *bias,
                           const td_conv_desc *given) {
    TDI_ACCEPT(op, x, weight, bias ? bias : x);
    td_context *context = x->context;
    td_conv_desc desc = {0};
    if (given && !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_refuse(context, TD_ERROR_ARGUMENT, "%s: the descriptor's struct_size is wrong", op);
    if (td_rank(weight) != rank + 2)
        return tdi_refuse(context, TD_ERROR_SHAPE, "%s: the weight must have %d axes, but has shape %s", op,
                          rank + 2, tdi_show(td_shape(weight)).text);
    td_dims kernel = TD_DIMS(td_dim(weight, 2), td_dim(weight, 3));
    kernel.count = rank;
    tdi_window_lists lists = {kernel, desc.stride, desc.padding, desc.dilation, desc.same, false};
    tdi_windows windows;
    int64_t groups = desc.groups ? desc.groups : 1;
    TDI_CHECK(context, tdi_windows_of(op, x, rank, &lists, &windows, &error));
    TDI_CHECK(context, check_channels(op, x, weight, bias, rank, groups, &error));

    td_dims shape = td_shape(x);
    shape.values[shape.count - 1 - rank] = td_dim(weight, 0);
    for (int i = 0; i < rank; i++) shape.values[shape.count - rank + i] = windows.axes[i].count;
    TDI_CHECK(context, tdi_check_shape(op, shape, &error));
    td_dtype dtype = tdi_value_dtype(tdi_result_dtype(TDI_TENSORS(x, weight, bias ? bias : x)));
    // The bias is added before f16 and bf16 are rounded.
    td_dtype compute = tdi_dtypes[dtype].compute;

    td_scope scope = td_scope_begin(context);
    x = tdi_with_unit_axes(td_astype(x, dtype), rank + 2 - td_rank(x), 0);
    weight = td_astype(weight, dtype);
    if (rank == 1) {
        x = td_expand_dims(x, 2);
        weight = td_expand_dims(weight, 2);
        windows = (tdi_windows){
            2, {{.length = 1, .kernel = 1, .stride = 1, .dilation = 1, .count = 1}, windows.axes[0]}};
    }
    td_tensor *sums = tdi_conv(op, x, weight, &(tdi_conv_settings){windows.axes[0], windows.axes[1], groups});
    if (bias) sums = td_add(sums, tdi_with_unit_axes(td_astype(bias, compute), 0, 2));
    return td_scope_end(scope, td_reshape(td_astype(sums, dtype), shape));
}

td_tensor *td_conv1d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *desc) {
    return convolve("conv1d", 1, x, weight, bias, desc);
}

td_tensor *td_conv2d(td_tensor *x, td_tensor *weight, td_tensor *bias, const td_conv_desc *desc) {
    return convolve("conv2d", 2, x, weight, bias, desc);
}
