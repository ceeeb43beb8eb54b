// Finds attention that a program has spelled out, as softmax(scale * queries @ keys + mask) @ values, and
// gives it to the kernels that store no scores. Exported models add casts, and zeros in place of NaN weights.
#include "kernels/attention/attention.h"
#include "lower/lower.h"
#include "ops/contract.h"
#include "ops/reduction.h"

// The most maps between the product and the softmax; and wider values would repeat the scores too often.
enum { MOST_MAPS = 6, MOST_WIDTH = 256 };

typedef struct {
    const tdi_lowerer *lowerer;
    int64_t batch, rows, keys;
    td_dims shape; ///< Of the scores, as the op has them.
} search;

// The scores are `scale` times the product, plus `mask`; either may be NULL.
typedef struct {
    const tdi_node *product;
    td_tensor *scale, *mask;
} linear_form;

// The pending node that an edge gives whole, unless the evaluation needs it for more than `uses` readers.
static const tdi_node *behind(const search *s, const tdi_edge *edge, uint32_t uses) {
    const tdi_member *member = tdi_member_for(s->lowerer, edge->node);
    bool is_private = !member->target && member->uses <= uses && !edge->node->never_fused;
    return is_private && tdi_is_whole(edge) && tdi_dtypes[edge->dtype].compute == TD_F32 ? edge->node : NULL;
}

static bool is_map(const tdi_node *node, tdi_op op) {
    return node && node->kind == TDI_NODE_MAP && node->op == op;
}

static const tdi_node *behind_casts(const search *s, const tdi_edge *edge, uint32_t uses) {
    const tdi_node *node = behind(s, edge, uses);
    for (int maps = 0; is_map(node, TDI_OP_CAST) && maps < MOST_MAPS; maps++)
        node = behind(s, node->inputs, 1);
    return node;
}

// The weights of a node that is where(isnan(weights), 0, weights), or NULL.
static const tdi_edge *guarded_weights(const tdi_node *node) {
    const tdi_node *test =
        node && tdi_node_zeroes_nan(node) && tdi_is_whole(node->inputs) ? node->inputs[0].node : NULL;
    return test && tdi_is_whole(test->inputs) && test->inputs[0].node == node->inputs[2].node
               ? &node->inputs[2]
               : NULL;
}

// The scores whose softmax over the keys a node is, or NULL.
static const tdi_node *scores_of(const search *s, const tdi_node *weights) {
    if (!weights || !tdi_node_is(weights, TDI_OPERATION_SOFTMAX)) return NULL;
    const tdi_reduce_settings *settings = weights->settings;
    const tdi_view *view = &weights->inputs[0].view;
    bool is_over_keys =
        view->rank && settings->axes == 1U << (view->rank - 1) && view->shape[view->rank - 1] == s->keys;
    return is_over_keys && settings->op == TDI_OP_EXP ? behind(s, weights->inputs, 1) : NULL;
}

static td_tensor *as_f32(const search *s, const tdi_edge *edge, td_dims shape) {
    return td_reshape(td_astype(tdi_lowered_edge(s->lowerer, edge), TD_F32), shape);
}

static td_tensor *times(td_tensor *x, td_tensor *scale) { return scale ? td_multiply(x, scale) : x; }

// The one value that an edge repeats, or NULL.
static td_tensor *scalar_of(const search *s, const tdi_edge *edge) {
    tdi_edge first = *edge;
    for (int axis = 0; axis < edge->view.rank; axis++)
        if (edge->view.shape[axis] > 1 && edge->view.strides[axis]) return NULL;
    first.view.rank = 0;
    return as_f32(s, &first, TD_NO_DIMS);
}

// Follows the maps from the scores down to a product. `form` has what those above `node` do to it.
// NOLINTNEXTLINE(misc-no-recursion): `maps` counts down.
static linear_form find_product(const search *s, const tdi_node *node, linear_form form, int maps) {
    if (node && tdi_node_is(node, TDI_OPERATION_CONTRACT)) return (linear_form){node, form.scale, form.mask};
    bool commutes = is_map(node, TDI_OP_ADD) || is_map(node, TDI_OP_MULTIPLY);
    bool is_linear =
        commutes || is_map(node, TDI_OP_SUBTRACT) || is_map(node, TDI_OP_DIVIDE) || is_map(node, TDI_OP_CAST);
    for (int side = 0; is_linear && maps && side <= commutes; side++) {
        linear_form inner = form;
        if (node->op == TDI_OP_ADD || node->op == TDI_OP_SUBTRACT) {
            td_tensor *term = times(as_f32(s, &node->inputs[!side], s->shape), form.scale);
            if (node->op == TDI_OP_SUBTRACT) term = td_negative(term);
            inner.mask = form.mask ? td_add(form.mask, term) : term;
        } else if (node->op != TDI_OP_CAST) {
            td_tensor *factor = scalar_of(s, &node->inputs[!side]);
            if (!factor) continue;
            inner.scale = times(node->op == TDI_OP_DIVIDE ? td_reciprocal(factor) : factor, form.scale);
        }
        inner = find_product(s, behind(s, &node->inputs[side], 1), inner, maps - 1);
        if (inner.product) return inner;
    }
    return (linear_form){0};
}

