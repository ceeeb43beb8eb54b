// A rows kernel passes over each row once for each generation of reductions, and once more for its stores.
// A block lies along one row, or across many rows where they are short or strided.
#include "cpu/rows.h"

#include <string.h>

#include "base/arith.h"
#include "cpu/fold.h"

enum { ROW = 0, ELEMENT = 1 };

typedef struct {
    int generation;  ///< How many passes must end before it can be computed.
    bool is_element; ///< It differs along a row.
    bool is_needed;  ///< By the pass being planned.
    tdi_fold *fold;  ///< Of a reduction.
} role;

typedef struct {
    tdi_cpu_body *body;
    role *roles;
    int last_pass;
    /// For each pass, the values that it evaluates or folds at each element, then TDI_NONE.
    int **steps;
} schedule;

// Stores wait for the last pass, since an earlier one would change what later ones load.
static void assign_roles(schedule *plan, tdi_arena *arena) {
    const tdi_cpu_body *body = plan->body;
    int64_t length = body->kernel->extents[ELEMENT];
    for (int i = 0; i < body->code->count; i++) {
        const tdi_value *value = &body->code->values[i];
        role *own = &plan->roles[i];
        own->is_element = body->registers[i].groups >> ELEMENT & 1;
        for (int input = 0; input < value->input_count; input++)
            own->generation = (int)tdi_max(own->generation, plan->roles[value->inputs[input]].generation);
        if (value->kind != TDI_VALUE_REDUCE) continue;
        plan->last_pass = (int)tdi_max(plan->last_pass, ++own->generation);
        own->fold = TDI_NEW(arena, tdi_fold, 1);
        if (own->fold)
            tdi_fold_init(own->fold, arena, value->op, value->dtype, length,
                          body->along == ROW ? body->capacity : 1);
    }
}

static void plan_pass(schedule *plan, int pass, int *steps) {
    const tdi_body *code = plan->body->code;
    for (int i = 0; i < code->count; i++) {
        role *own = &plan->roles[i];
        bool is_store = code->values[i].kind == TDI_VALUE_STORE && own->is_element;
        own->is_needed = own->fold ? own->generation == pass + 1 : is_store && pass == plan->last_pass;
    }
    for (int i = code->count - 1; i >= 0; i--)
        for (int input = 0; plan->roles[i].is_needed && input < code->values[i].input_count; input++) {
            role *source = &plan->roles[code->values[i].inputs[input]];
            source->is_needed |= source->is_element;
        }
    for (int i = 0; i < code->count; i++)
        if (plan->roles[i].is_needed) *steps++ = i;
    *steps = TDI_NONE;
}

static void fold_block(const schedule *plan, int number) {
    const tdi_cpu_body *body = plan->body;
    const tdi_value *value = &body->code->values[number];
    const void *block = body->registers[value->inputs[0]].data;
    if (body->along == ROW) {
        tdi_fold_add(plan->roles[number].fold, block, body->count);
        return;
    }
    tdi_scalar partial[TDI_CPU_LANES] = {tdi_cpu_reduce(value->op, value->dtype, block, body->count)};
    tdi_fold_add(plan->roles[number].fold, partial, 1);
}

static void finish_reduction(const schedule *plan, int number) {
    tdi_cpu_body *body = plan->body;
    tdi_fold *fold = plan->roles[number].fold;
    int count = body->along == ROW ? body->count : 1;
    memcpy(body->registers[number].own, tdi_fold_finish(fold, count),
           (size_t)count * tdi_dtypes[fold->dtype].size);
    if (body->along == ELEMENT) tdi_cpu_spread(body, number, body->count);
}

static void run_pass(const schedule *plan, const int *steps) {
    tdi_cpu_body *body = plan->body;
    int64_t length = body->kernel->extents[ELEMENT], *at = &body->at[ELEMENT];
    int widest = body->count, advance = body->along == ELEMENT ? widest : 1;
    for (*at = 0; *at < length && *steps != TDI_NONE; *at += advance) {
        if (body->along == ELEMENT) body->count = (int)tdi_min(length - *at, widest);
        for (const int *step = steps; *step != TDI_NONE; step++) {
            if (plan->roles[*step].fold)
                fold_block(plan, *step);
            else
                tdi_cpu_evaluate(body, *step);
        }
    }
    body->count = widest;
}

static void run_block_of_rows(const schedule *plan) {
    tdi_cpu_body *body = plan->body;
    const tdi_body *code = body->code;
    for (int pass = 0; pass <= plan->last_pass; pass++) {
        for (int i = 0; i < code->count; i++) {
            const role *own = &plan->roles[i];
            if (own->is_element || own->generation != pass || code->values[i].kind == TDI_VALUE_STORE)
                continue;
            if (own->fold)
                finish_reduction(plan, i);
            else
                tdi_cpu_evaluate(body, i);
        }
        run_pass(plan, plan->steps[pass]);
    }
    for (int i = 0; i < code->count; i++)
        if (code->values[i].kind == TDI_VALUE_STORE && !plan->roles[i].is_element) tdi_cpu_evaluate(body, i);
}

// Starting a block costs about as much as this many elements of a value do.
enum { BLOCK_OVERHEAD = 64 };

static int64_t direction_cost(const tdi_cpu_body *body, int group) {
    int64_t overhead = (int64_t)BLOCK_OVERHEAD * body->code->count * (group == ELEMENT ? 4 : 1);
    return tdi_cpu_walk_cost(body->code, group) +
           overhead / tdi_min(body->kernel->extents[group], TDI_CPU_BLOCK);
}

td_status tdi_cpu_run_rows(tdi_cpu_body *body, tdi_arena *arena, td_error *error) {
    const int64_t *extents = body->kernel->extents;
    body->along = direction_cost(body, ROW) < direction_cost(body, ELEMENT) ? ROW : ELEMENT;
    schedule plan = {.body = body, .roles = TDI_NEW(arena, role, body->code->count)};
    if (plan.roles) assign_roles(&plan, arena);
    plan.steps = TDI_NEW(arena, int *, plan.last_pass + 1);
    for (int pass = 0; pass <= plan.last_pass && !arena->failed; pass++) {
        plan.steps[pass] = TDI_NEW(arena, int, body->code->count + 1);
        if (plan.steps[pass]) plan_pass(&plan, pass, plan.steps[pass]);
    }
    if (arena->failed) return tdi_fail_memory(error, "eval");

    for (int64_t row = 0; row < extents[ROW]; row += body->along == ROW ? body->count : 1) {
        body->at[ROW] = row;
        body->count =
            (int)tdi_min(body->along == ROW ? extents[ROW] - row : extents[ELEMENT], body->capacity);
        run_block_of_rows(&plan);
    }
    return TD_OK;
}
