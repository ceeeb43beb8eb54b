#include "graph/view.h"

#include "base/arith.h"

void tdi_view_row_major(tdi_view *view, int rank, const int64_t *shape) {
    view->rank = rank;
    view->offset = 0;
    int64_t stride = 1;
    for (int axis = rank - 1; axis >= 0; axis--) {
        view->shape[axis] = shape[axis];
        view->strides[axis] = stride;
        stride *= tdi_max(shape[axis], 1);
    }
}

int64_t tdi_view_size(const tdi_view *view) {
    int64_t size = 1;
    for (int axis = 0; axis < view->rank; axis++) size *= view->shape[axis];
    return size;
}

td_dims tdi_view_shape(const tdi_view *view) {
    td_dims shape = {.count = view->rank};
    for (int axis = 0; axis < view->rank; axis++) shape.values[axis] = view->shape[axis];
    return shape;
}

bool tdi_view_is_contiguous(const tdi_view *view) {
    int64_t expected = 1;
    bool contiguous = true;
    for (int axis = view->rank - 1; axis >= 0; axis--) {
        if (view->shape[axis] != 1 && view->strides[axis] != expected) contiguous = false;
        expected *= view->shape[axis];
    }
    return contiguous || expected == 0;
}

bool tdi_view_reach(const tdi_view *view, int64_t *least, int64_t *greatest) {
    *least = *greatest = view->offset;
    for (int axis = 0; axis < view->rank; axis++) {
        int64_t distance, *end = view->strides[axis] < 0 ? least : greatest;
        if (!tdi_checked_multiply(view->shape[axis] - 1, view->strides[axis], &distance) ||
            !tdi_checked_add(*end, distance, end))
            return false;
    }
    return true;
}

bool tdi_view_may_overlap(const tdi_view *view) {
    if (tdi_view_size(view) == 0) return false;
    for (int axis = 0; axis < view->rank; axis++) {
        if (view->shape[axis] == 1) continue;
        int64_t stride = tdi_abs(view->strides[axis]), finer_reach = 0;
        for (int other = 0; other < view->rank; other++)
            if (other != axis && tdi_abs(view->strides[other]) <= stride)
                finer_reach += tdi_abs(view->strides[other]) * (view->shape[other] - 1);
        if (stride <= finer_reach) return true;
    }
    return false;
}

bool tdi_view_broadcast(tdi_view *view, int rank, const int64_t *shape) {
    int added = rank - view->rank;
    if (added < 0) return false;
    for (int axis = 0; axis < view->rank; axis++)
        if (view->shape[axis] != 1 && view->shape[axis] != shape[added + axis]) return false;
    for (int axis = rank - 1; axis >= 0; axis--) {
        bool kept = axis >= added && view->shape[axis - added] == shape[axis];
        view->strides[axis] = kept ? view->strides[axis - added] : 0;
        view->shape[axis] = shape[axis];
    }
    view->rank = rank;
    return true;
}

bool tdi_view_reshape(tdi_view *view, int rank, const int64_t *shape) {
    tdi_view result;
    tdi_view_row_major(&result, rank, shape);
    result.offset = view->offset;
    if (!tdi_view_is_contiguous(view)) {
        // From the last axis on, each new axis takes its length out of a run of evenly spaced elements.
        int old = view->rank;
        int64_t run = 1, stride = 1;
        for (int axis = rank - 1; axis >= 0; axis--) {
            while (run % shape[axis] != 0) {
                if (view->shape[--old] == 1) continue;
                if (run == 1) stride = view->strides[old];
                if (view->strides[old] != stride * run) return false;
                run *= view->shape[old];
            }
            result.strides[axis] = stride;
            stride *= shape[axis];
            run /= shape[axis];
        }
    }
    *view = result;
    return true;
}
