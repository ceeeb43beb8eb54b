// From names to slots, and from nodes to steps. Each call of a function gets its own copy of the body.
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "onnx/model.h"

// A graph under way.
typedef struct scope {
    struct scope *outer; ///< Whose names it sees; NULL for a model's or a function's own graph.
    int depth;
    tdi_map names; ///< To slots, as integers.
    const tdo_opsets *opsets;
    const tdo_function *function; ///< That it lies in, or NULL.
    const tdo_step *caller;       ///< Of `function`.
    tdo_step *step;               ///< Under way.
} scope;

typedef struct {
    td_onnx *model;
    tdi_arena *arena;
    tdi_map functions, uses, files;
    td_error *error;
} linker;

static td_status no_memory(linker *l) { return tdi_fail_memory(l->error, "reading the graph"); }

typedef struct {
    char text[1024];
    size_t size;
} triple;

static triple join_names(const char *first, const char *second, const char *third) {
    triple key;
    int size = snprintf(key.text, sizeof key.text, "%.300s\n%.300s\n%.400s", first, second, third);
    key.size = (size_t)size;
    return key;
}

// Counts a node under its op and its refusal, which may be NULL.
static td_status count_use(linker *l, tdo_op_use use) {
    td_onnx *model = l->model;
    triple key = join_names(use.domain, use.name, use.refusal ? use.refusal : "");
    tdi_entry *entry = tdi_map_find(&l->uses, key.text, key.size);
    if (!entry) {
        if (use.refusal) use.refusal = tdi_arena_copy(l->arena, use.refusal, strlen(use.refusal) + 1);
        entry = tdi_map_add(&l->uses, key.text, key.size, (void *)(uintptr_t)model->uses.count);
        if (!entry || l->arena->failed || !TDO_PUSH(l->arena, model->uses, use)) return no_memory(l);
    }
    model->uses.items[(uintptr_t)entry->value].count++;
    return TD_OK;
}

static td_status refuse_type(linker *l, const char *name, const char *role, const char *type) {
    char refusal[80];
    snprintf(refusal, sizeof refusal, "%s of type %s", role, type);
    return count_use(l, (tdo_op_use){.name = name, .domain = "", .refusal = refusal});
}

static td_status define(linker *l, scope *s, const char *name, tdo_step *producer, tdo_slots *slots) {
    td_onnx *model = l->model;
    int32_t slot = *name ? (int32_t)model->slots.count : TDO_NO_SLOT;
    tdi_entry *entry = *name ? tdi_map_find(&s->names, name, strlen(name)) : NULL;
    // An initializer may be the default of an input.
    if (entry && !producer)
        slot = (int32_t)(intptr_t)entry->value;
    else if (entry)
        return tdi_fail(l->error, TD_ERROR_FORMAT, "the value \"%s\" is defined twice", name);
    else if (!*name && !producer)
        return tdi_fail(l->error, TD_ERROR_FORMAT, "an input or an initializer has no name");
    else if (*name && (!tdi_map_add(&s->names, name, strlen(name), (void *)(intptr_t)slot) ||
                       !TDO_PUSH(l->arena, model->slots, ((tdo_slot){.producer = producer}))))
        return no_memory(l);
    return TDO_PUSH(l->arena, *slots, slot) ? TD_OK : no_memory(l);
}

static td_status resolve(linker *l, scope *s, const char *name, tdo_slots *slots) {
    int32_t slot = TDO_NO_SLOT;
    for (; *name && slot == TDO_NO_SLOT; s = s->outer) {
        if (!s)
            return tdi_fail(l->error, TD_ERROR_FORMAT, "the value \"%s\" is used and never defined", name);
        const tdi_entry *entry = tdi_map_find(&s->names, name, strlen(name));
        if (!entry) continue;
        slot = (int32_t)(intptr_t)entry->value;
        if (s->step && !TDO_PUSH(l->arena, s->step->needs, slot)) return no_memory(l);
    }
    return TDO_PUSH(l->arena, *slots, slot) ? TD_OK : no_memory(l);
}

