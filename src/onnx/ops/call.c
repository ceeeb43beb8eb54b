// An op's attributes and inputs, and the small rearrangements that many ops share.
#include <stdio.h>

#include "onnx/ops/ops.h"

td_tensor *tdo_fail(tdo_call *call, td_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (!has_failed(call)) tdi_vfail(&call->run->error, status, format, arguments);
    va_end(arguments);
    return NULL;
}

td_tensor *tdo_fail_shapes(tdo_call *call, const char *wanted) {
    char shapes[256] = "";
    for (size_t i = 0, used = 0; i < call->count && used < sizeof shapes; i++)
        used += (size_t)snprintf(shapes + used, sizeof shapes - used, "%s%s", i ? ", " : "",
                                 call->values[i] ? tdi_show(call->values[i]->shape).text : "none");
    return tdo_fail(call, TD_ERROR_SHAPE, "it wants %s; its inputs have shapes %s", wanted, shapes);
}

void *tdo_scratch(tdo_call *call, int64_t count, size_t size) {
    enum { MOST_ITEMS = 1 << 24 };
    if (count < 0 || count > MOST_ITEMS)
        return tdo_fail(call, TD_ERROR_LIMIT, "it needs a list of %" PRId64 " items; the limit is 2^24",
                        count);
    void *memory = has_failed(call) ? NULL : tdi_arena_alloc(&call->scratch, ((size_t)count + 1) * size);
    return memory ? memory : tdo_fail(call, TD_ERROR_MEMORY, "out of memory");
}

const tdo_attribute *tdo_attribute_of(tdo_call *call, const char *name, tdo_attribute_kind kind) {
    const tdo_attribute *attribute = tdo_find_attribute(&call->step->attributes, name);
    if (!attribute || attribute->kind == kind) return attribute;
    tdo_fail(call, TD_ERROR_FORMAT, "the attribute \"%s\" is of the wrong type", name);
    return NULL;
}

const tdo_attribute *tdo_required(tdo_call *call, const char *name, tdo_attribute_kind kind) {
    const tdo_attribute *attribute = tdo_attribute_of(call, name, kind);
    if (!attribute) tdo_fail(call, TD_ERROR_FORMAT, "the attribute \"%s\" is missing", name);
    return attribute;
}

int64_t tdo_int(tdo_call *call, const char *name, int64_t otherwise) {
    const tdo_attribute *attribute = tdo_attribute_of(call, name, TDO_ATTRIBUTE_INT);
    return attribute ? attribute->integer : otherwise;
}

double tdo_float(tdo_call *call, const char *name, double otherwise) {
    const tdo_attribute *attribute = tdo_attribute_of(call, name, TDO_ATTRIBUTE_FLOAT);
    return attribute ? attribute->number : otherwise;
}

int64_t tdo_positive(tdo_call *call, const char *name, int64_t otherwise) {
    if (!otherwise) tdo_required(call, name, TDO_ATTRIBUTE_INT);
    int64_t value = tdo_int(call, name, otherwise);
    if (value >= 1 && value <= TDO_MOST_SETTING) return value;
    tdo_fail(call, TD_ERROR_FORMAT, "%s is %" PRId64 ", not from 1 to 2^30", name, value);
    return 1;
}

int tdo_choice(tdo_call *call, const char *name, const char *words) {
    const tdo_attribute *attribute = tdo_attribute_of(call, name, TDO_ATTRIBUTE_STRING);
    int place = attribute ? tdo_find_word(words, attribute->string) : 0;
    if (place >= 0) return place;
    tdo_fail(call, TD_ERROR_UNSUPPORTED, "%s is \"%.40s\", not one of: %s", name, attribute->string, words);
    return 0;
}

const tdo_type *tdo_named_type(tdo_call *call, const char *name) {
    int64_t code = tdo_int(call, name, 0);
    return code ? tdo_type_of(code) : NULL;
}

