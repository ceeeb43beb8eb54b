// The order of a body's steps, and what each value is needed for and until when.
#include <string.h>

#include "onnx/model.h"

typedef struct {
    tdo_step *step;
    size_t next_need;
} visit;

// A depth-first walk from each step in turn, which leaves a sorted graph as it is.
td_status tdo_order(td_onnx *model, tdo_body *body, td_error *error) {
    enum { NEW, OPEN, PLACED };
    size_t count = body->steps.count, placed = 0;
    tdo_step **ordered = TDI_NEW(&model->arena, tdo_step *, count + 1);
    visit *stack = TDI_NEW(&model->arena, visit, count + 1);
    unsigned char *states = TDI_NEW(&model->arena, unsigned char, count + 1);
    if (model->arena.failed) return tdi_fail_memory(error, "reading the graph");
    const tdo_node *nodes = body->graph->nodes.items;
    for (size_t first = 0; first < count; first++) {
        if (states[first] != NEW) continue;
        size_t depth = 0;
        stack[depth++] = (visit){body->steps.items[first], 0};
        while (depth) {
            visit *top = &stack[depth - 1];
            bool is_ready = top->next_need == top->step->needs.count;
            states[top->step->node - nodes] = is_ready ? PLACED : OPEN;
            if (is_ready) {
                ordered[placed++] = stack[--depth].step;
                continue;
            }
            tdo_step *producer = model->slots.items[top->step->needs.items[top->next_need++]].producer;
            if (!producer || states[producer->node - nodes] == PLACED) continue;
            if (states[producer->node - nodes] == OPEN)
                return tdi_fail(error, TD_ERROR_FORMAT, "the %s node \"%s\" depends on its own result",
                                producer->node->op, producer->node->name);
            stack[depth++] = (visit){producer, 0};
        }
    }
    body->steps.items = ordered;
    return TD_OK;
}

static bool sets_shape(const td_onnx *model, const tdo_slots *slots, size_t index) {
    return index < slots->count && slots->items[index] != TDO_NO_SLOT &&
           model->slots.items[slots->items[index]].sets_shape;
}

static void mark(td_onnx *model, const tdo_slots *slots, size_t index) {
    if (index < slots->count && slots->items[index] != TDO_NO_SLOT)
        model->slots.items[slots->items[index]].sets_shape = true;
}

static void analyse_subgraph(td_onnx *model, const tdo_step *step, tdo_body *body) {
    // A loop's body gives its condition first.
    size_t shift = !strcmp(step->node->op, "Loop");
    if (shift) mark(model, &body->outputs, 0);
    for (size_t i = 0; i < step->outputs.count; i++)
        if (sets_shape(model, &step->outputs, i)) mark(model, &body->outputs, i + shift);
    tdo_analyse(model, body);
    for (size_t i = 0; i < step->inputs.count; i++)
        if (sets_shape(model, &body->inputs, i)) mark(model, &step->inputs, i);
}

// False if nothing reads the step's outputs.
static bool analyse_step(td_onnx *model, tdo_step *step) {
    bool is_needed = false;
    for (size_t i = 0; i < step->outputs.count; i++) {
        int32_t *slot = &step->outputs.items[i];
        if (*slot != TDO_NO_SLOT && !model->slots.items[*slot].is_read) *slot = TDO_NO_SLOT;
        is_needed |= *slot != TDO_NO_SLOT;
        step->sets_shape |= sets_shape(model, &step->outputs, i);
    }
    if (!is_needed) return false;
    for (size_t i = 0; i < step->needs.count; i++) {
        tdo_slot *slot = &model->slots.items[step->needs.items[i]];
        if (!slot->is_read) (void)TDO_PUSH(&model->arena, step->last_of, step->needs.items[i]);
        slot->is_read = true;
    }
    for (size_t i = 0; step->op && i < step->inputs.count; i++) {
        char letter = tdo_input_letter(step->op, i);
        bool passes_on = step->sets_shape && (step->op->flags & TDO_FOLDS) && letter != 'S';
        if (letter == 'H' || letter == 'h' || passes_on) mark(model, &step->inputs, i);
    }
    if (step->function) analyse_subgraph(model, step, step->function);
    for (size_t i = 0; i < step->attributes.count; i++)
        if (step->attributes.items[i].body) analyse_subgraph(model, step, step->attributes.items[i].body);
    return true;
}

void tdo_analyse(td_onnx *model, tdo_body *body) {
    for (size_t i = 0; i < body->outputs.count; i++)
        if (body->outputs.items[i] != TDO_NO_SLOT) model->slots.items[body->outputs.items[i]].is_read = true;
    size_t first_kept = body->steps.count;
    for (size_t i = body->steps.count; i--;)
        if (analyse_step(model, body->steps.items[i])) body->steps.items[--first_kept] = body->steps.items[i];
    body->steps.items += first_kept;
    body->steps.count -= first_kept;
}
