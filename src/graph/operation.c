#include "graph/operation.h"

const tdi_operation_row tdi_operations[TDI_OPERATION_COUNT] = {
#define OPERATION(ID, name, cost, ...) {#name, TDI_COST_##cost},
#include "graph/operations.def"
#undef OPERATION
};
