// What flows along a model's edges. NULL is an input that was left out, or an empty optional.
#pragma once

#include "base/alloc.h"
#include "onnx/types.h"

/// A tensor on the device, on the host or on both; or a sequence of them. Counted, and never changed but to
/// gain its other copy.
typedef struct tdo_value {
    const td_allocator *allocator;
    uint32_t references;
    bool is_sequence;
    bool folds; ///< It has `bytes`, and arithmetic on it may be done on the host.
    const tdo_type *narrow;
    td_dtype dtype;
    td_dims shape;
    int64_t count; ///< Of elements, or of items.
    td_tensor *device;
    td_tensor *unrounded; ///< Of a softmax in f16 or bf16: the f32 that it was rounded from. Else NULL.
    void *bytes;
    struct tdo_value **items;
} tdo_value;

/// These return NULL when memory runs out. `bytes` may be NULL, to be filled in.
tdo_value *tdo_value_of_tensor(const td_allocator *allocator, td_tensor *x);
tdo_value *tdo_value_of_bytes(const td_allocator *allocator, td_dtype dtype, td_dims shape,
                              const void *bytes);

/// A sequence whose items are to be filled in, each with a reference.
tdo_value *tdo_value_of_items(const td_allocator *allocator, int64_t count);

/// Hands a tensor's value the elements that were read back from the device.
void tdo_set_bytes(tdo_value *value, void *bytes);

/// Both take NULL.
tdo_value *tdo_retain(tdo_value *value);
void tdo_release(tdo_value *value);

/// A new tensor from the value's `bytes`.
td_tensor *tdo_upload(const tdo_value *value, td_context *context);

/// The value's tensor in the model's context, uploaded at first need. Borrowed from the value.
td_tensor *tdo_on_device(tdo_value *value, td_context *context);

size_t tdo_byte_count(const tdo_value *value);

/// An element of a value that has `bytes`, converted.
int64_t tdo_int_at(const tdo_value *value, int64_t index);
double tdo_float_at(const tdo_value *value, int64_t index);

/// The product of the lengths, or -1 if one is negative or there are more elements than a tensor may have.
int64_t tdo_element_count(td_dims shape);
