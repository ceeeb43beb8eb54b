// The caller's own WGSL: an expression that fuses, or a kernel on a template whose accessors wrap the ports.
#include <stdio.h>
#include <string.h>

#include "kernels/kernels.h"

enum {
    MOST_OUTPUTS = 8,
    LONGEST_NAME = 40,
    LONGEST_TEXT = 1 << 20,
    ELEMENTS_PER_WORKGROUP = 64,
    MOST_OPERATORS = 1000
};

static td_status check_text(const td_context *context, const char *op, const char *wgsl, td_error *error) {
    if (tdi_on_host(context))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s: this context runs on the CPU backend, which cannot run WGSL", op);
    if (!wgsl) return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the WGSL is NULL", op);
    if (strlen(wgsl) > LONGEST_TEXT)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: the WGSL has %zu bytes, past the limit of %d", op,
                        strlen(wgsl), LONGEST_TEXT);
    return TD_OK;
}

// Returns the last character of the comment that starts at `at`, or NULL if it never ends. Block comments
// nest.
static const char *comment_end(const char *at) {
    if (at[1] == '/') return at + strcspn(at, "\n") - 1;
    for (int depth = 0; *at; at++) {
        int change = at[0] == '/' && at[1] == '*' ? 1 : at[0] == '*' && at[1] == '/' ? -1 : 0;
        at += change != 0;
        if (change && (depth += change) == 0) return at;
    }
    return NULL;
}

// The text goes into generated code, so it must not close what it did not open, nor leave anything open:
// the compiler would blame a line that the caller has never seen.
static td_status check_nesting(const char *op, const char *wgsl, bool is_expression, td_error *error) {
    const char *at = wgsl, *problem = NULL, *opened = NULL;
    for (size_t depth = 0, operators = 0; *at && !problem; at += !problem) {
        if (strchr(";{},", *at)) operators = 0;
        if (at[0] == '/' && (at[1] == '/' || at[1] == '*')) {
            if (comment_end(at))
                at = comment_end(at);
            else
                problem = "a comment is never closed";
        } else if (strchr("+-*/%&|^<>[", *at) && ++operators > MOST_OPERATORS) {
            // naga recurses once for each, until the stack overflows.
            problem = "an expression has more than 1000 operators; give its parts names";
        } else if (is_expression && strchr(";{}", *at)) {
            problem = "one expression is wanted, without statements";
        } else if (*at == (is_expression ? '(' : '{')) {
            if (depth++ == 0) opened = at;
        } else if (*at == (is_expression ? ')' : '}')) {
            if (depth == 0) problem = "a bracket is closed that was not opened";
            if (depth > 0 && --depth == 0) opened = NULL;
        }
    }
    if (!problem && !opened) return TD_OK;
    uint32_t line = 1;
    for (const char *before = wgsl; before < (problem ? at : opened); before++) line += *before == '\n';
    tdi_fail(error, TD_ERROR_COMPILE, "%s: line %u: %s", op, line,
             problem ? problem : "a bracket is never closed");
    error->line = line;
    return TD_ERROR_COMPILE;
}

static const char *without_byte_order_mark(const char *wgsl) {
    return wgsl && strncmp(wgsl, "\xef\xbb\xbf", 3) == 0 ? wgsl + 3 : wgsl;
}

// A weak scalar has no operand to adapt to here, so it takes WGSL's own type for a literal.
static td_tensor *as_operand(const char *op, td_tensor *x) {
    td_dtype dtype = td_dtype_of(x);
    if (!x->weak || dtype == TD_BOOL) return x;
    return tdi_convert(op, x,
                       tdi_is_kind(dtype, TDI_KIND_INTEGER) ? TD_I32
                       : tdi_is_kind(dtype, TDI_KIND_FLOAT) ? TD_F32
                                                            : TD_C64);
}

static td_status check_result_dtype(const char *op, td_dtype dtype, td_error *error) {
    TDI_TRY(tdi_check_dtype(op, dtype, error));
    if (!tdi_is_quantized(dtype)) return TD_OK;
    return tdi_fail(error, TD_ERROR_DTYPE, "%s: a result cannot be %s", op, td_dtype_name(dtype));
}

