// The order of contraction is the cheapest of all, counted in multiplications, once few terms are left. Until
// then it is greedy: the pair that shrinks the data most.
#include "ops/science/network.h"

#include <math.h>

#include "base/arena.h"
#include "ops/contract.h"
#include "ops/science/numeric.h"

enum { MOST_SEARCHED = 7 };

typedef struct {
    int64_t name, length;
    int uses; ///< By the terms that are left, and by the output.
} label;

// A tensor with a different label, numbered within the network, on each axis. None has length 1.
typedef struct {
    td_tensor *tensor;
    int rank;
    int labels[2 * TD_MAX_RANK]; ///< A product that is only being considered may have too many.
} term;

typedef struct {
    const char *op;
    label *labels;
    term *terms;
    int label_count;
} network;

static int find_label(const network *net, int64_t name) {
    int number = 0;
    while (number < net->label_count && net->labels[number].name != name) number++;
    return number;
}

static int axis_of(const term *x, int number) {
    for (int axis = 0; axis < x->rank; axis++)
        if (x->labels[axis] == number) return axis;
    return -1;
}

static double size_of(const network *net, const term *x) {
    double size = 1;
    for (int axis = 0; axis < x->rank; axis++) size *= (double)net->labels[x->labels[axis]].length;
    return size;
}

static void count_uses(network *net, const term *x, int change) {
    for (int axis = 0; axis < x->rank; axis++) net->labels[x->labels[axis]].uses += change;
}

static td_status read_lengths(network *net, size_t operand, td_tensor *x, const td_dims *names,
                              td_error *error) {
    for (int axis = 0; axis < names->count; axis++) {
        int number = find_label(net, names->values[axis]);
        if (number == net->label_count) net->labels[net->label_count++] = (label){names->values[axis], 1, 0};
        int64_t length = td_dim(x, axis), *known = &net->labels[number].length;
        for (int earlier = 0; earlier < axis; earlier++)
            if (names->values[earlier] == names->values[axis] && td_dim(x, earlier) != length)
                return tdi_fail(error, TD_ERROR_SHAPE,
                                "%s: axes %d and %d of operand %zu have one label, but its shape is %s",
                                net->op, earlier, axis, operand, tdi_show(td_shape(x)).text);
        if (length != 1 && *known != 1 && length != *known)
            return tdi_fail(error, TD_ERROR_SHAPE,
                            "%s: axis %d of operand %zu has length %" PRId64
                            ", but its label has length %" PRId64 " before",
                            net->op, axis, operand, length, *known);
        if (length != 1) *known = length;
    }
    return TD_OK;
}

// A repeated label becomes a diagonal, and an axis of length 1 goes, which leaves nothing to broadcast.
static term term_of(const network *net, td_tensor *x, const td_dims *names) {
    const tdi_view *source = &x->edge.view;
    tdi_view view = {.offset = source->offset};
    term result = {0};
    for (int axis = 0; axis < source->rank; axis++) {
        if (source->shape[axis] == 1) continue;
        int number = find_label(net, names->values[axis]), place = axis_of(&result, number);
        if (place < 0) result.labels[place = result.rank++] = number;
        view.shape[place] = source->shape[axis];
        view.strides[place] += source->strides[axis];
    }
    view.rank = result.rank;
    result.tensor = tdi_view_of(x, x->edge.dtype, &view);
    return result;
}

// A view whose axes have these labels; it repeats along those that `x` lacks.
static td_tensor *arranged(const network *net, const term *x, const term *order) {
    TDI_ACCEPT(net->op, x->tensor);
    tdi_view view = {.rank = order->rank, .offset = x->tensor->edge.view.offset};
    for (int place = 0; place < order->rank; place++) {
        int axis = axis_of(x, order->labels[place]);
        view.shape[place] = net->labels[order->labels[place]].length;
        view.strides[place] = axis < 0 ? 0 : x->tensor->edge.view.strides[axis];
    }
    return tdi_view_of(x->tensor, x->tensor->edge.dtype, &view);
}

static void sum_lone_labels(network *net, term *x) {
    uint32_t mask = 0;
    int kept = 0;
    for (int axis = 0; axis < x->rank; axis++) {
        if (net->labels[x->labels[axis]].uses == 1)
            mask |= 1u << axis;
        else
            x->labels[kept++] = x->labels[axis];
    }
    x->rank = kept;
    if (mask) x->tensor = tdi_sum_in_dtype(x->tensor, mask);
}

typedef enum { BATCH, OWN, DEPTH } role;

// Appends the labels of `x` that have a role in its product with `other`, and returns their number.
static uint8_t append(const network *net, term *list, const term *x, const term *other, role wanted) {
    int before = list->rank;
    for (int axis = 0; axis < x->rank; axis++) {
        int number = x->labels[axis];
        role found = axis_of(other, number) < 0 ? OWN : net->labels[number].uses > 2 ? BATCH : DEPTH;
        if (found == wanted) list->labels[list->rank++] = number;
    }
    return (uint8_t)(list->rank - before);
}

// The labels of a product, and the multiplications that it takes; without end if its rank is too high.
static double product_cost(const network *net, const term *a, const term *b, term *product) {
    term depth = {0};
    product->rank = 0;
    append(net, product, a, b, BATCH);
    append(net, product, a, b, OWN);
    append(net, product, b, a, OWN);
    append(net, &depth, a, b, DEPTH);
    return product->rank > TD_MAX_RANK ? INFINITY : size_of(net, product) * size_of(net, &depth);
}

static void exchange_uses(network *net, const term *a, const term *b, const term *product, int direction) {
    count_uses(net, a, -direction);
    count_uses(net, b, -direction);
    count_uses(net, product, direction);
}

