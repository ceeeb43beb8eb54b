#include "onnx/table.h"

#include <string.h>

#include "onnx/ops/ops.h"

static td_tensor *run_unary(tdo_call *call) { return call->step->op->unary(call->in[0]); }

// Sum, Max and Min take any number of inputs.
static td_tensor *run_binary(tdo_call *call) {
    td_tensor *result = call->in[0];
    for (size_t i = 1; i < call->count; i++) result = call->step->op->binary(result, call->in[i]);
    return result;
}

static const tdo_op ops[] = {
#define UNARY(name, since, function) {"", #name, since, "T", 1, TDO_FOLDS, "", run_unary, function, NULL},
#define BINARY(name, since, inputs, function)                                                                \
    {"", #name, since, inputs, 1, TDO_FOLDS, "", run_binary, NULL, function},
#define OP(name, ...) {"", #name, __VA_ARGS__, tdo_op_##name, NULL, NULL},
#define MICROSOFT(name, ...) {"com.microsoft", #name, 1, __VA_ARGS__, tdo_microsoft_##name, NULL, NULL},
#include "onnx/ops.def"
};

const tdo_op *tdo_op_at(size_t index) { return index < TDI_COUNT(ops) ? &ops[index] : NULL; }

const tdo_op *tdo_find_op(const char *domain, const char *name) {
    for (size_t i = 0; i < TDI_COUNT(ops); i++)
        if (!strcmp(ops[i].name, name) && !strcmp(ops[i].domain, domain)) return &ops[i];
    return NULL;
}

const tdo_op *tdo_function_op(void) {
    static const tdo_op op = {"", "function", 1, "v*", 0, TDO_VALUES, "", tdo_call_function, NULL, NULL};
    return &op;
}

char tdo_input_letter(const tdo_op *op, size_t index) {
    size_t count = strcspn(op->inputs, "*");
    return index < count ? op->inputs[index] : op->inputs[count] ? op->inputs[count - 1] : '\0';
}

int tdo_find_word(const char *words, const char *word) {
    for (int place = 0; *words; place++) {
        size_t length = strcspn(words, " ");
        if (!strncmp(words, word, length) && !word[length]) return place;
        words += length + (words[length] == ' ');
    }
    return -1;
}
