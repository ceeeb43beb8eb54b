// Descriptions of storage, of the pending graph and of generated code. None of them runs anything.
#include <inttypes.h>
#include <string.h>

#include "run/executable.h"
#include "run/text.h"

static td_storage_info storage_info(const td_tensor *x) {
    const tdi_node *node = tdi_node_of(x), *origin = tdi_node_origin(tdi_node_of(x));
    const tdi_storage *storage = origin->storage;
    td_storage_info info = {.is_stored = storage != NULL,
                            .is_imported = x->variable && x->variable->import,
                            .usage =
                                origin->usage | TDI_USAGE_STORAGE | TDI_USAGE_COPY_SRC | TDI_USAGE_COPY_DST,
                            .storage_bytes = (uint64_t)tdi_node_bytes(node)};
    if (!storage) return info;
    const tdi_dtype_row *dtype = &tdi_dtypes[x->edge.dtype];
    info.byte_offset = (uint64_t)(x->edge.view.offset / dtype->block * dtype->size);
    info.usage = storage->segments[0].buffer->usage;
    if (!tdi_on_host(x->context)) info.buffer = storage->segments[0].buffer->handle;
    for (size_t i = 0; i < storage->segment_count; i++) {
        if (storage->segments[i].offset) continue;
        info.buffer_count++;
        info.buffer_bytes += storage->segments[i].buffer->size;
    }
    return info;
}

td_status td_describe_storage(const td_tensor *x, td_storage_info *info, td_error *error) {
    TDI_TRY(tdi_tensor_check(x, "describe_storage", false, error));
    td_storage_info full = storage_info(x);
    tdi_write_descriptor(info, &full, sizeof full);
    return TD_OK;
}

td_text *td_describe(const td_tensor *x, td_error *error) {
    if (tdi_tensor_check(x, "describe", false, error) != TD_OK) return NULL;
    td_storage_info info = storage_info(x);
    tdi_text text = {.allocator = &x->context->allocator};
    tdi_print(&text, "%s %s", td_dtype_name(td_dtype_of(x)), tdi_show(td_shape(x)).text);
    tdi_print(&text, ", strides %s, offset %" PRId64 "; %s%s of %" PRIu64 " bytes",
              tdi_show(td_strides(x)).text, td_offset(x), info.is_stored ? "" : "pending ",
              info.is_imported ? "import"
              : x->variable    ? "variable"
                               : "storage",
              info.storage_bytes);
    if (info.is_stored && tdi_on_host(x->context)) {
        tdi_print(&text, " in host memory");
    } else if (info.is_stored) {
        tdi_print(&text, " in buffer %p", (void *)info.buffer);
        if (info.buffer_count > 1) tdi_print(&text, " and %" PRIu64 " more", info.buffer_count - 1);
        tdi_print(&text, " (%" PRIu64 " bytes; %s)", info.buffer_bytes, tdi_show_usage(info.usage).text);
    }
    return tdi_text_finish(&text, TD_OK, "describe", error);
}

typedef struct {
    td_context *context;
    tdi_pending pending;
    tdi_plan plan;
    tdi_text text;
} forecast;

static void print_work(tdi_text *text, const tdi_node *node) {
    static const char *const kinds[] = {[TDI_NODE_STORED] = "stored",
                                        [TDI_NODE_EMPTY] = "empty",
                                        [TDI_NODE_CONSTANT] = "constant",
                                        [TDI_NODE_IOTA] = "iota",
                                        [TDI_NODE_MAP] = "",
                                        [TDI_NODE_GATHER] = "gather",
                                        [TDI_NODE_REDUCE] = "reduce ",
                                        [TDI_NODE_WRITE] = "write",
                                        [TDI_NODE_TEMPLATE] = "",
                                        [TDI_NODE_OPERATION] = "",
                                        [TDI_NODE_RESULT] = "result of "};
    tdi_print(text, "%s", kinds[node->kind]);
    if (node->kind == TDI_NODE_MAP || node->kind == TDI_NODE_REDUCE)
        tdi_print(text, "%s", tdi_ops[node->op].name);
    if (node->kind == TDI_NODE_TEMPLATE)
        tdi_print(text, "%s", ((const tdi_signature *)node->settings)->template->name);
    if (node->kind == TDI_NODE_OPERATION || node->kind == TDI_NODE_RESULT)
        tdi_print(text, "%s%s", tdi_node_is(node, TDI_OPERATION_REDUCE) ? "reduce " : "",
                  node->meaning->name);
    if (node->meaning && node->size)
        tdi_print(text, "\\n%s%s", td_dtype_name(node->dtype), tdi_show(node->meaning->shape).text);
    else if (!node->meaning)
        tdi_print(text, "\\n%s[%" PRId64 "]", td_dtype_name(node->dtype), node->size);
    if (!node->label) return;
    tdi_print(text, "\\n");
    tdi_append_escaped(text, node->label);
}

