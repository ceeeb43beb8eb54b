// The ops of graph/operations.def, as far as the graph needs to know them.
#pragma once

typedef enum {
#define OPERATION(ID, ...) TDI_OPERATION_##ID,
#include "graph/operations.def"
#undef OPERATION
    TDI_OPERATION_COUNT,
} tdi_operation;

typedef enum {
    /// Like a map: a reader may compute just the elements that it needs, as often as it needs them.
    TDI_COST_ELEMENTWISE,
    /// Its last kernel may run inside a reader's. A result that is needed a second time is stored.
    TDI_COST_ONE_PASS,
    /// It never runs twice: every result that something refers to is stored.
    TDI_COST_MANY_PASSES,
} tdi_operation_cost;

typedef struct {
    const char *name;
    tdi_operation_cost cost;
} tdi_operation_row;

extern const tdi_operation_row tdi_operations[TDI_OPERATION_COUNT];
