// The batching rules: each runs its op once for the whole batch.
#include "ops/contract.h"
#include "ops/conv.h"
#include "ops/rearrange.h"
#include "ops/reduction.h"
#include "ops/scan.h"
#include "ops/science/fft.h"
#include "transform/rules.h"

static int64_t batch_length(const tdi_batch *batch) { return td_dim(batch->call.inputs[0], 0); }

// What every index of the batch has for this input; NULL if they differ.
static td_tensor *shared(td_tensor *x) { return x->edge.view.strides[0] == 0 ? td_select(x, 0, 0) : NULL; }

// The same op with other settings, and with other inputs unless those are NULL.
static td_tensor *again(const tdi_batch *batch, const void *settings, td_tensor *const *inputs) {
    tdi_call call = batch->call;
    call.settings = settings;
    if (inputs) call.inputs = inputs;
    return tdi_operate_several(&call);
}

// For an op that batches only its first input.
static td_tensor *with_others_shared(const tdi_batch *batch, const void *settings) {
    td_tensor *inputs[1 + TD_MAX_RANK] = {batch->call.inputs[0]};
    for (size_t i = 1; i < batch->call.input_count; i++)
        if (!(inputs[i] = shared(batch->call.inputs[i]))) return NULL;
    return again(batch, settings, inputs);
}

static td_tensor *merged(td_tensor *x, int axis) {
    td_dims shape = td_shape(x);
    shape.values[axis] *= shape.values[axis + 1];
    for (shape.count--; ++axis < shape.count;) shape.values[axis] = shape.values[axis + 1];
    return td_reshape(x, shape);
}

td_tensor *tdi_batch_leading(const tdi_batch *batch) { return tdi_operate_several(&batch->call); }

td_tensor *tdi_batch_reduce(const tdi_batch *batch) {
    tdi_reduce_settings settings = *(const tdi_reduce_settings *)batch->call.settings;
    settings.axes <<= 1;
    return again(batch, &settings, NULL);
}

td_tensor *tdi_batch_scan(const tdi_batch *batch) {
    tdi_scan_settings settings = *(const tdi_scan_settings *)batch->call.settings;
    settings.axis++;
    return with_others_shared(batch, &settings);
}

td_tensor *tdi_batch_fft(const tdi_batch *batch) {
    tdi_fft_settings settings = *(const tdi_fft_settings *)batch->call.settings;
    settings.axis++;
    return again(batch, &settings, NULL);
}

td_tensor *tdi_batch_concat(const tdi_batch *batch) {
    return again(batch, &(int){*(const int *)batch->call.settings + 1}, NULL);
}

td_tensor *tdi_batch_roll(const tdi_batch *batch) {
    return with_others_shared(
        batch, &(tdi_roll_settings){((const tdi_roll_settings *)batch->call.settings)->axes << 1});
}

td_tensor *tdi_batch_pad(const tdi_batch *batch) {
    const tdi_pad_settings *single = batch->call.settings;
    tdi_pad_settings settings = {.mode = single->mode};
    for (int axis = 1; axis < TD_MAX_RANK; axis++) {
        settings.before[axis] = single->before[axis - 1];
        settings.after[axis] = single->after[axis - 1];
    }
    return with_others_shared(batch, &settings);
}

// With one operand shared, the batch makes one larger product.
td_tensor *tdi_batch_contract(const tdi_batch *batch) {
    tdi_contraction axes = *(const tdi_contraction *)batch->call.settings;
    td_tensor *a = batch->call.inputs[0], *b = batch->call.inputs[1], *shared_a = shared(a),
              *shared_b = shared(b);
    int place = axes.batch;
    if (shared_b) {
        a = td_moveaxis(a, TD_DIMS(0), TD_DIMS(place)), b = shared_b;
        axes.row++;
    } else if (shared_a) {
        a = shared_a, b = td_moveaxis(b, TD_DIMS(0), TD_DIMS(axes.batch + axes.depth));
        place += axes.row;
        axes.column++;
    } else {
        place = 0;
        axes.batch++;
    }
    return td_moveaxis(again(batch, &axes, (td_tensor *[]){a, b}), TD_DIMS(place), TD_DIMS(0));
}

