// Puts a hand-written kernel into the graph.
#include <string.h>

#include "kernels/kernels.h"

// Checks a port against its tensor's shape, and notes its groups' extents.
static td_status add_port(tdi_signature *signature, uint32_t number, const tdi_port *port,
                          const td_dims *shape, uint32_t *known, td_error *error) {
    tdi_port *copy = &signature->ports[number];
    int axis = 0;
    bool agrees = true;
    copy->coordinate_count = port->coordinate_count;
    copy->scratch = port->scratch;
    copy->reuse = port->reuse;
    for (int i = 0; i < port->coordinate_count; i++) {
        int group = copy->groups[i] = port->groups[i];
        int64_t extent = 1;
        copy->axes[i] = port->axes[i];
        for (int end = axis + port->axes[i]; axis < end; axis++)
            extent *= axis < shape->count ? shape->values[axis] : 0;
        agrees &= extent > 0 && (!(*known >> group & 1) || signature->extents[group] == extent);
        signature->extents[group] = extent;
        *known |= 1u << group;
    }
    if (agrees && axis == shape->count) return TD_OK;
    return tdi_fail(error, TD_ERROR_SHAPE, "%s: operand %u, of shape %s, does not fit the others",
                    signature->template->name, (unsigned)number, tdi_show(*shape).text);
}

static td_status sign(tdi_signature *signature, const tdi_template_call *call, int64_t *bytes,
                      td_error *error) {
    uint32_t known = 0;
    memset(signature, 0, sizeof *signature);
    signature->template = call->template;
    signature->work = call->work;
    signature->input_count = call->input_count;
    signature->output_count = call->output_count;
    for (int group = 0; group < TDI_MAX_GROUPS; group++) signature->extents[group] = 1;
    for (uint32_t i = 0; i < call->input_count; i++) {
        td_dims shape = td_shape(call->inputs[i].tensor);
        TDI_TRY(add_port(signature, i, &call->inputs[i].port, &shape, &known, error));
    }
    *bytes = 0;
    for (uint32_t i = 0; i < call->output_count; i++) {
        const tdi_output *output = &call->outputs[i];
        TDI_TRY(add_port(signature, call->input_count + i, &output->port, &output->shape, &known, error));
        signature->outputs[i].dtype = output->dtype;
        signature->outputs[i].byte_offset = tdi_round_up(*bytes, 256);
        *bytes =
            signature->outputs[i].byte_offset + tdi_byte_count(output->dtype, tdi_shape_size(&output->shape));
        if (*bytes > INT64_MAX / 4)
            return tdi_fail(error, TD_ERROR_LIMIT, "%s: the outputs are too big", call->template->name);
    }
    return TD_OK;
}

// All outputs together, or with `*is_empty` nothing.
static td_tensor *apply(td_context *context, const tdi_template_call *call, tdi_signature *signature,
                        bool *is_empty) {
    const char *name = call->template->name;
    if (call->input_count + call->output_count > TDI_MAX_PORTS ||
        call->output_count > TDI_COUNT(signature->outputs))
        return tdi_refuse(context, TD_ERROR_LIMIT,
                          "%s: %u inputs and %u outputs are more than a kernel takes", name,
                          (unsigned)call->input_count, (unsigned)call->output_count);
    td_tensor *inputs[TDI_MAX_PORTS], *poison;
    for (uint32_t i = 0; i < call->input_count; i++) inputs[i] = call->inputs[i].tensor;
    if (call->input_count && !tdi_accept(name, inputs, call->input_count, &poison)) return poison;
    if (!context || context->ended) return NULL;
    bool has_elements = false;
    for (uint32_t i = 0; i < call->output_count; i++) {
        TDI_CHECK(context, tdi_check_shape(name, call->outputs[i].shape, &error));
        has_elements |= tdi_shape_size(&call->outputs[i].shape) > 0;
    }
    *is_empty = !has_elements;
    if (*is_empty) return NULL;
    int64_t bytes = 0;
    TDI_CHECK(context, sign(signature, call, &bytes, &error));
    td_dtype dtype = call->output_count == 1 ? call->outputs[0].dtype : TD_U8;
    int64_t size = bytes / tdi_dtypes[dtype].size;
    tdi_node *node = tdi_node_create(&context->graph, TDI_NODE_TEMPLATE, dtype, size, call->input_count,
                                     sizeof *signature + call->settings_size);
    if (!node) return &context->out_of_memory;
    memcpy(node->settings, signature, sizeof *signature);
    if (call->settings_size) memcpy((tdi_signature *)node->settings + 1, call->settings, call->settings_size);
    for (uint32_t i = 0; i < call->input_count; i++) {
        tdi_edge edge = tdi_edge_of(inputs[i]);
        tdi_node_connect(node, &edge);
    }
    return tdi_tensor_of_node(context, node, 1, &size);
}

td_tensor *tdi_apply(td_context *context, const tdi_template_call *call, td_tensor **results) {
    tdi_signature signature;
    bool is_empty = false;
    td_tensor *all = apply(context, call, &signature, &is_empty), *result = all;
    // The first output comes last, and takes over the handle.
    for (uint32_t i = call->output_count; i-- > 0;) {
        const tdi_output *output = &call->outputs[i];
        if (is_empty) {
            result = tdi_empty(context, output->dtype, output->shape);
        } else if (!tdi_is_poison(all) && (results || i == 0)) {
            tdi_view view;
            tdi_view_row_major(&view, output->shape.count, output->shape.values);
            view.offset = signature.outputs[i].byte_offset / tdi_dtypes[output->dtype].size;
            result = i ? tdi_view_of(all, output->dtype, &view) : all;
            if (!i) all->edge = (tdi_edge){all->edge.node, output->dtype, view};
        }
        if (results) results[i] = result;
    }
    return result;
}

td_tensor *tdi_apply_repeatedly(td_context *context, const tdi_template_call *call, int64_t launches) {
    td_tensor *result = tdi_apply(context, call, NULL);
    if (tdi_is_poison(result) || result->edge.node->kind != TDI_NODE_TEMPLATE) return result;
    tdi_signature *signature = result->edge.node->settings;
    signature->work /= (double)launches;
    signature->later_launches = launches - 1;
    return result;
}