static void print_node(forecast *seen, size_t member) {
    const tdi_member *entry = &seen->pending.items[member];
    int32_t slot = seen->plan.outcomes[member].slot;
    tdi_print(&seen->text, "    n%zu [label=\"", member);
    print_work(&seen->text, entry->node);
    if (slot != TDI_NONE)
        tdi_print(&seen->text, "\\n%s %d, %" PRId64 " bytes",
                  seen->plan.slots[slot].kind == TDI_SLOT_TEMPORARY ? "temporary buffer" : "buffer", slot,
                  seen->plan.slots[slot].bytes);
    tdi_print(&seen->text, "\"%s%s];\n", slot != TDI_NONE ? ", shape=box" : "",
              entry->target ? ", penwidth=2" : "");
}

static td_status write_dot(forecast *seen, td_error *error) {
    (void)error;
    tdi_text *text = &seen->text;
    tdi_print(text, "digraph treadle {\n    node [fontname=\"sans-serif\"];\n    edge [fontsize=10];\n");
    for (size_t member = 0; member < seen->pending.count; member++) {
        const tdi_node *node = seen->pending.items[member].node;
        int32_t kernel = seen->plan.outcomes[member].kernel;
        print_node(seen, member);
        // Graphviz merges clusters of one name.
        if (kernel != TDI_NONE)
            tdi_print(text, "    subgraph cluster_%d { label=\"kernel %d\"; n%zu; }\n", kernel, kernel,
                      member);
        for (uint32_t i = 0; i < node->input_count; i++)
            tdi_print(text, "    n%u -> n%zu [label=\"%s\"];\n", node->inputs[i].node->position - 1, member,
                      tdi_show(tdi_view_shape(&node->inputs[i].view)).text);
    }
    tdi_print(text, "}\n");
    return TD_OK;
}

static void print_kernel(void *text, const tdi_pipeline_desc *desc) {
    tdi_print(text, "// ==== %s\n", desc->name);
    tdi_append(text, desc->wgsl, strlen(desc->wgsl));
    tdi_append(text, "\n", 1);
}

static td_status write_wgsl(forecast *seen, td_error *error) {
    if (tdi_on_host(seen->context))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "graph_wgsl: the CPU backend generates no WGSL");
    const tdi_target *target = seen->context->target;
    td_status status = tdi_load_library(seen->context, error);
    for (size_t i = 0; i < seen->plan.kernel_count && status == TD_OK; i++) {
        tdi_text wgsl = {.allocator = &seen->context->allocator};
        tdi_shader shader;
        status = tdi_wgsl_generate(&seen->plan.kernels[i], target, &seen->plan.arena, &wgsl, &shader, error);
        if (status == TD_OK) {
            tdi_library_link(target->library, &wgsl);
            print_kernel(&seen->text, &(tdi_pipeline_desc){.name = shader.name, .wgsl = tdi_string(&wgsl)});
        }
        seen->text.failed |= wgsl.failed;
        tdi_text_free(&wgsl);
    }
    return status;
}

static td_status plan_ahead(forecast *seen, const char *op, td_tensor *const *tensors, size_t count,
                            td_error *error) {
    td_context *context = seen->context;
    tdi_node **targets = tdi_alloc(&context->allocator, count * sizeof(tdi_node *));
    if (!targets) return tdi_fail_memory(error, op);
    for (size_t i = 0; i < count; i++) targets[i] = tdi_node_of(tensors[i]);
    td_status status = tdi_pending_collect(&context->graph, &seen->pending, targets, count, error);
    tdi_free(&context->allocator, targets);
    return status != TD_OK ? status : tdi_plan_for(context, &seen->pending, &seen->plan, &(size_t){0}, error);
}

static td_text *describe_work(const char *op, td_status (*write)(forecast *, td_error *),
                              td_tensor *const *tensors, size_t count, td_error *error) {
    if (!tensors || !count) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: there are no tensors", op), NULL;
    for (size_t i = 0; i < count; i++) {
        if (tdi_tensor_check(tensors[i], op, false, error) != TD_OK) return NULL;
        if (tensors[i]->context != tensors[0]->context)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: tensor %zu is of another context", op, i), NULL;
    }
    const td_allocator *allocator = &tensors[0]->context->allocator;
    forecast seen = {
        .context = tensors[0]->context, .plan.arena.allocator = allocator, .text.allocator = allocator};
    td_status status = plan_ahead(&seen, op, tensors, count, error);
    if (status == TD_OK) status = write(&seen, error);
    tdi_pending_clear(&seen.pending);
    tdi_free(allocator, seen.pending.items);
    tdi_arena_free(&seen.plan.arena);
    return tdi_text_finish(&seen.text, status, op, error);
}

td_text *td_graph_dot(td_tensor *const *tensors, size_t count, td_error *error) {
    return describe_work("graph_dot", write_dot, tensors, count, error);
}

td_text *td_graph_wgsl(td_tensor *const *tensors, size_t count, td_error *error) {
    return describe_work("graph_wgsl", write_wgsl, tensors, count, error);
}

td_text *td_context_wgsl(td_context *context, td_error *error) {
    if (tdi_context_check(context, "context_wgsl", false, error) != TD_OK) return NULL;
    tdi_text text = {.allocator = &context->allocator};
    tdi_gpu_each_pipeline(context->graph.gpu, print_kernel, &text);
    return tdi_text_finish(&text, TD_OK, "context_wgsl", error);
}
