// Sequences and optionals, which exist only inside a model.
#include "onnx/ops/ops.h"

tdo_value **tdo_new_sequence(tdo_call *call, size_t output, int64_t count) {
    enum { MOST_ITEMS = 1 << 20 };
    if (count > MOST_ITEMS)
        tdo_fail(call, TD_ERROR_LIMIT, "a sequence of %" PRId64 " is past the limit of 2^20", count);
    if (has_failed(call)) return NULL;
    call->results[output] = tdo_value_of_items(&call->run->model->allocator, count);
    if (!call->results[output]) tdo_fail(call, TD_ERROR_MEMORY, "out of memory");
    return call->results[output] ? call->results[output]->items : NULL;
}

static td_tensor *give(tdo_call *call, tdo_value *value) {
    return call->results[0] = tdo_retain(value), NULL;
}

td_tensor *tdo_op_Identity(tdo_call *call) { return give(call, call->values[0]); }
td_tensor *tdo_op_Optional(tdo_call *call) { return give(call, call->values[0]); }
td_tensor *tdo_op_OptionalGetElement(tdo_call *call) { return give(call, call->values[0]); }

td_tensor *tdo_op_OptionalHasElement(tdo_call *call) {
    return tdo_give_bytes(call, TD_BOOL, TD_NO_DIMS, &(bool){call->values[0] != NULL});
}

static const tdo_value *sequence_of(tdo_call *call) {
    if (!call->values[0]->is_sequence) tdo_fail(call, TD_ERROR_DTYPE, "input 0 is a tensor, not a sequence");
    return has_failed(call) ? NULL : call->values[0];
}

// One of `places`, or -1 after a failure. Negative positions count from the sequence's end.
static int64_t position_of(tdo_call *call, int input, int64_t extra_places) {
    const tdo_value *sequence = sequence_of(call);
    if (!sequence) return -1;
    int64_t places = sequence->count + extra_places, position = tdo_int_input(call, input, places - 1);
    if (position >= -sequence->count && position < places)
        return position < 0 ? position + sequence->count : position;
    tdo_fail(call, TD_ERROR_INDEX, "position %" PRId64 " is out of range for %" PRId64 " items", position,
             sequence->count);
    return -1;
}

td_tensor *tdo_op_SequenceEmpty(tdo_call *call) { return tdo_new_sequence(call, 0, 0), NULL; }

td_tensor *tdo_op_SequenceConstruct(tdo_call *call) {
    tdo_value **items = tdo_new_sequence(call, 0, (int64_t)call->count);
    for (size_t i = 0; items && i < call->count; i++) items[i] = tdo_retain(call->values[i]);
    return NULL;
}

td_tensor *tdo_op_SequenceLength(tdo_call *call) { return sequence_of(call) ? tdo_op_Size(call) : NULL; }

td_tensor *tdo_op_SequenceAt(tdo_call *call) {
    int64_t position = position_of(call, 1, 0);
    return position < 0 ? NULL : give(call, call->values[0]->items[position]);
}

td_tensor *tdo_op_SequenceInsert(tdo_call *call) {
    const tdo_value *old = call->values[0];
    int64_t position = position_of(call, 2, 1);
    tdo_value **items = tdo_new_sequence(call, 0, old->count + 1);
    for (int64_t i = 0; items && i <= old->count; i++)
        items[i] = tdo_retain(i == position ? call->values[1] : old->items[i - (i > position)]);
    return NULL;
}

td_tensor *tdo_op_SequenceErase(tdo_call *call) {
    const tdo_value *old = call->values[0];
    int64_t position = position_of(call, 1, 0);
    tdo_value **items = tdo_new_sequence(call, 0, old->count - 1);
    for (int64_t i = 0; items && i < old->count - 1; i++)
        items[i] = tdo_retain(old->items[i + (i >= position)]);
    return NULL;
}

td_tensor *tdo_op_ConcatFromSequence(tdo_call *call) {
    const tdo_value *sequence = sequence_of(call);
    return sequence ? tdo_join(call, sequence->items, sequence->count, tdo_int(call, "axis", 0),
                               tdo_int(call, "new_axis", 0))
                    : NULL;
}

td_tensor *tdo_op_SplitToSequence(tdo_call *call) {
    td_tensor *x = call->in[0];
    const tdo_value *split = call->values[1];
    int axis = tdo_first_axis(call, 0);
    bool is_listed = split && split->shape.count;
    int64_t total = td_dim(x, axis), even = is_listed ? 1 : tdo_int_input(call, 1, 1), start = 0;
    if (even < 1) return tdo_fail(call, TD_ERROR_ARGUMENT, "the parts have length %" PRId64, even);
    int64_t count = is_listed ? split->count : total / even + (total % even != 0);
    tdo_value **items = tdo_new_sequence(call, 0, count);
    for (int64_t i = 0; i < count && !has_failed(call); i++) {
        int64_t left = total - start, length = is_listed ? tdo_int_at(split, i) : even < left ? even : left;
        if (length < 0 || length > left || (i == count - 1 && length != left))
            return tdo_fail(call, TD_ERROR_SHAPE, "the parts do not add up to a length of %" PRId64, total);
        items[i] =
            tdo_wrap(call, split || tdo_int(call, "keepdims", 1) ? td_slice(x, axis, start, start + length, 1)
                                                                 : td_select(x, axis, i));
        start += length;
    }
    return NULL;
}
