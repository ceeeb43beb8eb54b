#include "onnx/value.h"

#include <math.h>
#include <string.h>

int64_t tdo_element_count(td_dims shape) {
    int64_t count = 1;
    bool is_empty = false;
    if (shape.count < 0 || shape.count > TD_MAX_RANK) return -1;
    for (int axis = 0; axis < shape.count; axis++) {
        int64_t length = shape.values[axis];
        if (length < 0 || length > ((int64_t)1 << 58) / count) return -1;
        is_empty |= !length;
        count *= length ? length : 1;
    }
    return is_empty ? 0 : count;
}

static tdo_value *create(const td_allocator *allocator, td_dtype dtype, td_dims shape, int64_t count) {
    tdo_value *value = tdi_alloc(allocator, sizeof *value);
    if (value)
        *value = (tdo_value){
            .allocator = allocator, .references = 1, .dtype = dtype, .shape = shape, .count = count};
    return value;
}

tdo_value *tdo_value_of_tensor(const td_allocator *allocator, td_tensor *x) {
    tdo_value *value = create(allocator, td_dtype_of(x), td_shape(x), td_size(x));
    if (value) value->device = td_retain(x);
    return value;
}

size_t tdo_byte_count(const tdo_value *value) { return (size_t)value->count * td_dtype_size(value->dtype); }

tdo_value *tdo_value_of_bytes(const td_allocator *allocator, td_dtype dtype, td_dims shape,
                              const void *bytes) {
    tdo_value *value = create(allocator, dtype, shape, tdo_element_count(shape));
    if (!value) return NULL;
    value->folds = true;
    value->bytes = tdi_alloc(allocator, tdo_byte_count(value) + 1);
    if (!value->bytes) return tdo_release(value), NULL;
    if (bytes) memcpy(value->bytes, bytes, tdo_byte_count(value));
    return value;
}

tdo_value *tdo_value_of_items(const td_allocator *allocator, int64_t count) {
    tdo_value *value = create(allocator, TD_DTYPE_DEFAULT, TD_NO_DIMS, count);
    if (!value) return NULL;
    value->is_sequence = true;
    value->items = tdi_alloc(allocator, ((size_t)count + 1) * sizeof *value->items);
    return value->items ? value : (tdo_release(value), NULL);
}

void tdo_set_bytes(tdo_value *value, void *bytes) {
    value->bytes = bytes;
    // Floats stay on the device, where derivatives can follow them.
    value->folds = value->dtype < TD_F16 && !value->narrow;
}

tdo_value *tdo_retain(tdo_value *value) {
    if (value) value->references++;
    return value;
}

void tdo_release(tdo_value *value) {
    if (!value || --value->references) return;
    for (int64_t i = 0; value->items && i < value->count; i++) tdo_release(value->items[i]);
    td_release(value->device);
    td_release(value->unrounded);
    tdi_free(value->allocator, value->bytes);
    tdi_free(value->allocator, value->items);
    tdi_free(value->allocator, value);
}

static double half_to_double(uint16_t bits) {
    int exponent = bits >> 10 & 31, mantissa = bits & 1023;
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + mantissa, exponent - 25)
                                 : ldexp(mantissa, -24);
    return bits >> 15 ? -size : size;
}

double tdo_float_at(const tdo_value *value, int64_t index) {
    union {
        uint32_t bits;
        float number;
    } word;
    switch (value->dtype) {
    case TD_F16: return half_to_double(((uint16_t *)value->bytes)[index]);
    case TD_BF16: return word.bits = (uint32_t)((uint16_t *)value->bytes)[index] << 16, word.number;
    case TD_F32: return ((float *)value->bytes)[index];
    case TD_F64: return ((double *)value->bytes)[index];
    default: return (double)tdo_int_at(value, index);
    }
}

int64_t tdo_int_at(const tdo_value *value, int64_t index) {
    switch (value->dtype) {
    case TD_BOOL: return ((uint8_t *)value->bytes)[index] != 0;
    case TD_I8: return ((int8_t *)value->bytes)[index];
    case TD_I16: return ((int16_t *)value->bytes)[index];
    case TD_I32: return ((int32_t *)value->bytes)[index];
    case TD_U8: return ((uint8_t *)value->bytes)[index];
    case TD_U16: return ((uint16_t *)value->bytes)[index];
    case TD_U32: return ((uint32_t *)value->bytes)[index];
    case TD_I64:
    case TD_U64: return ((int64_t *)value->bytes)[index];
    default: break;
    }
    double number = tdo_is_float(value->dtype) ? tdo_float_at(value, index) : 0;
    return number >= 0x1p63 ? INT64_MAX : number < -0x1p63 ? INT64_MIN : isnan(number) ? 0 : (int64_t)number;
}

// A single number becomes a constant, which takes no buffer and which the rewrite passes can read.
td_tensor *tdo_upload(const tdo_value *value, td_context *context) {
    td_dtype dtype = value->dtype;
    if (value->count != 1 || dtype > TD_F64)
        return td_from_host(context, dtype, value->shape, value->bytes, tdo_byte_count(value));
    return td_full(dtype, value->shape,
                   tdo_is_float(dtype) ? td_scalar(context, tdo_float_at(value, 0))
                   : dtype == TD_U64   ? td_scalar_uint(context, (uint64_t)tdo_int_at(value, 0))
                                       : td_scalar_int(context, tdo_int_at(value, 0)));
}

td_tensor *tdo_on_device(tdo_value *value, td_context *context) {
    if (value->device) return value->device;
    td_tensor *x = tdo_upload(value, context);
    if (td_check(x, NULL) == TD_OK) value->device = td_retain(x);
    return x;
}
