// What a template's `run` loads and stores through.
#include <string.h>

#include "base/arith.h"
#include "cpu/body.h"

static int find_value(const tdi_body *code, tdi_value_kind kind) {
    int number = 0;
    while (number < code->count - 1 && code->values[number].kind != kind) number++;
    return number;
}

// An input's result, or an output's argument.
static int port_value(const tdi_body *code) {
    return code->result != TDI_NONE ? code->result : find_value(code, TDI_VALUE_ARGUMENT);
}

td_dtype tdi_cpu_port_dtype(const tdi_cpu_call *call, int port) {
    const tdi_body *code = call->ports[port].code;
    return code->values[port_value(code)].dtype;
}

static tdi_cpu_body *aim(tdi_cpu_call *call, int port, const int64_t *at, int along) {
    const tdi_port *layout = &call->kernel->signature->ports[port];
    tdi_cpu_body *body = &call->ports[port];
    for (int i = 0; i < layout->coordinate_count; i++) body->at[layout->groups[i]] = at[i];
    body->along = layout->coordinate_count ? layout->groups[along] : 0;
    return body;
}

static void load_strided(tdi_cpu_call *call, int port, const int64_t *at, int along, int64_t count,
                         char *values, int64_t stride) {
    tdi_cpu_body *body = aim(call, port, at, along);
    const tdi_body *code = body->code;
    int result = port_value(code);
    int64_t size = tdi_dtypes[code->values[result].dtype].size;
    for (int64_t done = 0; done < count; done += body->count, body->at[body->along] += body->count) {
        body->count = (int)tdi_min(count - done, body->capacity);
        if (code->result != TDI_NONE)
            tdi_cpu_evaluate_all(body);
        else
            tdi_cpu_read(body, find_value(code, TDI_VALUE_STORE), body->count, body->registers[result].own);
        tdi_cpu_copy((size_t)size, values + done * stride * size, stride, body->registers[result].data, 1,
                     body->count);
    }
}

void tdi_cpu_load(tdi_cpu_call *call, int port, const int64_t *at, int along, int64_t count, void *values) {
    load_strided(call, port, at, along, count, values, 1);
}

void tdi_cpu_store(tdi_cpu_call *call, int port, const int64_t *at, int along, int64_t count,
                   const void *values) {
    tdi_cpu_body *body = aim(call, port, at, along);
    int argument = port_value(body->code);
    size_t size = tdi_dtypes[body->code->values[argument].dtype].size;
    for (int64_t done = 0; done < count; done += body->count, body->at[body->along] += body->count) {
        body->count = (int)tdi_min(count - done, body->capacity);
        memcpy(body->registers[argument].own, (const char *)values + (size_t)done * size,
               (size_t)body->count * size);
        tdi_cpu_evaluate_all(body);
    }
}

void tdi_cpu_load_tile(tdi_cpu_call *call, int port, const int64_t *at, int down, int64_t rows, int across,
                       int64_t columns, void *values, int64_t pitch) {
    enum { RUN_OVERHEAD = 32 };
    const tdi_port *layout = &call->kernel->signature->ports[port];
    const tdi_body *code = call->ports[port].code;
    int64_t size = tdi_dtypes[tdi_cpu_port_dtype(call, port)].size, from[TDI_MAX_COORDINATES];
    memcpy(from, at, layout->coordinate_count * sizeof *at);
    bool by_columns = tdi_cpu_walk_cost(code, layout->groups[down]) + 1 + RUN_OVERHEAD / rows <
                      tdi_cpu_walk_cost(code, layout->groups[across]) + RUN_OVERHEAD / columns;
    for (int64_t column = 0; by_columns && column < columns; column++, from[across]++)
        load_strided(call, port, from, down, rows, (char *)values + column * size, pitch);
    for (int64_t row = 0; !by_columns && row < rows; row++, from[down]++)
        load_strided(call, port, from, across, columns, (char *)values + row * pitch * size, 1);
}
