#include "transform/gradient.h"

static int64_t node_length(const tdi_edge *edge) {
    return tdi_node_bytes(edge->node) / tdi_dtypes[edge->dtype].size;
}

td_tensor *tdi_positions_in_node(td_context *context, const tdi_edge *edge) {
    td_tensor *all = tdi_positions(context, TD_DIMS(node_length(edge)));
    return tdi_view_of(all, td_dtype_of(all), &edge->view);
}

// Sums over the axes along which the view repeats an element, and puts the others in the order of the
// storage.
// `*view` then has no axis of length 1 and no negative stride.
static td_tensor *in_storage_order(td_tensor *gradient, tdi_view *view) {
    int extra = td_rank(gradient) - view->rank;
    uint32_t repeated = (1u << extra) - 1;
    td_dims flipped = {0}, order = {0};
    tdi_view kept = {.offset = view->offset};
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t length = view->shape[axis], stride = view->strides[axis];
        if (length == 1 || stride == 0) {
            repeated |= 1u << (extra + axis);
            continue;
        }
        if (stride < 0) {
            flipped.values[flipped.count++] = kept.rank;
            kept.offset += stride * (length - 1);
        }
        int place = order.count++;
        for (; place > 0 && kept.strides[place - 1] < tdi_abs(stride); place--) {
            kept.shape[place] = kept.shape[place - 1];
            kept.strides[place] = kept.strides[place - 1];
            order.values[place] = order.values[place - 1];
        }
        kept.shape[place] = length;
        kept.strides[place] = tdi_abs(stride);
        order.values[place] = kept.rank++;
    }
    *view = kept;
    bool repeats = td_size(gradient) != tdi_view_size(view);
    gradient = repeats ? tdi_sum_in_dtype(gradient, repeated) : td_squeeze(gradient, TD_ALL_AXES);
    return td_permute(flipped.count ? td_flip(gradient, flipped) : gradient, order);
}

// The parts of complex numbers may be viewed as reals, and the reverse.
static td_tensor *as_dtype(td_tensor *x, td_dtype dtype) {
    return tdi_is_poison(x) || td_dtype_of(x) == dtype ? x : td_bitcast(td_reshape(x, TD_DIMS(-1)), dtype);
}

static td_status replace(td_tensor **kept, td_tensor *next, td_error *error) {
    tdi_replace(kept, next);
    return td_check(next, error);
}

static td_status add_whole(tdi_gradient *sum, td_tensor *gradient, td_error *error) {
    if (sum->whole) gradient = td_add(sum->whole, td_reshape(gradient, td_shape(sum->whole)));
    return replace(&sum->whole, gradient, error);
}

// In place, so that many small views cost their own sizes and not the node's.
static td_tensor *add_part(td_tensor *partial, const tdi_edge *edge, td_tensor *gradient) {
    td_context *context = gradient->context;
    if (partial)
        gradient = td_add(tdi_view_of(partial, edge->dtype, &edge->view), gradient);
    else
        partial = td_copy(td_zeros(context, edge->node->dtype, TD_DIMS(edge->node->size)));
    TDI_ACCEPT("grad", partial, gradient);
    tdi_edge region = {partial->edge.node, edge->dtype, edge->view};
    return tdi_tensor_of_node(context, tdi_write_node(context, &region, gradient, NULL, 0), 1,
                              &edge->node->size);
}

td_status tdi_gradient_add(tdi_gradient *sum, const tdi_edge *given, td_tensor *gradient, td_error *error) {
    TDI_TRY(td_check(gradient, error));
    td_context *context = gradient->context;
    td_dtype dtype = given->node->dtype;
    if (!td_size(gradient)) return TD_OK;
    if (tdi_is_quantized(given->dtype) || tdi_real_dtype(given->dtype) != tdi_real_dtype(dtype)) {
        bool is_kernel = given->node->kind == TDI_NODE_TEMPLATE;
        return td_check(tdi_no_derivative(context, is_kernel                        ? "a custom kernel"
                                                   : tdi_is_quantized(given->dtype) ? "quantize"
                                                                                    : "bitcast"),
                        error);
    }
    tdi_edge edge = *given;
    if (!tdi_is_kind(edge.dtype, TDI_KIND_COMPLEX)) gradient = tdi_real_part(gradient);
    gradient = td_astype(in_storage_order(gradient, &edge.view), edge.dtype);
    TDI_TRY(td_check(gradient, error));
    if (tdi_view_is_contiguous(&edge.view) && tdi_view_size(&edge.view) == node_length(&edge))
        return add_whole(sum, as_dtype(gradient, dtype), error);
    if (!tdi_view_may_overlap(&edge.view))
        return replace(&sum->partial, add_part(sum->partial, &edge, gradient), error);
    tdi_picks picks = {.shape = td_shape(gradient), .indices = {tdi_positions_in_node(context, &edge)}};
    td_tensor *zeros = td_zeros(context, edge.dtype, TD_DIMS(node_length(&edge)));
    return add_whole(sum, as_dtype(tdi_scatter("grad", zeros, &picks, gradient, TD_SCATTER_ADD), dtype),
                     error);
}

td_tensor *tdi_gradient_take(tdi_gradient *sum, td_dims shape) {
    td_tensor *total = sum->whole ? td_reshape(sum->whole, shape) : NULL;
    if (sum->partial) total = tdi_accumulate(total, td_reshape(sum->partial, shape));
    tdi_gradient_clear(sum);
    return total;
}

void tdi_gradient_clear(tdi_gradient *sum) {
    td_release(sum->whole);
    td_release(sum->partial);
    *sum = (tdi_gradient){0};
}