td_tensor *td_expression(const char *wgsl, td_dtype dtype, td_tensor *const *operands, size_t count) {
    td_tensor *refused, *converted[TDI_MAX_OPERANDS];
    if (!operands || !count) return NULL;
    if (!tdi_accept("expression", operands, count, &refused)) return refused;
    td_context *context = operands[0]->context;
    if (count > TDI_MAX_OPERANDS)
        return tdi_refuse(context, TD_ERROR_LIMIT, "expression: %zu operands are past the limit, %d", count,
                          TDI_MAX_OPERANDS);
    wgsl = without_byte_order_mark(wgsl);
    TDI_CHECK(context, check_text(context, "expression", wgsl, &error));
    TDI_CHECK(context, check_nesting("expression", wgsl, true, &error));
    if (dtype == TD_DTYPE_DEFAULT) dtype = tdi_value_dtype(tdi_result_dtype(operands, count));
    TDI_CHECK(context, check_result_dtype("expression", dtype, &error));
    td_scope scope = td_scope_begin(context);
    for (size_t i = 0; i < count; i++) converted[i] = as_operand("expression", operands[i]);
    if (!tdi_accept("expression", converted, count, &refused)) return td_scope_end(scope, refused);
    return td_scope_end(
        scope, tdi_elementwise_with(TDI_OP_EXPRESSION, dtype, converted, count, wgsl, strlen(wgsl) + 1));
}

typedef struct {
    char name[LONGEST_NAME + 4];
    td_dtype dtype;
    uint32_t flags;
    int32_t rank, size, offset, shape[TD_MAX_RANK], strides[TD_MAX_RANK];
} argument;

/// The template's settings. The caller's text follows the last argument.
typedef struct {
    char name[LONGEST_NAME + 4];
    uint32_t grid[3]; ///< Zeros for a kernel of elements.
    uint32_t input_count, count;
    argument arguments[];
} settings;

static const char *text_of(const settings *kernel) { return (const char *)&kernel->arguments[kernel->count]; }

typedef struct {
    tdi_setup *setup;
    const char *wgsl;
    const argument *tensor;
    int port;
} accessors;

// Only what the text mentions is declared, since each accessor costs uniforms or compile time.
static bool mentions(const accessors *of, const char *prefix, const char *suffix) {
    char name[LONGEST_NAME + 32];
    snprintf(name, sizeof name, "%s%s%s", prefix, of->tensor->name, suffix);
    return strstr(of->wgsl, name) != NULL;
}

// Defines $key as "before0after, before1after, ...", one for each axis.
static void define_list(const accessors *of, const char *key, const char *before, const char *after) {
    char list[TD_MAX_RANK * 48] = "";
    for (int axis = 0, used = 0; axis < of->tensor->rank; axis++)
        used += snprintf(list + used, sizeof list - (size_t)used, "%s%d%s, ", before, axis, after);
    tdi_setup_define(of->setup, key, list);
}

static void define_uniforms(const accessors *of, const char *key, const int32_t *values, bool wanted) {
    char name[48], prefix[48];
    for (int axis = 0; wanted && axis < of->tensor->rank; axis++) {
        snprintf(name, sizeof name, "%s%d_%d", key, of->port, axis);
        tdi_setup_uniform(of->setup, name, values[axis]);
    }
    snprintf(prefix, sizeof prefix, "parameters.%s%d_", key, of->port);
    define_list(of, key, prefix, "");
}

static void define_number(const accessors *of, const char *key, int value) {
    char text[16];
    snprintf(text, sizeof text, "%d", value);
    tdi_setup_define(of->setup, key, text);
}

