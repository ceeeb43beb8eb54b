#include "plan/kernel.h"

#include <stdio.h>
#include <string.h>

void tdi_kernel_name(const tdi_kernel *kernel, char name[TDI_KERNEL_NAME_BYTES]) {
    enum { MOST_OPS = 4 };
    const char *kind = kernel->kind == TDI_KERNEL_MAP ? "map" : "reduce";
    snprintf(name, TDI_KERNEL_NAME_BYTES, "%s", kernel->signature ? kernel->signature->template->name : kind);
    if (kernel->signature) return;

    bool seen[TDI_OP_COUNT] = {[TDI_OP_CAST] = true};
    const tdi_body *body = kernel->bodies;
    for (int32_t i = 0, named = 0; i < body->count && named <= MOST_OPS; i++) {
        const tdi_value *value = &body->values[i];
        if ((value->kind != TDI_VALUE_OP && value->kind != TDI_VALUE_REDUCE) || seen[value->op]) continue;
        seen[value->op] = true;
        size_t used = strlen(name);
        snprintf(name + used, TDI_KERNEL_NAME_BYTES - used, " %s",
                 named++ < MOST_OPS ? tdi_ops[value->op].name : "...");
    }
}
