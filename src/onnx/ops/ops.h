// What an op is written with. An op reads its call and returns its first result. Tensors pass poison on, and
// the helpers here keep the first failure in the run and then give harmless values, so that an op need check
// only before it uses a number as an index or a divisor.
#pragma once

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "onnx/evaluate.h"

/// A call's lists have this many places more than its node has, all NULL, for what the node leaves out.
enum { TDO_MOST_LISTED = 17 };

/// The most that a size in an attribute may be. Products of two such cannot overflow.
enum { TDO_MOST_SETTING = 1 << 30 };

typedef struct tdo_call {
    tdo_run *run;
    const tdo_step *step;
    int64_t opset;
    td_context *context; ///< The model's, or the host's while the op folds.
    tdi_arena scratch;
    size_t count, output_count;
    td_tensor **in;         ///< The inputs that the op's row marks T.
    tdo_value **values;     ///< All inputs.
    td_tensor **out;        ///< For the results after the first.
    tdo_value **results;    ///< In place of `out`, with TDO_VALUES: a reference each.
    const tdo_type *narrow; ///< The narrow type of the results, if they have one.
    td_tensor *unrounded;   ///< For the first result, as in tdo_value.
} tdo_call;

#define UNARY(...)
#define BINARY(...)
#define OP(name, ...) td_tensor *tdo_op_##name(tdo_call *call);
#define MICROSOFT(name, ...) td_tensor *tdo_microsoft_##name(tdo_call *call);
#include "onnx/ops.def"
td_tensor *tdo_call_function(tdo_call *call);

/// Keeps the run's first failure, and returns NULL.
td_tensor *tdo_fail(tdo_call *call, td_status status, const char *format, ...) TDI_PRINTF(3, 4);

/// Fails with the shapes of all inputs, and what the op wants of them.
td_tensor *tdo_fail_shapes(tdo_call *call, const char *wanted);

static inline bool has_failed(const tdo_call *call) { return call->run->error.status != TD_OK; }

static inline bool wants(const tdo_call *call, size_t output) {
    return output < call->output_count && call->step->outputs.items[output] != TDO_NO_SLOT;
}

/// Cleared memory that lasts as long as the call; NULL after a failure.
void *tdo_scratch(tdo_call *call, int64_t count, size_t size);

/// NULL if the node lacks it. One of another kind is a failure.
const tdo_attribute *tdo_attribute_of(tdo_call *call, const char *name, tdo_attribute_kind kind);

/// The same, where lacking it is a failure too.
const tdo_attribute *tdo_required(tdo_call *call, const char *name, tdo_attribute_kind kind);

int64_t tdo_int(tdo_call *call, const char *name, int64_t otherwise);
double tdo_float(tdo_call *call, const char *name, double otherwise);

/// From 1 to TDO_MOST_SETTING. With 0 for `otherwise` it is required.
int64_t tdo_positive(tdo_call *call, const char *name, int64_t otherwise);

/// The place of a string attribute among `words`, of which the first is the default.
int tdo_choice(tdo_call *call, const char *name, const char *words);

/// The type that an attribute names; NULL if there is none.
const tdo_type *tdo_named_type(tdo_call *call, const char *name);
td_dtype tdo_dtype(tdo_call *call, const char *name, td_dtype otherwise);

typedef struct {
    const int64_t *items;
    int64_t count;
    bool is_given;
} tdo_ints;

/// Many lists were attributes in early opsets and are inputs in later ones: this takes either. `name` may be
/// NULL, and `input` TDO_NO_SLOT.
tdo_ints tdo_list(tdo_call *call, const char *name, int input);
td_dims tdo_dims(tdo_call *call, const char *name, int input);

/// A list attribute of `count` values from `least` to TDO_MOST_SETTING; all `least` if the node lacks it.
td_dims tdo_settings(tdo_call *call, const char *name, int count, int64_t least);

/// The one element of an input that the host has.
int64_t tdo_int_input(tdo_call *call, int input, int64_t otherwise);
double tdo_float_input(tdo_call *call, int input, double otherwise);

/// Counts a negative axis from the end.
int tdo_axis(tdo_call *call, int64_t axis, int rank);