td_dtype tdo_dtype(tdo_call *call, const char *name, td_dtype otherwise) {
    const tdo_type *type = tdo_named_type(call, name);
    if (type && type->dtype && !type->narrow_bits) return type->dtype;
    if (type) tdo_fail(call, TD_ERROR_UNSUPPORTED, "%s is %s", name, tdo_type_name(type));
    return otherwise;
}

tdo_ints tdo_list(tdo_call *call, const char *name, int input) {
    const tdo_value *value = input == TDO_NO_SLOT ? NULL : call->values[input];
    const tdo_attribute *attribute = name ? tdo_attribute_of(call, name, TDO_ATTRIBUTE_INTS) : NULL;
    if (attribute) return (tdo_ints){attribute->integers.items, (int64_t)attribute->integers.count, true};
    int64_t *items = value ? tdo_scratch(call, value->count, sizeof *items) : NULL;
    if (!items) return (tdo_ints){0};
    for (int64_t i = 0; i < value->count; i++) items[i] = tdo_int_at(value, i);
    return (tdo_ints){items, value->count, true};
}

td_dims tdo_dims(tdo_call *call, const char *name, int input) {
    tdo_ints list = tdo_list(call, name, input);
    td_dims dims = {0};
    if (list.count > TD_MAX_RANK)
        tdo_fail(call, TD_ERROR_LIMIT, "%" PRId64 " axes are more than the limit of %d", list.count,
                 TD_MAX_RANK);
    for (; dims.count < list.count && dims.count < TD_MAX_RANK; dims.count++)
        dims.values[dims.count] = list.items[dims.count];
    return dims;
}

td_dims tdo_settings(tdo_call *call, const char *name, int count, int64_t least) {
    td_dims list = tdo_dims(call, name, TDO_NO_SLOT);
    bool is_sound = list.count == count;
    for (int i = 0; i < list.count; i++)
        is_sound &= list.values[i] >= least && list.values[i] <= TDO_MOST_SETTING;
    if (is_sound) return list;
    if (list.count || count < 0 || count > TD_MAX_RANK)
        tdo_fail(call, TD_ERROR_FORMAT, "%s is %s, not %d numbers from %" PRId64 " to 2^30", name,
                 tdi_show(list).text, count, least);
    for (int i = 0; i < TD_MAX_RANK; i++) list.values[i] = least;
    list.count = count < 0 || count > TD_MAX_RANK ? 0 : count;
    return list;
}

static const tdo_value *single(tdo_call *call, int input) {
    const tdo_value *value = call->values[input];
    if (!value || value->count == 1) return value;
    tdo_fail(call, TD_ERROR_SHAPE, "input %d has shape %s, not one element", input,
             tdi_show(value->shape).text);
    return NULL;
}

int64_t tdo_int_input(tdo_call *call, int input, int64_t otherwise) {
    const tdo_value *value = single(call, input);
    return value ? tdo_int_at(value, 0) : otherwise;
}

double tdo_float_input(tdo_call *call, int input, double otherwise) {
    const tdo_value *value = single(call, input);
    return value ? tdo_float_at(value, 0) : otherwise;
}

int tdo_axis(tdo_call *call, int64_t axis, int rank) {
    if (axis >= -rank && axis < rank) return (int)(axis < 0 ? axis + rank : axis);
    tdo_fail(call, TD_ERROR_AXIS, "axis %" PRId64 " is out of range for %d axes", axis, rank);
    return 0;
}

int tdo_first_axis(tdo_call *call, int64_t otherwise) {
    return tdo_axis(call, tdo_int(call, "axis", otherwise), call->values[0]->shape.count);
}

tdo_value *tdo_wrap(tdo_call *call, td_tensor *x) {
    if (has_failed(call) || td_check(x, &call->run->error) != TD_OK) return NULL;
    tdo_value *value = tdo_value_of_tensor(&call->run->model->allocator, x);
    if (!value) tdo_fail(call, TD_ERROR_MEMORY, "out of memory");
    return value;
}

