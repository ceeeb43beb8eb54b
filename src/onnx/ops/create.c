// Tensors made from attributes and shapes, random ones among them.
#include "onnx/ops/ops.h"

td_tensor *tdo_give_bytes(tdo_call *call, td_dtype dtype, td_dims shape, const void *bytes) {
    call->results[0] = tdo_value_of_bytes(&call->run->model->allocator, dtype, shape, bytes);
    return call->results[0] ? NULL : tdo_fail(call, TD_ERROR_MEMORY, "out of memory");
}

td_tensor *tdo_op_Constant(tdo_call *call) {
    const tdo_attribute *given = tdo_attribute_of(call, "value", TDO_ATTRIBUTE_TENSOR);
    if (given) return call->results[0] = tdo_retain(given->tensor->value), NULL;
    if ((given = tdo_attribute_of(call, "value_int", TDO_ATTRIBUTE_INT)))
        return tdo_give_bytes(call, TD_I64, TD_NO_DIMS, &given->integer);
    if ((given = tdo_attribute_of(call, "value_float", TDO_ATTRIBUTE_FLOAT)))
        return tdo_give_bytes(call, TD_F32, TD_NO_DIMS, &given->number);
    if ((given = tdo_attribute_of(call, "value_ints", TDO_ATTRIBUTE_INTS)))
        return tdo_give_bytes(call, TD_I64, TD_DIMS((int64_t)given->integers.count), given->integers.items);
    if ((given = tdo_attribute_of(call, "value_floats", TDO_ATTRIBUTE_FLOATS)))
        return tdo_give_bytes(call, TD_F32, TD_DIMS((int64_t)given->numbers.count), given->numbers.items);
    return tdo_fail(call, TD_ERROR_FORMAT, "it has no value");
}

static int64_t clamped_place(int64_t place, int rank) {
    return place < -rank ? 0 : place < 0 ? place + rank : place > rank ? rank : place;
}

td_tensor *tdo_op_Shape(tdo_call *call) {
    const td_dims *shape = &call->values[0]->shape;
    int64_t start = clamped_place(tdo_int(call, "start", 0), shape->count);
    int64_t end = clamped_place(tdo_int(call, "end", shape->count), shape->count);
    return tdo_give_bytes(call, TD_I64, TD_DIMS(end > start ? end - start : 0), shape->values + start);
}

td_tensor *tdo_op_Size(tdo_call *call) {
    return tdo_give_bytes(call, TD_I64, TD_NO_DIMS, &call->values[0]->count);
}

td_tensor *tdo_op_ConstantOfShape(tdo_call *call) {
    const tdo_attribute *given = tdo_attribute_of(call, "value", TDO_ATTRIBUTE_TENSOR);
    td_dims shape = tdo_dims(call, NULL, 0);
    if (!given) return td_zeros(call->context, TD_F32, shape);
    const tdo_value *value = given->tensor->value;
    if (value->count != 1 || !value->bytes)
        return tdo_fail(call, TD_ERROR_FORMAT, "its value is not one plain number");
    return td_broadcast_to(td_reshape(tdo_upload(value, call->context), TD_NO_DIMS), shape);
}

td_tensor *tdo_op_Range(tdo_call *call) {
    td_dtype dtype = call->values[0]->dtype;
    if (tdo_is_integer(dtype))
        return td_arange_int(call->context, dtype, tdo_int_input(call, 0, 0), tdo_int_input(call, 1, 0),
                             tdo_int_input(call, 2, 1));
    double start = tdo_float_input(call, 0, 0), step = tdo_float_input(call, 2, 1);
    double count = ceil((tdo_float_input(call, 1, 0) - start) / step);
    if (!(count < 0x1p58)) return tdo_fail(call, TD_ERROR_ARGUMENT, "the range has %g elements", count);
    td_tensor *steps =
        td_iota(call->context, dtype == TD_F64 ? dtype : TD_F32, TD_DIMS((int64_t)fmax(count, 0)));
    return td_astype(plus(times(steps, step), start), dtype);
}

td_tensor *tdo_op_EyeLike(tdo_call *call) {
    const tdo_value *like = call->values[0];
    if (like->shape.count != 2) return tdo_fail_shapes(call, "a matrix");
    return td_eye(call->context, tdo_dtype(call, "dtype", like->dtype), like->shape.values[0],
                  like->shape.values[1], tdo_int(call, "k", 0));
}

