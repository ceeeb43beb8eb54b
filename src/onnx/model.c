// A model's life, and what it tells about itself.
#include <stdio.h>
#include <string.h>

#include "onnx/replay.h"

// A graph may take this much memory, whatever its file claims: a real one takes a few times its own bytes.
enum { LEAST_BUDGET = 32 << 20, BUDGET_PER_BYTE = 64, MOST_BUDGET = 512 << 20 };

static void *spend(void *user, void *memory, size_t size) {
    tdo_budget *budget = user;
    if (!size) return tdi_free(budget->beneath, memory), NULL;
    if (size > budget->left) return budget->is_spent = true, NULL;
    budget->left -= size;
    return tdi_resize(budget->beneath, memory, size);
}

td_status tdo_report(const char *path, const td_error *cause, td_error *error) {
    enum { DELETE = 0x7f };
    tdi_fail(error, cause->status, "%s: %s", path ? path : "onnx", cause->message);
    for (char *next = error ? error->message : ""; *next; next++)
        if ((unsigned char)*next < ' ' || *next == DELETE) *next = '?';
    return cause->status;
}

static td_status read_graph(td_onnx *model, td_error *error) {
    td_onnx_desc *desc = &model->source.desc;
    TDI_TRY(tdo_source_open(&model->source, error));
    uint64_t most = desc->size < (MOST_BUDGET - LEAST_BUDGET) / BUDGET_PER_BYTE
                        ? LEAST_BUDGET + BUDGET_PER_BYTE * desc->size
                        : MOST_BUDGET;
    model->budget = (tdo_budget){{spend, &model->budget}, &model->allocator, most, false};
    model->arena.allocator = &model->budget.allocator;
    if (desc->path) desc->path = tdi_arena_copy(&model->arena, desc->path, strlen(desc->path) + 1);
    td_status status = tdo_parse(&model->source, &model->arena, &model->proto, error);
    if (status == TD_OK) status = tdo_link(model, error);
    if (!model->budget.is_spent) return status;
    return tdi_fail(error, TD_ERROR_LIMIT, "the graph, without its weights, takes more than %d MiB",
                    (int)(most >> 20));
}

td_onnx *td_onnx_open(const td_onnx_desc *given, td_error *error) {
    td_onnx_desc desc = {0};
    if (!given || !tdi_read_descriptor(&desc, sizeof desc, given))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "onnx: the descriptor is NULL, or its struct_size is wrong"),
               NULL;
    td_onnx *model = tdi_alloc(&desc.allocator, sizeof *model);
    if (!model) return tdi_fail_memory(error, "onnx"), NULL;
    model->allocator = desc.allocator;
    model->references = 1;
    model->source.desc = desc;
    td_error cause;
    if (read_graph(model, &cause) == TD_OK) return model;
    tdo_report(desc.path, &cause, error);
    td_onnx_close(model);
    return NULL;
}

static td_status check_support(const td_onnx *model, td_error *error) {
    char list[400] = "";
    size_t used = 0, left_out = 0;
    // Ops that are missing altogether need no reason, and so more of them fit.
    for (size_t i = 0; i < model->uses.count; i++) {
        const tdo_op_use *use = &model->uses.items[i];
        if (!use->refusal) continue;
        char item[200];
        int size = snprintf(item, sizeof item, "%s%.40s%s%.60s", used ? ", " : "", use->domain,
                            *use->domain ? "." : "", use->name);
        if (strcmp(use->refusal, "no such op"))
            size += snprintf(item + size, sizeof item - (size_t)size, " (%.80s)", use->refusal);
        if (used + (size_t)size < sizeof list)
            used += (size_t)snprintf(list + used, sizeof list - used, "%s", item);
        else
            left_out++;
    }
    if (left_out)
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "not supported: %s, and %zu more", list, left_out);
    return used ? tdi_fail(error, TD_ERROR_UNSUPPORTED, "not supported: %s", list) : TD_OK;
}

static void unload(td_onnx *model) {
    tdo_forget_replays(model);
    for (size_t i = 0; i < model->steps.count; i++) tdo_forget_fold(model, model->steps.items[i]);
    for (size_t i = 0; i < model->proto.tensors.count; i++) {
        tdo_tensor *tensor = model->proto.tensors.items[i];
        if (tensor) tdo_release(tensor->value), tensor->value = NULL;
    }
    td_release(model->anchor);
    td_release(model->draws);
    td_context_destroy(model->host);
    model->context = model->host = NULL;
    model->anchor = model->draws = NULL;
}

static td_status upload(td_onnx *model, td_context *context, td_error *error) {
    TDI_TRY(check_support(model, error));
    td_context_desc host = {
        .struct_size = sizeof host, .backend = TD_BACKEND_CPU, .allocator = model->allocator};
    if (!(model->host = td_context_create(&host, error))) return error->status;
    model->context = context;
    model->anchor = td_retain(td_zeros(context, TD_I64, TD_NO_DIMS));
    TDI_TRY(td_check(model->anchor, error));
    for (size_t i = 0; i < model->steps.count && !model->draws; i++)
        if (model->steps.items[i]->op->flags & TDO_RANDOM) {
            model->draws = td_retain(td_variable(model->anchor));
            TDI_TRY(td_check(model->draws, error));
        }
    return tdo_upload_tensors(model, context, error);
}

