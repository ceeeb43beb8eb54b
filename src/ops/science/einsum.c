// einsum's notation, and the products that are special cases of it.
#include <string.h>

#include "base/arena.h"
#include "ops/science/network.h"
#include "ops/science/numeric.h"

// A letter is its own label. The axes under an ellipsis have -1, -2, ... from the last.
enum { LETTER_END = 'z' + 1, SHOWN_BYTES = 120 };

typedef struct {
    const char *text, *at;
    int occurrences[LETTER_END];
    int ellipsis_rank; ///< The most axes that an operand's ellipsis covers.
} parser;

typedef struct {
    td_dims letters;
    int ellipsis; ///< How many letters come before it; -1 if there is none.
} subscript;

static bool is_letter(int c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); }

// Reads up to a comma, an arrow or the end.
static td_status read_subscript(parser *reader, subscript *found, td_error *error) {
    *found = (subscript){.ellipsis = -1};
    for (; *reader->at && *reader->at != ',' && strncmp(reader->at, "->", 2) != 0; reader->at++) {
        unsigned char c = (unsigned char)*reader->at;
        if (found->ellipsis < 0 && strncmp(reader->at, "...", 3) == 0) {
            found->ellipsis = found->letters.count;
            reader->at += 2;
        } else if (is_letter(c)) {
            if (found->letters.count == TD_MAX_RANK)
                return tdi_fail(error, TD_ERROR_LIMIT, "einsum: a term of \"%.*s\" has more than %d letters",
                                SHOWN_BYTES, reader->text, TD_MAX_RANK);
            found->letters.values[found->letters.count++] = c;
        } else if (c != ' ') {
            return tdi_fail(error, TD_ERROR_ARGUMENT, "einsum: byte %td of the subscripts is %s",
                            reader->at - reader->text,
                            c == '.' ? "a dot that is not part of a term's one ellipsis"
                                     : "not a letter from a to z or A to Z");
        }
    }
    return TD_OK;
}

static td_dims expand(const subscript *term, int ellipsis_rank) {
    td_dims labels = {0};
    for (int i = 0; i <= term->letters.count; i++) {
        for (int axis = -ellipsis_rank; i == term->ellipsis && axis < 0; axis++)
            labels.values[labels.count++] = axis;
        if (i < term->letters.count) labels.values[labels.count++] = term->letters.values[i];
    }
    return labels;
}

static td_status read_operand(parser *reader, size_t number, td_tensor *x, td_dims *labels, td_error *error) {
    subscript term;
    TDI_TRY(read_subscript(reader, &term, error));
    int covered = td_rank(x) - term.letters.count;
    if (covered < 0 || (covered > 0 && term.ellipsis < 0))
        return tdi_fail(error, TD_ERROR_SHAPE, "einsum: operand %zu has %d letters, but its shape is %s",
                        number, term.letters.count, tdi_show(td_shape(x)).text);
    for (int i = 0; i < term.letters.count; i++) reader->occurrences[term.letters.values[i]]++;
    reader->ellipsis_rank = (int)tdi_max(reader->ellipsis_rank, covered);
    *labels = expand(&term, covered);
    return TD_OK;
}

static td_status read_explicit_output(parser *reader, subscript *output, td_error *error) {
    reader->at += strlen("->");
    TDI_TRY(read_subscript(reader, output, error));
    if (*reader->at) return tdi_fail(error, TD_ERROR_ARGUMENT, "einsum: the output must be one term");
    if (reader->ellipsis_rank && output->ellipsis < 0)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "einsum: the operands have %d axes under \"...\", which the output lacks",
                        reader->ellipsis_rank);
    for (int i = 0; i < output->letters.count; i++) {
        int *occurrences = &reader->occurrences[output->letters.values[i]];
        if (*occurrences <= 0)
            return tdi_fail(error, TD_ERROR_ARGUMENT, "einsum: the output's letter '%c' %s",
                            (char)output->letters.values[i],
                            *occurrences ? "is repeated" : "is on no operand");
        *occurrences = -1;
    }
    return TD_OK;
}

// Without an arrow, the output has the letters that occur once, in ASCII order.
static td_status read_output(parser *reader, td_dims *labels, td_error *error) {
    subscript output = {0};
    int rank = reader->ellipsis_rank;
    if (*reader->at) {
        TDI_TRY(read_explicit_output(reader, &output, error));
        rank += output.letters.count;
    } else {
        for (int c = 0; c < LETTER_END; c++)
            if (reader->occurrences[c] == 1 && ++rank <= TD_MAX_RANK)
                output.letters.values[output.letters.count++] = c;
    }
    if (rank > TD_MAX_RANK)
        return tdi_fail(error, TD_ERROR_LIMIT, "einsum: the output would have %d axes, and the most is %d",
                        rank, TD_MAX_RANK);
    *labels = expand(&output, reader->ellipsis_rank);
    return TD_OK;
}

// Fills `count` + 1 lists of labels, the last for the output.
static td_status parse(const char *subscripts, td_tensor *const *operands, size_t count, td_dims *labels,
                       td_error *error) {
    if (!subscripts) return tdi_fail(error, TD_ERROR_ARGUMENT, "einsum: the subscripts are NULL");
    if (!labels) return tdi_fail_memory(error, "einsum");
    size_t terms = 1;
    for (const char *at = subscripts; *at && *at != '>'; at++) terms += *at == ',';
    if (terms != count)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "einsum: the subscripts have %zu terms, but there are %zu operands", terms, count);
    parser reader = {.text = subscripts, .at = subscripts};
    for (size_t i = 0; i < count; i++) {
        reader.at += i > 0;
        TDI_TRY(read_operand(&reader, i, operands[i], &labels[i], error));
    }
    return read_output(&reader, &labels[count], error);
}

