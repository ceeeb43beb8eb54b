// Handles, and the scopes that own them.
#include "run/tensor.h"

#include <string.h>

#include "run/variable.h"

static void let_go_of_value(td_tensor *x) {
    td_context *context = x->context;
    tdi_node_release(&context->graph, x->edge.node);
    if (x->variable) tdi_variable_release(context, x->variable);
    x->variable = NULL;
    x->weak = false;
    x->edge.node = NULL;
    x->edge.dtype = TD_DTYPE_DEFAULT;
    x->edge.view.offset = x->edge.view.rank = 0;
}

// The context's own out-of-memory tensor counts as a reference to the context.
static void hold(td_tensor *x) {
    if (x == &x->context->out_of_memory) x->context->references++;
    x->references++;
}

static void drop(td_tensor *x) {
    td_context *context = x->context;
    if (--x->references && x != &context->out_of_memory) return;
    if (x != &context->out_of_memory) {
        let_go_of_value(x);
        tdi_failure_release(&context->allocator, x->failure);
        *x->link = x->next;
        if (x->next) x->next->link = x->link;
        tdi_free(&context->allocator, x);
    }
    tdi_context_release(context);
}

// A tensor of the innermost scope, with no value yet.
static td_tensor *create(td_context *context) {
    if (!TDI_RESERVE(&context->allocator, context->owned, 1)) return NULL;
    td_tensor *x = tdi_alloc(&context->allocator, sizeof *x);
    if (!x) return NULL;
    x->context = context;
    x->references = 1;
    x->next = context->tensors;
    x->link = &context->tensors;
    if (x->next) x->next->link = &x->next;
    context->tensors = context->owned.items[context->owned.count++] = x;
    context->references++;
    return x;
}

td_tensor *tdi_poison_with(td_context *context, const td_error *error) {
    if (!context || context->ended) return NULL;
    tdi_failure *failure = tdi_failure_create(&context->allocator, error);
    td_tensor *x = failure ? create(context) : NULL;
    if (!x) {
        tdi_failure_release(&context->allocator, failure);
        return &context->out_of_memory;
    }
    x->failure = failure;
    return x;
}

td_tensor *tdi_refuse(td_context *context, td_status status, const char *format, ...) {
    td_error error;
    va_list arguments;
    va_start(arguments, format);
    tdi_vfail(&error, status, format, arguments);
    va_end(arguments);
    return tdi_poison_with(context, &error);
}

td_tensor *td_poison(td_context *context, td_status status, const char *message) {
    return tdi_refuse(context, status == TD_OK ? TD_ERROR_ARGUMENT : status, "%s",
                      message ? message : "poison");
}

td_tensor *tdi_tensor_of_node(td_context *context, tdi_node *node, int rank, const int64_t *shape) {
    td_error error;
    if (node && tdi_limit_depth(context, node, &error) != TD_OK) {
        tdi_node_release(&context->graph, node);
        return tdi_poison_with(context, &error);
    }
    td_tensor *x = node ? create(context) : NULL;
    if (!x) {
        tdi_node_release(&context->graph, node);
        return &context->out_of_memory;
    }
    x->edge.node = node;
    x->edge.dtype = node->dtype;
    tdi_view_row_major(&x->edge.view, rank, shape);
    return x;
}

td_tensor *tdi_tensor_of_variable(td_context *context, tdi_variable *variable, td_dtype dtype,
                                  const tdi_view *view) {
    td_tensor *x = create(context);
    if (!x) return &context->out_of_memory;
    x->variable = variable;
    variable->references++;
    x->edge.dtype = dtype;
    x->edge.view = *view;
    return x;
}

td_tensor *tdi_tensor_of_edge(td_context *context, const tdi_edge *edge) {
    td_tensor *x = create(context);
    if (!x) return &context->out_of_memory;
    x->edge = *edge;
    tdi_node_retain(edge->node);
    return x;
}

td_tensor *tdi_view_of(td_tensor *x, td_dtype dtype, const tdi_view *view) {
    if (tdi_is_poison(x)) return tdi_again(x);
    if (x->variable) return tdi_tensor_of_variable(x->context, x->variable, dtype, view);
    td_tensor *result = create(x->context);
    if (!result) return &x->context->out_of_memory;
    result->edge.node = tdi_node_retain(x->edge.node);
    result->edge.dtype = dtype;
    result->edge.view = *view;
    return result;
}

