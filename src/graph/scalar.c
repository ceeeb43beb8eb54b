#include "graph/scalar.h"

#include <string.h>

enum {
    TAKES_I = (2 << TD_U64) - (1 << TD_I8),
    TAKES_F = (2 << TD_F64) - (1 << TD_F16),
    TAKES_C = 1 << TD_C64 | 1 << TD_C128,
    TAKES_BI = 1 << TD_BOOL | TAKES_I,
    TAKES_IF = TAKES_I | TAKES_F,
    TAKES_FC = TAKES_F | TAKES_C,
    TAKES_IFC = TAKES_I | TAKES_FC,
    TAKES_BIFC = TAKES_BI | TAKES_FC,
    TAKES_U32 = 1 << TD_U32,
    TAKES_WORD = 1 << TD_U32 | 1 << TD_U64,
    TAKES_PART = 1 << TD_F32 | 1 << TD_F64,
};

const tdi_op_row tdi_ops[TDI_OP_COUNT] = {
#define OP(ID, name, arity, rule, kinds, cost)                                                               \
    [TDI_OP_##ID] = {#name, arity, cost, TDI_RULE_##rule, TAKES_##kinds},
#include "graph/scalar_ops.def"
#undef OP
    [TDI_OP_CAST] = {"cast", 1, 0, TDI_RULE_GIVEN, TAKES_BIFC},
    [TDI_OP_BITCAST] = {"bitcast", 1, 0, TDI_RULE_GIVEN, TAKES_BIFC},
    [TDI_OP_WHERE] = {"where", 3, 1, TDI_RULE_GIVEN, TAKES_BIFC},
    [TDI_OP_REQUIRE] = {"require", 4, 1, TDI_RULE_GIVEN, TAKES_BIFC},
    [TDI_OP_EXPRESSION] = {"expression", 0, 20, TDI_RULE_GIVEN, TAKES_BIFC},
};

td_dtype tdi_op_result(tdi_op op, td_dtype operand) {
    switch (tdi_ops[op].rule) {
    case TDI_RULE_TEST: return TD_BOOL;
    case TDI_RULE_REAL: return tdi_real_dtype(operand);
    case TDI_RULE_PAIR: return operand == TD_F64 ? TD_C128 : TD_C64;
    default: return operand;
    }
}

// The bits of a real dtype's identity.
static uint64_t identity_bits(tdi_op op, td_dtype dtype) {
    static const struct {
        uint64_t one, infinity;
    } floats[] = {
        {0x3c00, 0x7c00}, {0x3f80, 0x7f80}, {0x3f800000, 0x7f800000}, {0x3ffull << 52, 0x7ffull << 52}};
    uint64_t sign = 1ull << (8 * tdi_dtypes[dtype].size - 1), one = 1, zero = 0, least = 0, most = 1;
    if (tdi_is_kind(dtype, TDI_KIND_FLOAT)) {
        one = floats[dtype - TD_F16].one;
        most = floats[dtype - TD_F16].infinity;
        least = most | sign;
        zero = sign;
    } else if (tdi_is_kind(dtype, TDI_KIND_SIGNED)) {
        least = sign;
        most = sign - 1;
    } else if (dtype != TD_BOOL) {
        most = sign | (sign - 1);
    }
    return op == TDI_OP_ADD ? zero : op == TDI_OP_MULTIPLY ? one : op == TDI_OP_MAXIMUM ? least : most;
}

tdi_scalar tdi_op_identity(tdi_op op, td_dtype dtype) {
    tdi_scalar identity = {0};
    td_dtype part = tdi_real_dtype(dtype);
    uint64_t bits = identity_bits(op, part);
    size_t size = tdi_dtypes[part].size;
    memcpy(identity.bytes, &bits, size);
    if (part != dtype && op != TDI_OP_MULTIPLY) memcpy(identity.bytes + size, &bits, size);
    return identity;
}