const tdo_attribute *tdo_find_attribute(const tdo_attributes *attributes, const char *name) {
    for (size_t i = 0; i < attributes->count; i++)
        if (!strcmp(attributes->items[i].name, name)) return &attributes->items[i];
    return NULL;
}

static td_status link_graph(linker *l, scope s, const tdo_graph *graph, tdo_body **body);

static td_status link_attributes(linker *l, scope *s, tdo_step *step) {
    for (size_t i = 0; i < step->node->attributes.count; i++) {
        const tdo_attribute *written = &step->node->attributes.items[i], *given = written;
        if (written->reference) {
            if (!s->function)
                return tdi_fail(l->error, TD_ERROR_FORMAT,
                                "the attribute \"%s\" is a reference outside a function", written->name);
            given = tdo_find_attribute(&s->caller->attributes, written->reference);
            if (!given) given = tdo_find_attribute(&s->function->defaults, written->reference);
            if (!given || given->reference) continue;
        }
        tdo_attribute attribute = *given;
        attribute.name = written->name;
        attribute.reference = NULL;
        if (attribute.graph && step->op != tdo_function_op()) {
            scope inner = *s;
            inner.outer = s;
            TDI_TRY(link_graph(l, inner, attribute.graph, &attribute.body));
        }
        if (!TDO_PUSH(l->arena, step->attributes, attribute)) return no_memory(l);
    }
    return TD_OK;
}

static int64_t opset_of(const tdo_opsets *opsets, const char *domain) {
    for (size_t i = 0; i < opsets->count; i++)
        if (!strcmp(opsets->items[i].domain, domain)) return opsets->items[i].version;
    return 0;
}

// Leaves `refusal` empty if Treadle runs the step.
static void find_refusal(const tdo_step *step, char *refusal, size_t size) {
    const tdo_op *op = step->op;
    if (!op) {
        snprintf(refusal, size, "no such op");
        return;
    }
    if (step->opset < op->since)
        snprintf(refusal, size, "opset %" PRId64 " is before %d", step->opset, op->since);
    if (step->opset > TDO_NEWEST_OPSET)
        snprintf(refusal, size, "opset %" PRId64 " is after %d", step->opset, TDO_NEWEST_OPSET);
    for (size_t i = 0; i < step->attributes.count && !*refusal; i++) {
        const tdo_attribute *attribute = &step->attributes.items[i];
        const char *name = attribute->name;
        char setting[80];
        snprintf(setting, sizeof setting, "%.50s=%" PRId64, name, attribute->integer);
        if (tdo_find_word(op->attributes, name) < 0 && tdo_find_word(op->attributes, setting) < 0)
            snprintf(refusal, size, "attribute %s", name);
        else if (!strcmp(name, "format") && !tdo_packed_dtype(attribute->string))
            snprintf(refusal, size, "format %s", attribute->string);
        else if (tdo_find_word("to dtype output_dtype", name) >= 0 && attribute->integer &&
                 !tdo_type_of(attribute->integer)->dtype)
            snprintf(refusal, size, "type %s", tdo_type_name(tdo_type_of(attribute->integer)));
    }
    for (size_t i = 0; i < step->inputs.count && !*refusal; i++)
        if (step->inputs.items[i] != TDO_NO_SLOT && strchr("-", tdo_input_letter(op, i)))
            snprintf(refusal, size, "input %zu", i);
    for (size_t i = (size_t)op->outputs; op->outputs && i < step->outputs.count && !*refusal; i++)
        if (step->outputs.items[i] != TDO_NO_SLOT) snprintf(refusal, size, "output %zu", i);
}

static td_status link_step(linker *l, scope *s, tdo_step *step) {
    const tdo_node *node = step->node;
    s->step = step;
    step->opset = opset_of(s->opsets, node->domain);
    if (!step->opset) step->opset = opset_of(&l->model->proto.opsets, node->domain);
    // ONNX Runtime's optimiser may leave its own domain out of the imports.
    if (!step->opset && *node->domain) step->opset = 1;
    triple key = join_names(node->domain, node->op, node->overload);
    const tdi_entry *entry = tdi_map_find(&l->functions, key.text, key.size);
    const tdo_function *function = entry ? entry->value : NULL;
    step->op = function ? tdo_function_op() : tdo_find_op(node->domain, node->op);
    for (size_t i = 0; i < node->inputs.count; i++)
        TDI_TRY(resolve(l, s, node->inputs.items[i], &step->inputs));
    TDI_TRY(link_attributes(l, s, step));
    if (function) {
        scope inner = {.depth = s->depth, .opsets = &function->opsets, .function = function, .caller = step};
        return link_graph(l, inner, &function->graph, &step->function);
    }
    char refusal[128] = "";
    find_refusal(step, refusal, sizeof refusal);
    return count_use(l, (tdo_op_use){node->op, node->domain, *refusal ? refusal : NULL, step->opset, 0});
}

