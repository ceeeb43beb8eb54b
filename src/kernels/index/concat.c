// Joining as one write for each part, into which the work that computes the part fuses.
#include "kernels/kernels.h"

td_tensor *tdi_lower_concat(const tdi_call *call) {
    int axis = *(const int *)call->settings;
    tdi_type type = tdi_shape_of_concat(call, 0);
    tdi_view region;
    tdi_view_row_major(&region, type.shape.count, type.shape.values);
    td_tensor *whole = tdi_empty(call->inputs[0]->context, type.dtype, type.shape);
    for (size_t i = 0; i < call->input_count; i++) {
        region.shape[axis] = td_dim(call->inputs[i], axis);
        whole = tdi_write(whole, &region, call->inputs[i], NULL, 0);
        region.offset += region.shape[axis] * region.strides[axis];
    }
    return whole;
}
