// The ops that Treadle runs: one row of ops.def each.
#pragma once

#include "treadle.h"

/// The newest opset of the standard domain whose rules are known.
enum { TDO_NEWEST_OPSET = 29 };

typedef enum {
    TDO_FOLDS = 1,  ///< Shape arithmetic: with small inputs that the host knows, it runs there.
    TDO_WIDE = 2,   ///< Takes f16 and bf16 as f32, and gives results in the dtype of its first input.
    TDO_VALUES = 4, ///< Gives values, not tensors.
    TDO_RANDOM = 8,
} tdo_op_flag;

struct tdo_call;

/// `inputs` has a letter for each, in lower case if it is optional, and `*` repeats the last:
///
///   T  a tensor, where the op runs            S  a tensor of which only dtype and shape count
///   H  a tensor whose elements the host needs  V  any value: a sequence too, or an empty optional
///   -  an input that Treadle does not take
typedef struct {
    const char *domain, *name;
    int since;
    const char *inputs;
    int outputs; ///< The most; 0 for any number.
    unsigned flags;
    const char *attributes; ///< All that it honours, with spaces between; "name=1" takes only that value.
    td_tensor *(*run)(struct tdo_call *call);
    td_tensor *(*unary)(td_tensor *x);
    td_tensor *(*binary)(td_tensor *a, td_tensor *b);
} tdo_op;

/// NULL past the end.
const tdo_op *tdo_op_at(size_t index);

/// NULL if there is none.
const tdo_op *tdo_find_op(const char *domain, const char *name);

/// What a node that calls one of the model's own functions runs as.
const tdo_op *tdo_function_op(void);

/// The input's letter; 0 past the last.
char tdo_input_letter(const tdo_op *op, size_t index);

/// The place of `word` among `words`, which have spaces between; -1 if it is not there.
int tdo_find_word(const char *words, const char *word);