typedef struct {
    int first, second;
} pair;

// The least cost of contracting the first `count` terms, if it is below `bound`. Leaves all as it was.
// NOLINTNEXTLINE(misc-no-recursion): at most MOST_SEARCHED deep.
static double search(network *net, int count, double bound, pair *best) {
    if (count == 1) return 0;
    term *terms = net->terms;
    for (int second = 1; second < count; second++) {
        for (int first = 0; first < second; first++) {
            term a = terms[first], b = terms[second], product;
            double cost = product_cost(net, &a, &b, &product);
            if (cost >= bound) continue;
            exchange_uses(net, &a, &b, &product, 1);
            terms[first] = product;
            terms[second] = terms[count - 1];
            double rest = search(net, count - 1, bound - cost, &(pair){0});
            terms[first] = a;
            terms[second] = b;
            exchange_uses(net, &a, &b, &product, -1);
            if (rest >= bound - cost) continue;
            bound = cost + rest;
            *best = (pair){first, second};
        }
    }
    return bound;
}

// Terms that share no label are joined last, since their product is larger than both.
static pair choose_greedily(const network *net, int count) {
    pair best = {0, 1};
    double least = INFINITY;
    bool best_shares = false;
    for (int second = 1; second < count; second++) {
        for (int first = 0; first < second; first++) {
            const term *a = &net->terms[first], *b = &net->terms[second];
            bool shares = a->rank == 0 || b->rank == 0;
            for (int axis = 0; axis < a->rank && !shares; axis++) shares = axis_of(b, a->labels[axis]) >= 0;
            term product;
            if (shares < best_shares || product_cost(net, a, b, &product) == INFINITY) continue;
            double growth = size_of(net, &product) - size_of(net, a) - size_of(net, b);
            if (shares == best_shares && growth >= least) continue;
            best = (pair){first, second};
            best_shares = shares;
            least = growth;
        }
    }
    return best;
}

static td_tensor *multiply(const network *net, const term *a, const term *b, const term *product) {
    term left = {0}, right = {0};
    tdi_contraction axes = {.batch = append(net, &left, a, b, BATCH)};
    axes.row = append(net, &left, a, b, OWN);
    axes.depth = append(net, &left, a, b, DEPTH);
    append(net, &right, a, b, BATCH);
    append(net, &right, a, b, DEPTH);
    axes.column = append(net, &right, b, a, OWN);
    if (!axes.depth) return td_multiply(arranged(net, a, product), arranged(net, b, product));
    return tdi_contract(arranged(net, a, &left), arranged(net, b, &right), axes);
}

static td_tensor *contract_all(network *net, td_context *context, int count, const term *output) {
    term *terms = net->terms;
    for (; count > 1; count--) {
        pair next = {0, 1};
        if (count > MOST_SEARCHED)
            next = choose_greedily(net, count);
        else
            search(net, count, INFINITY, &next);
        term *a = &terms[next.first], *b = &terms[next.second], product;
        product_cost(net, a, b, &product);
        if (product.rank > TD_MAX_RANK)
            return tdi_refuse(context, TD_ERROR_LIMIT, "%s: a step would have %d axes, and the most is %d",
                              net->op, product.rank, TD_MAX_RANK);
        product.tensor = multiply(net, a, b, &product);
        exchange_uses(net, a, b, &product, 1);
        *a = product;
        *b = terms[count - 1];
    }
    return arranged(net, &terms[0], output);
}

static td_status read_output(network *net, td_dims names, term *output, td_error *error) {
    td_dims shape = {.count = names.count};
    for (int axis = 0; axis < names.count; axis++) {
        int number = find_label(net, names.values[axis]);
        if (number == net->label_count || axis_of(output, number) >= 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "%s: the output's label %" PRId64 " %s", net->op,
                            names.values[axis],
                            number == net->label_count ? "is on no operand" : "is repeated");
        output->labels[output->rank++] = number;
        shape.values[axis] = net->labels[number].length;
    }
    count_uses(net, output, 1);
    return tdi_check_shape(net->op, shape, error);
}

static td_tensor *contract_in(network *net, td_tensor *const *operands, size_t count, const td_dims *labels,
                              td_dims output_names) {
    td_context *context = operands[0]->context;
    if (!net->labels || !net->terms) TDI_CHECK(context, tdi_fail_memory(&error, net->op));
    for (size_t i = 0; i < count; i++)
        TDI_CHECK(context, read_lengths(net, i, operands[i], &labels[i], &error));
    term output = {0};
    TDI_CHECK(context, read_output(net, output_names, &output, &error));
    td_dtype dtype = tdi_result_dtype(operands, count);
    for (size_t i = 0; i < count; i++) {
        td_tensor *x = tdi_convert(net->op, operands[i], dtype);
        TDI_ACCEPT(net->op, x);
        net->terms[i] = term_of(net, x, &labels[i]);
        count_uses(net, &net->terms[i], 1);
    }
    for (size_t i = 0; i < count; i++) sum_lone_labels(net, &net->terms[i]);
    return contract_all(net, context, (int)count, &output);
}

td_tensor *tdi_contract_network(const char *op, td_tensor *const *operands, size_t count,
                                const td_dims *labels, td_dims output) {
    td_context *context = operands[0]->context;
    tdi_arena arena = {.allocator = &context->allocator};
    network net = {op, TDI_NEW(&arena, label, count * TD_MAX_RANK), TDI_NEW(&arena, term, count), 0};
    td_scope scope = td_scope_begin(context);
    td_tensor *result = contract_in(&net, operands, count, labels, output);
    tdi_arena_free(&arena);
    return td_scope_end(scope, result);
}