static void define_atomics(const accessors *of) {
    static const char *const ops[][2] = {{"add", "Add"},          {"max", "Max"}, {"min", "Min"},
                                         {"and", "And"},          {"or", "Or"},   {"xor", "Xor"},
                                         {"exchange", "Exchange"}};
    for (size_t i = 0; i < TDI_COUNT(ops); i++) {
        char prefix[24];
        snprintf(prefix, sizeof prefix, "atomic_%s_", ops[i][0]);
        bool compares = ops[i][0][0] == 'm';
        if (!mentions(of, prefix, "") || (compares && of->tensor->dtype != TD_U32)) continue;
        tdi_port_atomic(of->setup, of->port, ops[i][1]);
        tdi_setup_define(of->setup, "verb", prefix);
        tdi_setup_define(of->setup, "operation", ops[i][1]);
        tdi_setup_include(of->setup, "kernels/custom/atomic.wgsl");
    }
}

static void declare_accessors(const accessors *of, bool is_output) {
    const argument *tensor = of->tensor;
    bool by_axes = mentions(of, "load_", "_at") || mentions(of, "store_", "_at");
    bool has_shape = by_axes || mentions(of, "shape_", ""), has_strides = mentions(of, "stride_", "");
    char uniform[32];
    snprintf(uniform, sizeof uniform, "size%d", of->port);
    tdi_setup_uniform(of->setup, uniform, tensor->size);
    snprintf(uniform, sizeof uniform, "origin%d", of->port);
    tdi_setup_uniform(of->setup, uniform, tensor->offset);
    define_uniforms(of, "shape", tensor->shape, has_shape);
    define_uniforms(of, "strides", tensor->strides, has_strides);
    define_list(of, "declared", "i", ": u32");
    define_list(of, "indices", "i", "");
    tdi_setup_define(of->setup, "name", tensor->name);
    tdi_setup_dtype(of->setup, "T", tensor->dtype);
    define_number(of, "port", of->port);
    define_number(of, "rank", tensor->rank);
    define_number(of, "hasShape", has_shape);
    define_number(of, "hasStrides", has_strides);
    define_number(of, "byAxes", by_axes);
    define_number(of, "loads",
                  !(tensor->flags & TD_OUTPUT_STORED_ONCE) &&
                      (mentions(of, "load_", "") || mentions(of, "scalar_", "")));
    define_number(of, "stores", is_output && mentions(of, "store_", ""));
    define_number(of, "narrows", tdi_dtypes[tensor->dtype].compute != tensor->dtype);
    tdi_setup_include(of->setup, "kernels/custom/accessors.wgsl");
    if (tensor->flags & TD_OUTPUT_ATOMIC) define_atomics(of);
}

static td_status configure(tdi_setup *setup, td_error *error) {
    (void)error;
    const settings *kernel = setup->settings;
    tdi_setup_name(setup, kernel->name);
    if (strstr(text_of(kernel), "SUBGROUPS")) tdi_setup_subgroups(setup);
    tdi_setup_user_text(setup, text_of(kernel));
    for (uint32_t i = 0; i < kernel->count; i++)
        declare_accessors(&(accessors){setup, text_of(kernel), &kernel->arguments[i], (int)i},
                          i >= kernel->input_count);
    if (kernel->grid[0]) {
        tdi_setup_grid(setup, kernel->grid[0], kernel->grid[1], kernel->grid[2]);
        return TD_OK;
    }
    int32_t elements = kernel->arguments[kernel->input_count].size;
    tdi_setup_uniform(setup, "elements", elements);
    tdi_setup_constant(setup, "ELEMENTS_PER_WORKGROUP", ELEMENTS_PER_WORKGROUP);
    tdi_setup_workgroups(setup, tdi_ceil_divide(elements, ELEMENTS_PER_WORKGROUP));
    tdi_setup_include(setup, "kernels/custom/elements.wgsl");
    return TD_OK;
}

// The caller's names start with a letter, so these cannot clash with them.
static const char *const port_names[TDI_MAX_PORTS] = {"0",  "1",  "2",  "3",  "4",  "5",  "6",
                                                      "7",  "8",  "9",  "10", "11", "12", "13",
                                                      "14", "15", "16", "17", "18", "19"};
static const tdi_template custom_template = {
    .name = "custom", .port_names = port_names, .configure = configure, .clears_scratch = true};

static bool is_name(const char *name) {
    static const char letters[] = "0123456789_abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ";
    return name && *name && !memchr(letters, *name, 11) && strlen(name) <= LONGEST_NAME &&
           !name[strspn(name, letters)];
}