td_tensor *tdo_op_OneHot(tdo_call *call) {
    int64_t depth = tdo_int_input(call, 1, 1);
    int rank = td_rank(call->in[0]) + 1, axis = tdo_axis(call, tdo_int(call, "axis", -1), rank);
    if (td_size(call->in[2]) != 2) return tdo_fail_shapes(call, "two values");
    td_tensor *indices = td_expand_dims(td_astype(call->in[0], TD_I64), axis);
    indices = td_where(td_less(indices, integer(call, 0)), td_add(indices, integer(call, depth)), indices);
    td_tensor *values = td_reshape(call->in[2], TD_DIMS(2));
    return td_where(td_equal(indices, tdo_steps(call, depth, 0, 1, rank - 1 - axis)), td_select(values, 0, 1),
                    td_select(values, 0, 0));
}

// Each draw of each run has a counter of its own.
static td_tensor *draw(tdo_call *call, uint64_t seed, bool is_normal, td_dtype dtype, td_dims shape) {
    tdo_run *run = call->run;
    td_tensor *counter = td_add(run->counter, integer(call, run->draws++));
    return (is_normal ? td_random_normal : td_random_uniform)(seed, counter, dtype, shape);
}

static uint64_t float_seed(tdo_call *call) {
    const tdo_attribute *given = tdo_attribute_of(call, "seed", TDO_ATTRIBUTE_FLOAT);
    uint32_t bits;
    if (!given) return call->run->model->source.desc.seed;
    memcpy(&bits, &given->number, sizeof bits);
    return bits;
}

static td_tensor *random_like(tdo_call *call, bool is_normal) {
    const tdo_value *like = call->values[0];
    td_dtype dtype = tdo_dtype(call, "dtype", like ? like->dtype : TD_F32);
    td_tensor *x = draw(call, float_seed(call), is_normal, dtype,
                        like ? like->shape : tdo_dims(call, "shape", TDO_NO_SLOT));
    double start = tdo_float(call, is_normal ? "mean" : "low", 0);
    return plus(times(x, is_normal ? tdo_float(call, "scale", 1) : tdo_float(call, "high", 1) - start),
                start);
}

td_tensor *tdo_op_RandomNormal(tdo_call *call) { return random_like(call, true); }
td_tensor *tdo_op_RandomNormalLike(tdo_call *call) { return random_like(call, true); }
td_tensor *tdo_op_RandomUniform(tdo_call *call) { return random_like(call, false); }
td_tensor *tdo_op_RandomUniformLike(tdo_call *call) { return random_like(call, false); }

td_tensor *tdo_op_Bernoulli(tdo_call *call) {
    td_tensor *x = call->in[0], *uniform = draw(call, float_seed(call), false, TD_F32, td_shape(x));
    return td_astype(td_less(uniform, x), tdo_dtype(call, "dtype", td_dtype_of(x)));
}

// The Gumbel-max trick.
td_tensor *tdo_op_Multinomial(tdo_call *call) {
    td_tensor *x = call->in[0];
    if (td_rank(x) != 2) return tdo_fail_shapes(call, "a matrix");
    td_dims shape = TD_DIMS(td_dim(x, 0), tdo_positive(call, "sample_size", 1), td_dim(x, 1));
    td_tensor *noise = td_log(td_negative(td_log(draw(call, float_seed(call), false, TD_F32, shape))));
    td_tensor *chosen = td_argmax(td_subtract(td_expand_dims(x, 1), noise), TD_DIMS(2), false);
    return td_astype(chosen, tdo_dtype(call, "dtype", TD_I32));
}

td_tensor *tdo_op_Dropout(tdo_call *call) {
    td_tensor *x = call->in[0];
    double ratio = tdo_int_input(call, 2, 0) ? tdo_float_input(call, 1, 0.5) : 0;
    call->out[1] = td_ones(call->context, call->opset < 10 ? td_dtype_of(x) : TD_BOOL, td_shape(x));
    if (ratio == 0) return x;
    if (!(ratio > 0 && ratio < 1)) return tdo_fail(call, TD_ERROR_ARGUMENT, "the ratio is %g", ratio);
    uint64_t seed = (uint64_t)tdo_int(call, "seed", (int64_t)call->run->model->source.desc.seed);
    call->out[1] = td_greater_equal(draw(call, seed, false, TD_F32, td_shape(x)), number(call, ratio));
    return td_where(call->out[1], times(x, 1 / (1 - ratio)), number(call, 0));
}
