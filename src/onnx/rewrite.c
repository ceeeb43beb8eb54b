// Runs of steps that one step does better. The core's own passes find spelled-out attention and norms.
#include <string.h>

#include "onnx/model.h"

// The step of the same body that gives the first input of `step`, if it runs the standard op `name`.
static tdo_step *source_of(const td_onnx *model, const tdo_body *body, const tdo_step *step,
                           const char *name) {
    int32_t slot = step && step->inputs.count ? step->inputs.items[0] : TDO_NO_SLOT;
    if (slot < body->first_slot || slot >= body->end_slot) return NULL;
    tdo_step *producer = model->slots.items[slot].producer;
    return producer && producer->op == tdo_find_op("", name) ? producer : NULL;
}

// log(sum(exp(x))) overflows, and loses the terms that are small beside the largest.
static void join_logsumexp(td_onnx *model, const tdo_body *body, tdo_step *log) {
    const tdo_step *sum = source_of(model, body, log, "ReduceSum"), *exp = source_of(model, body, sum, "Exp");
    if (!exp || exp->inputs.count != 1) return;
    log->op = tdo_find_op("", "ReduceLogSumExp");
    log->attributes = sum->attributes;
    log->inputs = log->needs = (tdo_slots){0};
    for (size_t i = 0; i < sum->inputs.count; i++) {
        int32_t slot = (i ? sum : exp)->inputs.items[i];
        (void)TDO_PUSH(&model->arena, log->inputs, slot);
        if (slot >= body->first_slot) (void)TDO_PUSH(&model->arena, log->needs, slot);
    }
}

void tdo_rewrite(td_onnx *model, const tdo_body *body) {
    const tdo_op *log = tdo_find_op("", "Log");
    for (size_t i = 0; i < body->steps.count; i++)
        if (body->steps.items[i]->op == log) join_logsumexp(model, body, body->steps.items[i]);
}