static td_status add_argument(settings *kernel, const char *name, td_dtype dtype, const tdi_view *view,
                              td_error *error) {
    if (!is_name(name))
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "%s: tensor %u needs a name of up to %d letters, digits and underscores that starts "
                        "with a letter",
                        kernel->name, kernel->count, LONGEST_NAME);
    for (uint32_t i = 0; i < kernel->count; i++)
        if (strcmp(kernel->arguments[i].name, name) == 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: two tensors are named %s", kernel->name, name);
    if (tdi_view_size(view) > INT32_MAX)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "%s: %s has %" PRId64 " elements, and a kernel indexes fewer than 2^31", kernel->name,
                        name, tdi_view_size(view));
    argument *made = &kernel->arguments[kernel->count++];
    memcpy(made->name, name, strlen(name));
    made->dtype = tdi_value_dtype(dtype);
    made->rank = view->rank;
    made->size = (int32_t)tdi_view_size(view);
    made->offset = (int32_t)view->offset;
    for (int axis = 0; axis < view->rank; axis++) {
        made->shape[axis] = (int32_t)view->shape[axis];
        made->strides[axis] = (int32_t)view->strides[axis];
    }
    return TD_OK;
}

// Each tensor is one coordinate, of a group of its own. An empty one is stood in for by a single element.
static tdi_port port_for(uint32_t number, const argument *tensor) {
    return (tdi_port){.coordinate_count = 1,
                      .groups = {(uint8_t)number},
                      .axes = {(uint8_t)(tensor->size ? tensor->rank : 0)}};
}

static td_status add_input(td_context *context, settings *kernel, const td_kernel_input *given,
                           tdi_input *input, td_error *error) {
    TDI_TRY(td_check(given->tensor, error));
    if (given->tensor->context != context)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: input %u is of another context", kernel->name,
                        kernel->count);
    td_tensor *x = as_operand(kernel->name, given->tensor);
    TDI_TRY(td_check(x, error));
    TDI_TRY(add_argument(kernel, given->name, td_dtype_of(x), &x->edge.view, error));
    const argument *added = &kernel->arguments[kernel->input_count];
    *input = (tdi_input){added->size ? x : tdi_constant(context, added->dtype, 0),
                         port_for(kernel->input_count++, added)};
    return TD_OK;
}

static td_status add_output(settings *kernel, const td_kernel_output *given, tdi_output *output,
                            td_error *error) {
    TDI_TRY(check_result_dtype(kernel->name, given->dtype, error));
    TDI_TRY(tdi_check_shape(kernel->name, given->shape, error));
    if (given->flags && given->flags != TD_OUTPUT_STORED_ONCE && given->flags != TD_OUTPUT_ATOMIC)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: an output cannot have the flags 0x%x", kernel->name,
                        given->flags);
    if (given->flags == TD_OUTPUT_ATOMIC && given->dtype != TD_I32 && given->dtype != TD_U32)
        return tdi_fail(error, TD_ERROR_DTYPE, "%s: an atomic output is int32 or uint32, not %s",
                        kernel->name, td_dtype_name(given->dtype));
    tdi_view view;
    tdi_view_row_major(&view, given->shape.count, given->shape.values);
    TDI_TRY(add_argument(kernel, given->name, given->dtype, &view, error));
    argument *added = &kernel->arguments[kernel->count - 1];
    added->flags = given->flags;
    *output = (tdi_output){given->dtype, added->size ? given->shape : TD_NO_DIMS,
                           port_for(kernel->count - 1, added)};
    output->port.scratch = given->flags != TD_OUTPUT_STORED_ONCE;
    return TD_OK;
}

static td_status read_grid(const td_context *context, settings *kernel, td_dims grid, td_error *error) {
    if (grid.count < 0 || grid.count > 3)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the grid has %d axes, and may have three",
                        kernel->name, grid.count);
    for (int axis = 0; axis < 3 && grid.count; axis++) {
        int64_t length = axis < grid.count ? grid.values[axis] : 1;
        if (length < 0 || length > context->info.limits.workgroups_per_axis)
            return tdi_fail(error, length < 0 ? TD_ERROR_ARGUMENT : TD_ERROR_LIMIT,
                            "%s: the grid %s must have from 0 to %u workgroups on each axis", kernel->name,
                            tdi_show(grid).text, context->info.limits.workgroups_per_axis);
        kernel->grid[axis] = (uint32_t)length;
    }
    return TD_OK;
}