td_status td_onnx_upload(td_onnx *model, td_context *context, td_error *error) {
    if (!model || !context)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "onnx: the %s is NULL", model ? "context" : "model");
    if (model->context) return tdi_fail(error, TD_ERROR_STATE, "onnx: the model is uploaded already");
    td_error cause;
    td_scope scope = td_scope_begin(context);
    td_status status = upload(model, context, &cause);
    td_scope_end(scope, NULL);
    if (status != TD_OK) return unload(model), tdo_report(model->source.desc.path, &cause, error);
    tdo_source_close(&model->source);
    return TD_OK;
}

td_onnx *td_onnx_load(td_context *context, const char *path, td_error *error) {
    td_onnx *model = td_onnx_open(&(td_onnx_desc){.struct_size = sizeof(td_onnx_desc), .path = path}, error);
    if (!model || td_onnx_upload(model, context, error) == TD_OK) return model;
    td_onnx_close(model);
    return NULL;
}

void td_onnx_close(td_onnx *model) {
    if (!model || --model->references) return;
    unload(model);
    tdo_source_close(&model->source);
    tdi_arena_free(&model->arena);
    td_allocator allocator = model->allocator;
    tdi_free(&allocator, model);
}

size_t td_onnx_count(const td_onnx *model, td_onnx_role role) {
    return !model                   ? 0
           : role == TD_ONNX_INPUT  ? model->inputs.count
           : role == TD_ONNX_OUTPUT ? model->proto.graph.outputs.count
           : role == TD_ONNX_WEIGHT ? model->weights.count
                                    : 0;
}

static td_onnx_value describe_port(const tdo_port *port) {
    const tdo_type *type = port->type;
    td_onnx_value value = {
        .name = port->name,
        .type_name = port->container ? port->container
                     : type          ? tdo_type_name(type)
                                     : "any",
        .dtype = type && !type->narrow_bits ? type->dtype : TD_DTYPE_DEFAULT,
        .shape.count = port->has_shape ? (int32_t)port->lengths.count : -1,
        .is_optional = port->is_optional,
    };
    for (size_t axis = 0; axis < port->lengths.count; axis++) {
        value.shape.values[axis] = port->lengths.items[axis];
        value.symbols[axis] = port->symbols.items[axis];
    }
    return value;
}

bool td_onnx_describe(const td_onnx *model, td_onnx_role role, size_t index, td_onnx_value *value) {
    if (!value || index >= td_onnx_count(model, role)) return false;
    td_onnx_value found;
    if (role == TD_ONNX_WEIGHT) {
        const tdo_tensor *tensor = model->weights.items[index].tensor;
        found = (td_onnx_value){.name = tensor->name,
                                .type_name = tdo_type_name(tensor->type),
                                .dtype = tensor->type->dtype,
                                .shape = tensor->shape,
                                .is_optional = true};
    } else {
        found = describe_port(role == TD_ONNX_INPUT ? model->inputs.items[index].port
                                                    : &model->proto.graph.outputs.items[index]);
    }
    tdi_write_descriptor(value, &found, sizeof found);
    return true;
}

td_tensor *td_onnx_weight(td_onnx *model, size_t index) {
    td_context *context = model ? td_context_of(model->anchor) : NULL;
    if (!context) return NULL;
    if (index >= model->weights.count)
        return td_poison(context, TD_ERROR_INDEX, "onnx: there is no such weight");
    tdo_value *value = model->weights.items[index].tensor->value;
    return td_reshape(tdo_on_device(value, context), value->shape);
}

bool td_onnx_describe_op(const td_onnx *model, size_t index, td_onnx_op *op) {
    const tdo_op *row = model ? NULL : tdo_op_at(index);
    if (!op || (model ? index >= model->uses.count : !row)) return false;
    tdo_op_use use =
        row ? (tdo_op_use){row->name, row->domain, NULL, row->since, 0} : model->uses.items[index];
    td_onnx_op found = {0, use.name, use.domain, use.refusal, use.opset, use.count};
    tdi_write_descriptor(op, &found, sizeof found);
    return true;
}

bool td_onnx_metadata(const td_onnx *model, size_t index, const char **key, const char **value) {
    if (!model || index >= model->proto.metadata.count) return false;
    if (key) *key = model->proto.metadata.items[index].key;
    if (value) *value = model->proto.metadata.items[index].value;
    return true;
}

const char *td_onnx_external_file(const td_onnx *model, size_t index) {
    return model && index < model->external_files.count ? model->external_files.items[index] : NULL;
}
