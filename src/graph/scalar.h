// The ops that work on one element at a time.
#pragma once

#include "graph/dtype.h"

typedef enum {
#define OP(ID, name, arity, rule, kinds, cost) TDI_OP_##ID,
#include "graph/scalar_ops.def"
#undef OP
    // These take any dtype, and the backends spell them out themselves.
    TDI_OP_CAST,    ///< (x) converted to the result's dtype, or copied if it has that already.
    TDI_OP_BITCAST, ///< (x) as another dtype of the same size.
    TDI_OP_WHERE,   ///< (bool condition, a, b)
    /// (x, bool ok, i64 detail, i64 bound) gives x, and reports a fault with the last two unless ok.
    TDI_OP_REQUIRE,
    /// The caller's own WGSL expression of up to TDI_MAX_OPERANDS operands.
    TDI_OP_EXPRESSION,
    TDI_OP_COUNT,
} tdi_op;

enum { TDI_MAX_OPERANDS = 6 };

/// How the result's dtype follows from the operands'.
typedef enum {
    TDI_RULE_SAME,
    TDI_RULE_TEST,  ///< bool
    TDI_RULE_REAL,  ///< That of a complex operand's parts.
    TDI_RULE_PAIR,  ///< The complex dtype with such parts.
    TDI_RULE_GIVEN, ///< Stated by whoever makes the op.
} tdi_rule;

typedef struct {
    const char *name;
    uint8_t arity, cost;
    tdi_rule rule;
    uint32_t dtypes; ///< Bit d: the op takes operands of dtype d.
} tdi_op_row;

extern const tdi_op_row tdi_ops[TDI_OP_COUNT];

static inline bool tdi_op_takes(tdi_op op, td_dtype dtype) { return (tdi_ops[op].dtypes >> dtype & 1) != 0; }
td_dtype tdi_op_result(tdi_op op, td_dtype operand);

/// What leaves a value as it is under ADD, MULTIPLY, MAXIMUM or MINIMUM. For a float sum that is -0.
tdi_scalar tdi_op_identity(tdi_op op, td_dtype dtype);

/// As a kernel casts: floats round to nearest even, and saturate an integer's range.
tdi_scalar tdi_scalar_cast(td_dtype from, td_dtype to, tdi_scalar value);
