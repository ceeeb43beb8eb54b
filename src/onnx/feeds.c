#include "onnx/feeds.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char text[256];
    size_t used;
} line;

static void TDI_PRINTF(2, 3) append(line *self, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    if (self->used < sizeof self->text)
        self->used +=
            (size_t)vsnprintf(self->text + self->used, sizeof self->text - self->used, format, arguments);
    va_end(arguments);
}

// As in "int64 (batch, 128)".
static line wanted_by(const tdo_parameter *parameter) {
    line wanted = {0};
    const tdo_port *port = parameter->port;
    if (!port) {
        append(&wanted, "%s %s", tdo_type_name(parameter->tensor->type),
               tdi_show(parameter->tensor->shape).text);
        return wanted;
    }
    append(&wanted, "%s%s", port->type ? tdo_type_name(port->type) : "any dtype",
           port->has_shape ? " (" : "");
    for (size_t axis = 0; axis < port->lengths.count; axis++) {
        const char *symbol = port->symbols.items[axis], *comma = axis ? ", " : "";
        if (port->lengths.items[axis] < 0)
            append(&wanted, "%s%s", comma, symbol ? symbol : "?");
        else
            append(&wanted, "%s%" PRId64, comma, port->lengths.items[axis]);
    }
    if (port->has_shape) append(&wanted, "%s)", port->lengths.count == 1 ? "," : "");
    return wanted;
}

// Lengths that share a name are not compared: exporters reuse names for lengths that differ.
static bool fits(const tdo_parameter *parameter, td_dims shape) {
    const tdo_port *port = parameter->port;
    if (port && !port->has_shape) return true;
    const int64_t *lengths = port ? port->lengths.items : parameter->tensor->shape.values;
    if (shape.count != (port ? (int32_t)port->lengths.count : parameter->tensor->shape.count)) return false;
    for (int axis = 0; axis < shape.count; axis++)
        if (lengths[axis] >= 0 && lengths[axis] != shape.values[axis]) return false;
    return true;
}

static td_status check_feed(const td_onnx *model, const tdo_parameter *parameter, const td_onnx_feed *feed,
                            td_error *error) {
    td_tensor *x = feed->tensor;
    td_error cause;
    if (x && td_check(x, &cause) != TD_OK)
        return tdi_fail(error, cause.status, "the input \"%s\": %s", feed->name, cause.message);
    if (x && td_context_of(x) != model->context)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the input \"%s\" is on another device than the model",
                        feed->name);
    td_dtype dtype = x ? td_dtype_of(x) : feed->dtype;
    td_dims shape = x ? td_shape(x) : feed->shape;
    int64_t count = tdo_element_count(shape);
    if (!x && (count < 0 || !td_dtype_name(dtype) || (uint64_t)count * td_dtype_size(dtype) != feed->size ||
               (feed->size && !feed->data)))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "the input \"%s\" has no tensor, and no data of the size of its dtype and shape",
                        feed->name);
    const tdo_type *type = parameter->port ? parameter->port->type : parameter->tensor->type;
    bool is_of_type = type ? type->dtype == dtype && !type->narrow_bits : td_dtype_block(dtype) == 1;
    if (is_of_type && fits(parameter, shape)) return TD_OK;
    return tdi_fail(error, is_of_type ? TD_ERROR_SHAPE : TD_ERROR_DTYPE,
                    "the input \"%s\" wants %s, not %s %s", feed->name, wanted_by(parameter).text,
                    td_dtype_name(dtype), tdi_show(shape).text);
}

static td_status refuse_name(const td_onnx *model, const char *name, td_error *error) {
    line names = {0};
    for (size_t i = 0; i < model->inputs.count; i++)
        append(&names, "%s%s", i ? ", " : "", model->inputs.items[i].name);
    return tdi_fail(error, TD_ERROR_ARGUMENT, "the model has no input \"%s\"; it has %s", name,
                    names.used ? names.text : "none");
}

static td_status check_each(const td_onnx *model, const td_onnx_feed *feeds, size_t count, bool *is_fed,
                            td_error *error) {
    for (size_t i = 0; i < count; i++) {
        if (!feeds || !feeds[i].name) return tdi_fail(error, TD_ERROR_ARGUMENT, "feed %zu has no name", i);
        const tdo_parameter *parameter = tdo_find_parameter(model, feeds[i].name);
        if (!parameter) return refuse_name(model, feeds[i].name, error);
        if (is_fed[parameter->slot])
            return tdi_fail(error, TD_ERROR_ARGUMENT, "the input \"%s\" is given twice", feeds[i].name);
        is_fed[parameter->slot] = true;
        TDI_TRY(check_feed(model, parameter, &feeds[i], error));
    }
    for (size_t i = 0; i < model->inputs.count; i++) {
        const tdo_parameter *input = &model->inputs.items[i];
        if (!is_fed[input->slot] && !input->port->is_optional)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "the input \"%s\" is missing; it wants %s", input->name,
                            wanted_by(input).text);
    }
    return TD_OK;
}

td_status tdo_check_feeds(const td_onnx *model, const td_onnx_feed *feeds, size_t count, td_error *error) {
    bool *is_fed = tdi_alloc(&model->allocator, model->parameters.count + 1);
    td_status status =
        is_fed ? check_each(model, feeds, count, is_fed, error) : tdi_fail_memory(error, "run");
    tdi_free(&model->allocator, is_fed);
    return status;
}

bool tdo_feed_stays_on_host(const td_onnx *model, const td_onnx_feed *feed) {
    return !feed->tensor && model->slots.items[tdo_find_parameter(model, feed->name)->slot].sets_shape &&
           tdo_element_count(feed->shape) <= TDO_SHAPE_LIMIT;
}

static td_status bind(td_onnx *model, const td_onnx_feed *feed, tdo_value **value, td_error *error) {
    td_tensor *x = feed->tensor;
    if (tdo_feed_stays_on_host(model, feed)) {
        *value = tdo_value_of_bytes(&model->allocator, feed->dtype, feed->shape, feed->data);
    } else {
        x = !x ? td_from_host(model->context, feed->dtype, feed->shape, feed->data, feed->size)
            : td_is_variable(x) ? td_snapshot(x)
                                : td_astype(x, td_dtype_of(x)); // A weak scalar becomes a firm one.
        TDI_TRY(td_check(x, error));
        *value = tdo_value_of_tensor(&model->allocator, x);
    }
    return *value ? TD_OK : tdi_fail_memory(error, "run");
}

td_status tdo_bind_feeds(td_onnx *model, const td_onnx_feed *feeds, size_t count, tdo_value ***fed,
                         td_error *error) {
    if (!(*fed = tdi_alloc(&model->allocator, (model->parameters.count + 1) * sizeof **fed)))
        return tdi_fail_memory(error, "run");
    td_status status = TD_OK;
    td_scope scope = td_scope_begin(model->context);
    for (size_t i = 0; i < count && status == TD_OK; i++)
        status = bind(model, &feeds[i], &(*fed)[tdo_find_parameter(model, feeds[i].name)->slot], error);
    td_scope_end(scope, NULL);
    if (status != TD_OK) tdo_unbind_feeds(model, *fed), *fed = NULL;
    return status;
}

void tdo_unbind_feeds(td_onnx *model, tdo_value **fed) {
    for (size_t i = 0; fed && i < model->parameters.count; i++) tdo_release(fed[i]);
    tdi_free(&model->allocator, fed);
}
