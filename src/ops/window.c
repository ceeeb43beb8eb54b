#include "ops/window.h"

// Sums and products of two such numbers cannot overflow.
#define MAX_SETTING ((int64_t)1 << 30)

static td_status setting(const char *op, const char *name, td_dims list, int rank, int axis, int64_t least,
                         int64_t *value, td_error *error) {
    TDI_TRY(tdi_check_list(op, name, list, least, error));
    if (list.count > 1 && list.count != rank)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: %s %s does not match %d spatial axes", op, name,
                        tdi_show(list).text, rank);
    *value = list.count == 0 ? least : list.values[list.count == 1 ? 0 : axis];
    if (*value > MAX_SETTING)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: %s %s exceeds the limit of 2^30", op, name,
                        tdi_show(list).text);
    return TD_OK;
}

td_status tdi_windows_of(const char *op, td_tensor *x, int rank, const tdi_window_lists *lists,
                         tdi_windows *windows, td_error *error) {
    if (td_rank(x) != rank + 1 && td_rank(x) != rank + 2)
        return tdi_fail(error, TD_ERROR_SHAPE, "%s: the input must have %d or %d axes, but has shape %s", op,
                        rank + 1, rank + 2, tdi_show(td_shape(x)).text);
    *windows = (tdi_windows){.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        tdi_slide *slide = &windows->axes[axis];
        slide->length = td_dim(x, axis - rank);
        TDI_TRY(setting(op, "the kernel", lists->kernel, rank, axis, 1, &slide->kernel, error));
        TDI_TRY(setting(op, "the stride", lists->stride, rank, axis, 1, &slide->stride, error));
        TDI_TRY(setting(op, "the padding", lists->padding, rank, axis, 0, &slide->before, error));
        TDI_TRY(setting(op, "the dilation", lists->dilation, rank, axis, 1, &slide->dilation, error));
        int64_t extent = (slide->kernel - 1) * slide->dilation + 1;
        slide->after = slide->before;
        if (lists->same) {
            if (slide->stride != 1 || slide->before != 0)
                return tdi_fail(error, TD_ERROR_ARGUMENT,
                                "%s: keeping the size needs stride 1 and no other padding", op);
            slide->before = (extent - 1) / 2;
            slide->after = extent - 1 - slide->before;
        }
        int64_t slack = slide->length + slide->before + slide->after - extent;
        if (lists->ceil_mode) slack += slide->stride - 1;
        if (slack < 0 || slide->length == 0)
            return tdi_fail(error, TD_ERROR_SHAPE,
                            "%s: a window of %" PRId64 " does not fit axis %d of shape %s with "
                            "padding %" PRId64,
                            op, extent, td_rank(x) - rank + axis, tdi_show(td_shape(x)).text, slide->before);
        slide->count = slack / slide->stride + 1;
        // As in PyTorch, rounding up adds no window that starts past the input.
        if (lists->ceil_mode && (slide->count - 1) * slide->stride >= slide->length + slide->before)
            slide->count--;
    }
    return TD_OK;
}

td_tensor *tdi_window_view(td_tensor *x, const tdi_windows *windows) {
    if (tdi_is_poison(x)) return x;
    tdi_view view = x->edge.view;
    for (int i = 0, axis = view.rank - (int)windows->rank; i < windows->rank; i++, axis++) {
        const tdi_slide *slide = &windows->axes[i];
        view.shape[view.rank] = slide->kernel;
        view.strides[view.rank++] = slide->kernel == 1 ? 0 : view.strides[axis] * slide->dilation;
        view.shape[axis] = slide->count;
        view.strides[axis] *= slide->count == 1 ? 0 : slide->stride;
    }
    return tdi_view_of(x, x->edge.dtype, &view);
}