static td_status link_body(linker *l, scope *s, tdo_body *body) {
    td_onnx *model = l->model;
    const tdo_graph *graph = body->graph;
    body->first_slot = (int32_t)model->slots.count;
    for (size_t i = 0; i < graph->inputs.count; i++)
        TDI_TRY(define(l, s, graph->inputs.items[i].name, NULL, &body->inputs));
    if ((size_t)body->first_slot + graph->inputs.count != model->slots.count)
        return tdi_fail(l->error, TD_ERROR_FORMAT, "two inputs of a graph have one name");
    for (size_t i = 0; i < graph->initializers.count; i++)
        TDI_TRY(define(l, s, graph->initializers.items[i]->name, NULL, &body->initializers));
    // All names come first, since some converters write nodes out of order.
    for (size_t i = 0; i < graph->nodes.count; i++) {
        tdo_step *step = TDI_NEW(l->arena, tdo_step, 1);
        if (!step || !TDO_PUSH(l->arena, body->steps, step)) return no_memory(l);
        step->node = &graph->nodes.items[i];
        step->memo.outputs = TDI_NEW(l->arena, tdo_value *, step->node->outputs.count + 1);
        if (!step->memo.outputs || !TDO_PUSH(l->arena, model->steps, step)) return no_memory(l);
        for (size_t n = 0; n < step->node->outputs.count; n++)
            TDI_TRY(define(l, s, step->node->outputs.items[n], step, &step->outputs));
    }
    body->end_slot = (int32_t)model->slots.count;
    for (size_t i = 0; i < body->steps.count; i++) TDI_TRY(link_step(l, s, body->steps.items[i]));
    s->step = NULL;
    for (size_t i = 0; i < graph->outputs.count; i++)
        TDI_TRY(resolve(l, s, graph->outputs.items[i].name, &body->outputs));
    tdo_rewrite(model, body);
    return tdo_order(model, body, l->error);
}

static td_status link_graph(linker *l, scope s, const tdo_graph *graph, tdo_body **body) {
    if (++s.depth > TDO_MAX_DEPTH)
        return tdi_fail(l->error, TD_ERROR_LIMIT,
                        "graphs and functions are nested more than %d deep, or a function calls itself",
                        TDO_MAX_DEPTH);
    if (!(*body = TDI_NEW(l->arena, tdo_body, 1))) return no_memory(l);
    (*body)->graph = graph;
    s.names = (tdi_map){.allocator = l->arena->allocator};
    td_status status = link_body(l, &s, *body);
    tdi_map_free(&s.names);
    return status;
}

static int by_name(const void *a, const void *b) {
    return strcmp(((const tdo_parameter *)a)->name, ((const tdo_parameter *)b)->name);
}

const tdo_parameter *tdo_find_parameter(const td_onnx *model, const char *name) {
    tdo_parameter key = {.name = name};
    if (!model->parameters.count) return NULL;
    return bsearch(&key, model->parameters.items, model->parameters.count, sizeof key, by_name);
}