static int64_t size_of_axes(const tdi_edge *edge, int first, int count) {
    int64_t size = 1;
    for (int axis = first; axis < first + count; axis++) size *= edge->view.shape[axis];
    return size;
}

// Of a batch of matrix products in floats; false for any other.
static bool measure(const tdi_node *product, int64_t *batch, int64_t *rows) {
    const tdi_contraction *axes = product->settings;
    *batch = size_of_axes(product->inputs, 0, axes->batch);
    *rows = size_of_axes(product->inputs, axes->batch, axes->row);
    return axes->depth == 1 && axes->column == 1 && product->dtype == TD_F32 &&
           !tdi_is_quantized(product->inputs[0].dtype) && !tdi_is_quantized(product->inputs[1].dtype);
}

static int64_t last_length(const tdi_edge *edge) { return edge->view.shape[edge->view.rank - 1]; }

// The batch axes of the scores, and then `last`.
static td_dims batched(const search *s, td_dims last) {
    td_dims shape = s->shape;
    shape.count -= 3;
    for (int i = 0; i < last.count; i++) shape.values[shape.count++] = last.values[i];
    return shape;
}

// What an operand was before it was widened.
static td_dtype given_dtype(const tdi_edge *edge) {
    bool widens =
        is_map(edge->node, TDI_OP_CAST) && edge->dtype == TD_F32 && edge->node->inputs[0].dtype == TD_F16;
    return widens ? TD_F16 : edge->dtype;
}

static td_tensor *attend(const search *s, const tdi_node *node, linear_form form, tdi_vacancy vacancy) {
    td_context *context = s->lowerer->context;
    const tdi_edge *queries = &form.product->inputs[0], *keys = &form.product->inputs[1],
                   *values = &node->inputs[1];
    int64_t features = last_length(queries), columns = last_length(values), batch, rows;
    if (!measure(form.product, &batch, &rows) || batch != s->batch || rows != s->rows ||
        last_length(keys) != s->keys || tdi_max(features, columns) > MOST_WIDTH)
        return NULL;
    td_tensor *inputs[TDI_ATTENTION_INPUTS] = {
        times(as_f32(s, queries, batched(s, TD_DIMS(1, rows, features))), form.scale),
        td_swapaxes(as_f32(s, keys, batched(s, TD_DIMS(features, s->keys))), -1, -2),
        as_f32(s, values, batched(s, TD_DIMS(s->keys, columns))),
        td_broadcast_to(form.mask ? form.mask : tdi_constant(context, TD_F32, 0), s->shape),
        td_broadcast_to(tdi_constant_int(context, TD_I32, s->keys), batched(s, TD_DIMS(1, rows))),
    };
    td_tensor *poison;
    if (!tdi_accept("attention", inputs, TDI_ATTENTION_INPUTS, &poison)) return poison;
    tdi_attention_settings settings = {given_dtype(queries),
                                       given_dtype(keys) == given_dtype(values) ? given_dtype(keys) : TD_F32};
    return td_reshape(tdi_attend(inputs, &settings, vacancy), node->meaning->shape);
}

td_tensor *tdi_fuse_attention(const tdi_lowerer *lowerer, const tdi_node *node) {
    const tdi_target *target = lowerer->context->target;
    search s = {.lowerer = lowerer};
    if (!tdi_node_is(node, TDI_OPERATION_CONTRACT) || target->on_host || !target->has_fast_kernels ||
        !measure(node, &s.batch, &s.rows))
        return NULL;
    s.keys = last_length(node->inputs);
    s.shape = tdi_view_shape(&node->inputs[0].view);
    s.shape.count = ((const tdi_contraction *)node->settings)->batch;
    if (s.shape.count + 3 > TD_MAX_RANK || tdi_max(s.rows, s.keys) > 1 << 30) return NULL;
    s.shape.count += 3;
    s.shape = batched(&s, TD_DIMS(1, s.rows, s.keys));

    const tdi_node *weights = behind_casts(&s, node->inputs, 1);
    const tdi_edge *guarded = guarded_weights(weights);
    if (guarded) weights = behind_casts(&s, guarded, 2);
    linear_form form = find_product(&s, scores_of(&s, weights), (linear_form){0}, MOST_MAPS);
    return form.product ? attend(&s, node, form, guarded ? TDI_VACANT_HIDES_NAN : TDI_VACANT_NAN) : NULL;
}