// With shared weights the batch is more images; else each index is a group of channels.
td_tensor *tdi_batch_conv(const tdi_batch *batch) {
    tdi_conv_settings settings = *(const tdi_conv_settings *)batch->call.settings;
    td_tensor *x = batch->call.inputs[0], *weight = batch->call.inputs[1], *shared_weight = shared(weight);
    if (shared_weight) return again(batch, &settings, (td_tensor *[]){merged(x, 0), shared_weight});
    settings.groups *= batch_length(batch);
    td_tensor *sums =
        again(batch, &settings, (td_tensor *[]){merged(td_swapaxes(x, 0, 1), 1), merged(weight, 0)});
    return td_swapaxes(td_reshape(sums, TD_DIMS(td_dim(x, 1), batch_length(batch), -1)), 0, 1);
}

// An index or a matrix that broadcasts from the right gets axes of length 1 after the batch.
static td_tensor *with_rank(td_tensor *x, int rank) {
    while (!tdi_is_poison(x) && td_rank(x) < rank) x = td_expand_dims(x, 1);
    return x;
}

td_tensor *tdi_batch_pick(const tdi_batch *batch) {
    const tdi_call *call = &batch->call;
    td_tensor *x = call->inputs[0];
    tdi_picks single = tdi_picks_in(call), picks = {.shape = {single.shape.count + 1, {batch_length(batch)}}};
    if (picks.shape.count > TD_MAX_RANK) return NULL;
    for (int axis = 0; axis < single.shape.count; axis++)
        picks.shape.values[axis + 1] = single.shape.values[axis];
    // A shared source stays one table, so that its gradient is one scatter.
    td_tensor *table = call->operation == TDI_OPERATION_PICK ? shared(x) : NULL;
    int first = table ? 0 : 1;
    for (int axis = 0; axis < td_rank(x) - 1; axis++) {
        td_tensor *index = single.indices[axis], *shared_index = index ? shared(index) : NULL;
        picks.places[first + axis] = single.places[axis] + 1;
        if (index)
            picks.indices[first + axis] = shared_index ? shared_index : with_rank(index, picks.shape.count);
    }
    if (table) return tdi_pick(table, &picks);
    picks = tdi_picks_to_scatter(x, picks);
    if (call->operation == TDI_OPERATION_PICK) return tdi_pick(x, &picks);
    return tdi_scatter(call->name, x, &picks, call->inputs[call->input_count - 1],
                       ((const tdi_pick_settings *)call->settings)->mode);
}

td_tensor *tdi_batch_sort(const tdi_batch *batch) {
    return again(batch, batch->call.settings, (td_tensor *[]){merged(batch->call.inputs[0], 0)});
}

td_tensor *tdi_batch_search(const tdi_batch *batch) {
    td_tensor *sorted = shared(batch->call.inputs[0]);
    return sorted ? again(batch, batch->call.settings, (td_tensor *[]){sorted, batch->call.inputs[1]}) : NULL;
}

td_tensor *tdi_batch_filter(const tdi_batch *batch) {
    td_tensor *weights = shared(batch->call.inputs[1]);
    return weights ? again(batch, NULL, (td_tensor *[]){merged(batch->call.inputs[0], 0), weights}) : NULL;
}

td_tensor *tdi_batch_solve(const tdi_batch *batch) {
    td_tensor *a = batch->call.inputs[0], *b = batch->call.inputs[1], *shared_a = shared(a);
    return again(batch, batch->call.settings,
                 (td_tensor *[]){shared_a ? shared_a : with_rank(a, td_rank(b)), b});
}