static bool accept_operands(td_tensor *const *operands, size_t count, td_tensor **poison) {
    *poison = NULL;
    if (!operands || !count || !tdi_accept("einsum", operands, count, poison)) return false;
    if (count <= TDI_MOST_TERMS) return true;
    *poison = tdi_refuse(operands[0]->context, TD_ERROR_LIMIT, "einsum: %zu operands are more than %d", count,
                         TDI_MOST_TERMS);
    return false;
}

td_tensor *td_einsum(const char *subscripts, td_tensor *const *operands, size_t count) {
    td_tensor *result;
    if (!accept_operands(operands, count, &result)) return result;
    td_context *context = operands[0]->context;
    td_dims *labels = tdi_alloc(&context->allocator, (count + 1) * sizeof *labels);
    td_error error;
    result = parse(subscripts, operands, count, labels, &error) == TD_OK
                 ? tdi_contract_network("einsum", operands, count, labels, labels[count])
                 : tdi_poison_with(context, &error);
    tdi_free(&context->allocator, labels);
    return result;
}

td_tensor *td_einsum_labels(td_tensor *const *operands, size_t count, const td_dims *labels, td_dims output) {
    td_tensor *poison;
    if (!accept_operands(operands, count, &poison)) return poison;
    td_context *context = operands[0]->context;
    if (!labels) return tdi_refuse(context, TD_ERROR_ARGUMENT, "einsum: the labels are NULL");
    TDI_CHECK(context, tdi_check_list("einsum", "output's labels", output, INT64_MIN, &error));
    for (size_t i = 0; i < count; i++)
        if (labels[i].count != td_rank(operands[i]))
            return tdi_refuse(context, TD_ERROR_SHAPE,
                              "einsum: operand %zu has %d labels, but its shape is %s", i, labels[i].count,
                              tdi_show(td_shape(operands[i])).text);
    return tdi_contract_network("einsum", operands, count, labels, output);
}

td_tensor *td_tensordot(td_tensor *a, td_tensor *b, td_dims a_axes, td_dims b_axes) {
    TDI_ACCEPT("tensordot", a, b);
    td_tensor *const operands[] = {a, b};
    td_dims axes[] = {a_axes, b_axes}, labels[2], output = {0};
    uint32_t summed[2];
    for (int side = 0; side < 2; side++) {
        int rank = labels[side].count = td_rank(operands[side]);
        TDI_CHECK(a->context, tdi_check_axes("tensordot", rank, axes[side], &summed[side], &error));
        for (int axis = 0; axis < rank; axis++) labels[side].values[axis] = side * TD_MAX_RANK + axis;
        if (axes[side].count < 0) axes[side] = labels[side];
        for (int i = 0; i < axes[side].count; i++)
            axes[side].values[i] = (axes[side].values[i] % TD_MAX_RANK + rank) % rank;
    }
    bool match = axes[0].count == axes[1].count;
    for (int i = 0; match && i < axes[0].count; i++) {
        match = td_dim(a, (int)axes[0].values[i]) == td_dim(b, (int)axes[1].values[i]);
        labels[1].values[axes[1].values[i]] = axes[0].values[i];
    }
    if (!match)
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "tensordot: axes %s of %s do not match axes %s of %s",
                          tdi_show(axes[0]).text, tdi_show(td_shape(a)).text, tdi_show(axes[1]).text,
                          tdi_show(td_shape(b)).text);
    int rank = td_rank(a) + td_rank(b) - 2 * axes[0].count;
    if (rank > TD_MAX_RANK)
        return tdi_refuse(a->context, TD_ERROR_LIMIT,
                          "tensordot: the result would have %d axes, and the most is %d", rank, TD_MAX_RANK);
    for (int side = 0; side < 2; side++)
        for (int axis = 0; axis < labels[side].count; axis++)
            if (!(summed[side] >> axis & 1)) output.values[output.count++] = labels[side].values[axis];
    return tdi_contract_network("tensordot", operands, 2, labels, output);
}

static td_tensor *vecdot(td_tensor *a, td_tensor *b, int axis) {
    td_tensor *pair[] = {a, b};
    TDI_CHECK(a->context, tdi_align_vectors("vecdot", pair, axis, &error));
    TDI_ACCEPT("vecdot", pair[0], pair[1]);
    td_dtype dtype = tdi_result_dtype(pair, 2), compute = tdi_dtypes[dtype].compute;
    td_tensor *products =
        td_multiply(tdi_conjugate(td_astype(pair[0], compute)), td_astype(pair[1], compute));
    TDI_ACCEPT("vecdot", products);
    return td_astype(tdi_sum_in_dtype(products, 1u << (td_rank(products) - 1)), dtype);
}

td_tensor *td_vecdot(td_tensor *a, td_tensor *b, int axis) {
    TDI_ACCEPT("vecdot", a, b);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, vecdot(a, b, axis));
}

td_tensor *td_outer(td_tensor *a, td_tensor *b) {
    TDI_ACCEPT("outer", a, b);
    if (td_rank(a) != 1 || td_rank(b) != 1)
        return tdi_refuse(a->context, TD_ERROR_SHAPE, "outer: takes two vectors, not shapes %s and %s",
                          tdi_show(td_shape(a)).text, tdi_show(td_shape(b)).text);
    td_scope scope = td_scope_begin(a->context);
    return td_scope_end(scope, td_multiply(td_expand_dims(a, 1), b));
}