td_tensor *tdo_unwrap(tdo_call *call, tdo_value *value) {
    if (value && !value->is_sequence) return tdo_on_device(value, call->context);
    return tdo_fail(call, TD_ERROR_DTYPE, "it wants a tensor, and has %s", value ? "a sequence" : "none");
}

int64_t tdo_read_count(tdo_call *call, td_tensor *count) {
    int64_t folded = 0;
    if (call->context == call->run->model->host)
        return has_failed(call) ||
                       tdo_read_folded(call->run, td_astype(count, TD_I64), &folded, sizeof folded)
                   ? 0
                   : folded;
    tdo_value *value = tdo_wrap(call, td_reshape(count, TD_NO_DIMS));
    int64_t found = value && tdo_read_back(call->run, value) == TD_OK ? tdo_int_at(value, 0) : 0;
    tdo_release(value);
    return found;
}

td_tensor *tdo_join(tdo_call *call, tdo_value *const *values, int64_t count, int64_t axis, bool stacks) {
    td_tensor **parts = tdo_scratch(call, count, sizeof *parts);
    for (int64_t i = 0; parts && i < count; i++) parts[i] = tdo_unwrap(call, values[i]);
    if (!count) tdo_fail(call, TD_ERROR_SHAPE, "there are no tensors to join");
    if (has_failed(call)) return NULL;
    return (stacks ? td_stack : td_concat)(parts, (size_t)count,
                                           tdo_axis(call, axis, td_rank(parts[0]) + stacks));
}

td_tensor *tdo_append_axes(td_tensor *x, int count) {
    for (int i = 0; i < count; i++) x = td_expand_dims(x, -1);
    return x;
}

td_tensor *tdo_steps(const tdo_call *call, int64_t count, int64_t first, int64_t step, int after) {
    td_tensor *steps = td_iota(call->context, TD_I32, TD_DIMS(count));
    if (step != 1) steps = td_multiply(steps, integer(call, step));
    return tdo_append_axes(first ? td_add(steps, integer(call, first)) : steps, after);
}

td_dims tdo_axis_range(int first, int end) {
    td_dims axes = {0};
    for (int axis = first; axis < end && axes.count < TD_MAX_RANK; axis++) axes.values[axes.count++] = axis;
    return axes;
}

int64_t tdo_size_of_axes(td_dims shape, int first, int end) {
    int64_t size = 1;
    for (int axis = first; axis < end && axis < shape.count; axis++) size *= shape.values[axis];
    return size;
}

td_tensor *tdo_reshape_axes(tdo_call *call, td_tensor *x, int first, int end, td_dims lengths) {
    td_dims from = td_shape(x), shape = from;
    if (td_check(x, NULL) != TD_OK) return x;
    if (first < 0 || end > from.count) return tdo_fail_shapes(call, "more axes");
    if (from.count - (end - first) + lengths.count > TD_MAX_RANK)
        return tdo_fail(call, TD_ERROR_LIMIT, "it needs more than the limit of %d axes", TD_MAX_RANK);
    shape.count = first;
    for (int i = 0; i < lengths.count; i++) shape.values[shape.count++] = lengths.values[i];
    for (int i = end; i < from.count; i++) shape.values[shape.count++] = from.values[i];
    return td_reshape(x, shape);
}

td_tensor *tdo_crop(td_tensor *x, int axis, int64_t start, int64_t length) {
    td_dims before = {td_rank(x), {0}}, after = before;
    int64_t beyond = start + length - td_dim(x, axis);
    before.values[axis] = start < 0 ? -start : 0;
    after.values[axis] = beyond > 0 ? beyond : 0;
    if (start < 0 || beyond > 0) x = td_pad(x, before, after, TD_PAD_CONSTANT, NULL);
    start += before.values[axis];
    return td_slice(x, axis, start, start + length, 1);
}