// The inputs have the first slots, and the other initializers the next.
static td_status list_parameters(linker *l) {
    td_onnx *model = l->model;
    const tdo_graph *graph = &model->proto.graph;
    for (size_t i = 0; i < graph->inputs.count; i++) {
        const tdo_port *port = &graph->inputs.items[i];
        (void)TDO_PUSH(l->arena, model->parameters, ((tdo_parameter){port->name, (int32_t)i, port, NULL}));
    }
    for (size_t i = 0; i < graph->initializers.count && !l->arena->failed; i++) {
        const tdo_tensor *tensor = graph->initializers.items[i];
        tdo_parameter weight = {tensor->name, model->body->initializers.items[i], NULL, tensor};
        if ((size_t)weight.slot < model->parameters.count)
            model->parameters.items[weight.slot].tensor = tensor;
        else
            (void)TDO_PUSH(l->arena, model->parameters, weight);
        const tdo_slot *slot = &model->slots.items[weight.slot];
        if (tdo_is_float(tensor->type->dtype) && !tensor->type->narrow_bits && tensor->shape.count &&
            slot->is_read && (!slot->sets_shape || tensor->count > TDO_SCALAR_LIMIT))
            (void)TDO_PUSH(l->arena, model->weights, weight);
    }
    for (size_t i = 0; i < model->parameters.count; i++)
        if (!model->parameters.items[i].tensor)
            (void)TDO_PUSH(l->arena, model->inputs, model->parameters.items[i]);
    if (model->parameters.count)
        qsort(model->parameters.items, model->parameters.count, sizeof(tdo_parameter), by_name);
    return l->arena->failed ? no_memory(l) : TD_OK;
}

static td_status check_port(linker *l, const tdo_port *port, const char *role) {
    if (port->container) return refuse_type(l, port->name, role, port->container);
    if (!port->type || (port->type->dtype && !port->type->narrow_bits)) return TD_OK;
    return refuse_type(l, port->name, role, tdo_type_name(port->type));
}

static td_status check_types(linker *l) {
    const td_onnx *model = l->model;
    const tdo_proto *proto = &model->proto;
    for (size_t i = 0; i < model->inputs.count; i++)
        TDI_TRY(check_port(l, model->inputs.items[i].port, "an input"));
    for (size_t i = 0; i < proto->graph.outputs.count; i++)
        TDI_TRY(check_port(l, &proto->graph.outputs.items[i], "an output"));
    for (size_t i = 0; i < proto->tensors.count; i++) {
        const tdo_tensor *tensor = proto->tensors.items[i];
        if (!tensor->type->dtype)
            TDI_TRY(refuse_type(l, tensor->name, "a constant", tdo_type_name(tensor->type)));
    }
    return TD_OK;
}

static td_status list_files(linker *l) {
    td_onnx *model = l->model;
    for (size_t i = 0; i < model->proto.tensors.count; i++) {
        const char *file = model->proto.tensors.items[i]->location;
        if (!file || tdi_map_find(&l->files, file, strlen(file))) continue;
        if (!tdi_map_add(&l->files, file, strlen(file), NULL) ||
            !TDO_PUSH(l->arena, model->external_files, file))
            return no_memory(l);
    }
    return TD_OK;
}

static td_status link_model(linker *l) {
    td_onnx *model = l->model;
    tdo_proto *proto = &model->proto;
    if (proto->has_sparse_initializer)
        return tdi_fail(l->error, TD_ERROR_UNSUPPORTED, "sparse initializers are not supported");
    for (size_t i = 0; i < proto->functions.count; i++) {
        tdo_function *function = &proto->functions.items[i];
        triple key = join_names(function->domain, function->name, function->overload);
        if (tdi_map_find(&l->functions, key.text, key.size))
            return tdi_fail(l->error, TD_ERROR_FORMAT, "the function \"%s\" is defined twice",
                            function->name);
        if (!tdi_map_add(&l->functions, key.text, key.size, function)) return no_memory(l);
    }
    TDI_TRY(link_graph(l, (scope){.opsets = &proto->opsets}, &proto->graph, &model->body));
    tdo_analyse(model, model->body);
    TDI_TRY(list_parameters(l));
    TDI_TRY(list_files(l));
    return check_types(l);
}

td_status tdo_link(td_onnx *model, td_error *error) {
    const td_allocator *allocator = model->arena.allocator;
    linker l = {
        model, &model->arena, {.allocator = allocator}, {.allocator = allocator}, {.allocator = allocator},
        error};
    td_status status = link_model(&l);
    tdi_map_free(&l.functions);
    tdi_map_free(&l.uses);
    tdi_map_free(&l.files);
    return status;
}
