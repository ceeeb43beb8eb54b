#include "plan/index.h"

#include "base/arith.h"

void tdi_index_simplify(tdi_index *index) {
    tdi_axis *axes = index->axes;
    for (int i = 1; i < index->count; i++) {
        tdi_axis axis = axes[i];
        int at = i;
        for (; at > 0 && axes[at - 1].group > axis.group; at--) axes[at] = axes[at - 1];
        axes[at] = axis;
    }
    int count = 0;
    for (int i = 0; i < index->count; i++) {
        if (axes[i].size == 1) continue;
        tdi_axis *last = count ? &axes[count - 1] : NULL;
        if (last && last->group == axes[i].group && last->stride == axes[i].size * axes[i].stride)
            *last = (tdi_axis){last->size * axes[i].size, axes[i].stride, last->group};
        else
            axes[count++] = axes[i];
    }
    index->count = count;
    uint32_t effective = tdi_index_groups(index);
    index->count = 0;
    for (int i = 0; i < count; i++)
        if (effective >> axes[i].group & 1) axes[index->count++] = axes[i];
}

void tdi_index_of_view(tdi_index *index, const tdi_view *view) {
    index->offset = view->offset;
    index->count = view->rank;
    for (int axis = 0; axis < view->rank; axis++)
        index->axes[axis] = (tdi_axis){view->shape[axis], view->strides[axis], 0};
    tdi_index_simplify(index);
}

bool tdi_index_equal(const tdi_index *a, const tdi_index *b) {
    if (a->offset != b->offset || a->count != b->count) return false;
    for (int i = 0; i < a->count; i++)
        if (a->axes[i].size != b->axes[i].size || a->axes[i].stride != b->axes[i].stride ||
            a->axes[i].group != b->axes[i].group)
            return false;
    return true;
}

uint32_t tdi_index_groups(const tdi_index *index) {
    uint32_t groups = 0;
    for (int i = 0; i < index->count; i++)
        if (index->axes[i].stride) groups |= 1u << index->axes[i].group;
    return groups;
}

void tdi_index_reach(const tdi_index *index, int64_t *least, int64_t *greatest) {
    *least = *greatest = index->offset;
    for (int i = 0; i < index->count; i++)
        *(index->axes[i].stride < 0 ? least : greatest) += (index->axes[i].size - 1) * index->axes[i].stride;
}

// The mixed radix in which a group's coordinate is spelled, and the greatest value of each digit so far.
typedef struct {
    const tdi_axis *axes;
    int count;
    int64_t greatest[TDI_MAX_AXES];
} radix;

// Adds `times` the digits of `number` to the greatest ones, and returns the distance that they stand for.
static int64_t spell(radix *digits, int64_t number, int64_t times) {
    int64_t distance = 0;
    for (int i = digits->count - 1; i >= 0; i--) {
        int64_t digit = i ? number % digits->axes[i].size : number;
        number /= digits->axes[i].size;
        digits->greatest[i] += digit * times;
        distance += digit * digits->axes[i].stride;
    }
    return distance;
}

// How many of `size` steps of `stride` make one turn of the lowest digit that they move.
static int64_t steps_in_a_turn(const radix *digits, int64_t size, int64_t stride) {
    for (int i = digits->count - 1; i > 0 && stride; i--) {
        int64_t base = digits->axes[i].size;
        if (stride % base) return base % stride == 0 && size % (base / stride) == 0 ? base / stride : size;
        stride /= base;
    }
    return size;
}

bool tdi_index_substitute(const tdi_index *index, int group, const tdi_index *coordinate, tdi_index *result) {
    radix digits = {0};
    tdi_axis made[2 * TDI_MAX_AXES];
    int count = 0;
    result->offset = index->offset;
    result->count = 0;
    for (int i = 0; i < index->count; i++)
        if (index->axes[i].group != group)
            result->axes[result->count++] = index->axes[i];
        else if (digits.count++ == 0)
            digits.axes = &index->axes[i];
    if (!digits.count) return true;

    // The result is linear unless a digit carries into the next. Counting from the least coordinate makes
    // every step a step up, so the greatest digits tell.
    int64_t least, greatest;
    tdi_index_reach(coordinate, &least, &greatest);
    result->offset += spell(&digits, least, 1);
    for (int i = coordinate->count - 1; i >= 0; i--) {
        tdi_axis axis = coordinate->axes[i];
        for (int64_t stride = tdi_abs(axis.stride); axis.size > 1;) {
            int64_t size = steps_in_a_turn(&digits, axis.size, stride),
                    distance = spell(&digits, stride, size - 1);
            if (axis.stride < 0) result->offset += (size - 1) * distance;
            if (count == 2 * TDI_MAX_AXES) return false;
            made[count++] = (tdi_axis){size, axis.stride < 0 ? -distance : distance, axis.group};
            axis.size /= size;
            stride *= size;
        }
    }
    for (int i = 1; i < digits.count; i++)
        if (digits.greatest[i] >= digits.axes[i].size) return false;
    if (result->count + count > TDI_MAX_AXES) return false;
    while (count) result->axes[result->count++] = made[--count];
    tdi_index_simplify(result);
    return true;
}