/// The attribute "axis", of the first input.
int tdo_first_axis(tdo_call *call, int64_t otherwise);

/// Reads a count back from the device, for an op whose shape depends on the data.
int64_t tdo_read_count(tdo_call *call, td_tensor *count);

/// A value for a tensor of the model's context, with a reference; NULL after a failure.
tdo_value *tdo_wrap(tdo_call *call, td_tensor *x);

/// Makes the first output of an op with TDO_VALUES a value on the host, and returns NULL.
td_tensor *tdo_give_bytes(tdo_call *call, td_dtype dtype, td_dims shape, const void *bytes);

/// The tensor of a value that must be one, in the model's context.
td_tensor *tdo_unwrap(tdo_call *call, tdo_value *value);

/// td_concat or td_stack of `count` values.
td_tensor *tdo_join(tdo_call *call, tdo_value *const *values, int64_t count, int64_t axis, bool stacks);

static inline td_tensor *number(const tdo_call *call, double value) {
    return td_scalar(call->context, value);
}
static inline td_tensor *integer(const tdo_call *call, int64_t value) {
    return td_scalar_int(call->context, value);
}

static inline td_tensor *widened(td_tensor *x) {
    return tdo_is_half(td_dtype_of(x)) ? td_astype(x, TD_F32) : x;
}

static inline td_tensor *times(td_tensor *x, double factor) {
    return factor == 1 ? x : td_multiply(x, td_scalar(td_context_of(x), factor));
}

static inline td_tensor *plus(td_tensor *x, double term) {
    return term == 0 ? x : td_add(x, td_scalar(td_context_of(x), term));
}

/// `bias` may be NULL.
static inline td_tensor *biased(td_tensor *x, td_tensor *bias) { return bias ? td_add(x, bias) : x; }

/// The int32 `first`, `first + step`, ... along the axis that has `after` axes after it.
td_tensor *tdo_steps(const tdo_call *call, int64_t count, int64_t first, int64_t step, int after);

/// A view of `x` with `count` more axes of length 1 at its end.
td_tensor *tdo_append_axes(td_tensor *x, int count);

/// The axes from `first` up to but without `end`.
td_dims tdo_axis_range(int first, int end);

/// The product of the lengths of those axes.
int64_t tdo_size_of_axes(td_dims shape, int first, int end);

/// Replaces the axes from `first` up to but without `end` by those of `lengths`.
td_tensor *tdo_reshape_axes(tdo_call *call, td_tensor *x, int first, int end, td_dims lengths);

/// `length` elements from `start` along `axis`, with zeros where that is outside `x`.
td_tensor *tdo_crop(td_tensor *x, int axis, int64_t start, int64_t length);

/// log(sum(exp(x - `*greatest`))) with the axes kept, right to its last digits even where that is near 0.
td_tensor *tdo_log_of_shares(td_tensor *x, td_dims axes, td_tensor **greatest);
td_tensor *tdo_log_softmax(td_tensor *x, int axis);

/// An activation by its op's name, in any case. NaN for `alpha` or `beta` means the op's default.
td_tensor *tdo_activate(tdo_call *call, const char *name, td_tensor *x, double alpha, double beta);

/// How many of `alpha` and `beta` that activation takes.
int tdo_activation_parameters(const char *name);

/// Conv and AveragePool with the call's attributes, on other operands.
td_tensor *tdo_convolve(tdo_call *call, td_tensor *x, td_tensor *weight, td_tensor *bias);
td_tensor *tdo_average_pool(tdo_call *call, td_tensor *x);

/// The product of `a` and `b`, with the call's transA and transB.
td_tensor *tdo_transposed_product(tdo_call *call, td_tensor *a, td_tensor *b);

/// Softmax and its like by the rules of `opset`: before 13, all axes from `axis` on count as one.
td_tensor *tdo_along_axis(tdo_call *call, td_tensor *(*function)(td_tensor *x, int axis), td_tensor *x,
                          int axis, int64_t opset);

/// Makes an output a sequence, and returns its items, to be filled in; NULL after a failure.
tdo_value **tdo_new_sequence(tdo_call *call, size_t output, int64_t count);