td_tensor *tdi_again(td_tensor *x) {
    if (!x || x->context->ended || x == &x->context->out_of_memory) return x;
    if (!TDI_PUSH(&x->context->allocator, x->context->owned, x)) return &x->context->out_of_memory;
    x->references++;
    return x;
}

td_scope td_scope_begin(td_context *context) {
    if (!context || context->ended) return (td_scope){0};
    tdi_open_scope scope = {++context->next_scope, context->owned.count};
    // Without room for it, the outer scope owns its tensors.
    return (td_scope){context, TDI_PUSH(&context->allocator, context->scopes, scope) ? scope.id : 0};
}

static void release_from(td_context *context, size_t first) {
    while (context->owned.count > first) drop(context->owned.items[--context->owned.count]);
}

td_tensor *td_scope_end(td_scope scope, td_tensor *keep) {
    td_context *context = scope.context;
    size_t depth = context ? context->scopes.count : 0;
    while (depth && context->scopes.items[depth - 1].id > scope.id) depth--;
    if (!depth || context->scopes.items[depth - 1].id != scope.id) return keep;
    bool keeps = keep && keep->context == context && keep != &context->out_of_memory;
    if (keeps) hold(keep);
    context->scopes.count = depth - 1;
    release_from(context, context->scopes.items[depth - 1].first);
    if (!keeps || TDI_PUSH(&context->allocator, context->owned, keep)) return keep;
    drop(keep);
    return &context->out_of_memory;
}

void tdi_tensors_abandon(td_context *context) {
    context->scopes.count = 0;
    release_from(context, 0);
    for (td_tensor *x = context->tensors; x; x = x->next) {
        let_go_of_value(x);
        if (!x->failure) x->failure = &context->ended_cause;
    }
}

td_tensor *td_retain(td_tensor *x) {
    if (!x) return NULL;
    hold(x);
    x->retained++;
    return x;
}

void td_release(td_tensor *x) {
    if (!x || !x->retained) return;
    x->retained--;
    drop(x);
}

td_tensor *td_detach(td_tensor *x) {
    if (!td_retain(x)) return NULL;
    td_context *context = x->context;
    size_t first = context->scopes.count ? context->scopes.items[context->scopes.count - 1].first : 0;
    for (size_t i = context->owned.count; i > first; i--) {
        if (context->owned.items[i - 1] != x) continue;
        memmove(&context->owned.items[i - 1], &context->owned.items[i],
                (context->owned.count-- - i) * sizeof(td_tensor *));
        x->references--;
        break;
    }
    return x;
}

td_status td_check(const td_tensor *x, td_error *error) {
    if (!x) return tdi_fail(error, TD_ERROR_ARGUMENT, "tensor: an argument is NULL");
    const tdi_failure *failure = x->failure ? x->failure : tdi_node_of(x)->failure;
    return failure ? tdi_pass(error, &failure->error) : TD_OK;
}

td_status tdi_tensor_check(const td_tensor *x, const char *op, bool runs, td_error *error) {
    if (!x)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the tensor, or one that it was made from, is NULL",
                        op);
    TDI_TRY(td_check(x, error));
    return tdi_context_check(x->context, op, runs, error);
}

td_context *td_context_of(const td_tensor *x) { return x && !x->context->ended ? x->context : NULL; }
td_dtype td_dtype_of(const td_tensor *x) { return x ? x->edge.dtype : TD_DTYPE_DEFAULT; }
int td_rank(const td_tensor *x) { return x ? x->edge.view.rank : 0; }
td_dims td_shape(const td_tensor *x) { return x ? tdi_view_shape(&x->edge.view) : TD_NO_DIMS; }
int64_t td_size(const td_tensor *x) { return tdi_is_poison(x) ? 0 : tdi_view_size(&x->edge.view); }
int64_t td_offset(const td_tensor *x) { return x ? x->edge.view.offset : 0; }

int64_t td_dim(const td_tensor *x, int axis) {
    int rank = td_rank(x);
    return axis < -rank || axis >= rank ? 0 : x->edge.view.shape[axis < 0 ? axis + rank : axis];
}

td_dims td_strides(const td_tensor *x) {
    td_dims strides = {.count = td_rank(x)};
    for (int axis = 0; axis < strides.count; axis++) strides.values[axis] = x->edge.view.strides[axis];
    return strides;
}

bool td_shares_storage(const td_tensor *a, const td_tensor *b) {
    return !tdi_is_poison(a) && !tdi_is_poison(b) && a->variable == b->variable &&
           a->edge.node == b->edge.node;
}