static td_status apply(td_context *context, const td_kernel_desc *desc, settings *kernel,
                       size_t settings_size, td_tensor **results, td_error *error) {
    tdi_input inputs[TDI_MAX_PORTS];
    tdi_output outputs[MOST_OUTPUTS];
    snprintf(kernel->name, sizeof kernel->name, "%s", desc->name ? desc->name : "custom");
    TDI_TRY(check_nesting(kernel->name, desc->wgsl, false, error));
    TDI_TRY(read_grid(context, kernel, desc->grid, error));
    for (size_t i = 0; i < desc->input_count; i++)
        TDI_TRY(add_input(context, kernel, &desc->inputs[i], &inputs[i], error));
    for (size_t i = 0; i < desc->output_count; i++)
        TDI_TRY(add_output(kernel, &desc->outputs[i], &outputs[i], error));
    memcpy(&kernel->arguments[kernel->count], desc->wgsl, strlen(desc->wgsl));

    const argument *made = &kernel->arguments[kernel->input_count];
    bool runs = desc->grid.count ? kernel->grid[0] && kernel->grid[1] && kernel->grid[2] : made->size > 0;
    tdi_template_call call = {
        &custom_template, inputs,        outputs, kernel->input_count, (uint32_t)desc->output_count,
        kernel,           settings_size, 0};
    if (runs) TDI_TRY(td_check(tdi_apply(context, &call, results), error));
    for (size_t i = 0; i < desc->output_count; i++)
        if (!runs || !made[i].size) results[i] = td_zeros(context, made[i].dtype, desc->outputs[i].shape);
    return TD_OK;
}

static td_status build(td_context *context, const td_kernel_desc *desc, td_tensor **results,
                       td_error *error) {
    TDI_TRY(tdi_context_check(context, "custom", false, error));
    TDI_TRY(check_text(context, "custom", desc->wgsl, error));
    if (!desc->outputs || !desc->output_count || (desc->input_count && !desc->inputs))
        return tdi_fail(error, TD_ERROR_ARGUMENT, "custom: there is no output, or a list is NULL");
    if (desc->output_count > MOST_OUTPUTS || desc->input_count > TDI_MAX_PORTS - desc->output_count)
        return tdi_fail(error, TD_ERROR_LIMIT,
                        "custom: %zu inputs and %zu outputs are past the limit of %d outputs and %d in all",
                        desc->input_count, desc->output_count, MOST_OUTPUTS, TDI_MAX_PORTS);
    size_t size = sizeof(settings) + (desc->input_count + desc->output_count) * sizeof(argument) +
                  strlen(desc->wgsl) + 1;
    settings *kernel = tdi_alloc(&context->allocator, size);
    if (!kernel) return tdi_fail_memory(error, "custom");
    td_status status = apply(context, desc, kernel, size, results, error);
    tdi_free(&context->allocator, kernel);
    return status;
}

td_tensor *td_custom(td_context *context, const td_kernel_desc *given, td_tensor **results) {
    td_kernel_desc desc;
    td_tensor *made[MOST_OUTPUTS] = {0};
    td_error error;
    bool readable = tdi_read_descriptor(&desc, sizeof desc, given) && given;
    if (!readable)
        tdi_fail(&error, TD_ERROR_ARGUMENT, "custom: the descriptor is NULL, or its struct_size is wrong");
    desc.wgsl = without_byte_order_mark(desc.wgsl);
    bool built = readable && build(context, &desc, made, &error) == TD_OK;
    td_tensor *poison = built || !context ? NULL : tdi_poison_with(context, &error);
    for (size_t i = 0; results && i < desc.output_count; i++) results[i] = built ? made[i] : poison;
    return built ? made[0] : poison;
}
