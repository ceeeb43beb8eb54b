#include "graph/dtype.h"

const tdi_dtype_row tdi_dtypes[TDI_DTYPE_COUNT] = {
    [TD_DTYPE_DEFAULT] = {"default", "default", 0, 0, 1, TD_DTYPE_DEFAULT},
    [TD_BOOL] = {"bool", "bool", TDI_KIND_BOOL, 1, 1, TD_BOOL},
    [TD_I8] = {"int8", "i8", TDI_KIND_SIGNED, 1, 1, TD_I32},
    [TD_I16] = {"int16", "i16", TDI_KIND_SIGNED, 2, 1, TD_I32},
    [TD_I32] = {"int32", "i32", TDI_KIND_SIGNED, 4, 1, TD_I32},
    [TD_I64] = {"int64", "i64", TDI_KIND_SIGNED, 8, 1, TD_I64},
    [TD_U8] = {"uint8", "u8", TDI_KIND_UNSIGNED, 1, 1, TD_U32},
    [TD_U16] = {"uint16", "u16", TDI_KIND_UNSIGNED, 2, 1, TD_U32},
    [TD_U32] = {"uint32", "u32", TDI_KIND_UNSIGNED, 4, 1, TD_U32},
    [TD_U64] = {"uint64", "u64", TDI_KIND_UNSIGNED, 8, 1, TD_U64},
    [TD_F16] = {"float16", "f16", TDI_KIND_FLOAT, 2, 1, TD_F32},
    [TD_BF16] = {"bfloat16", "bf16", TDI_KIND_FLOAT, 2, 1, TD_F32},
    [TD_F32] = {"float32", "f32", TDI_KIND_FLOAT, 4, 1, TD_F32},
    [TD_F64] = {"float64", "f64", TDI_KIND_FLOAT, 8, 1, TD_F64},
    [TD_C64] = {"complex64", "c64", TDI_KIND_COMPLEX, 8, 1, TD_C64},
    [TD_C128] = {"complex128", "c128", TDI_KIND_COMPLEX, 16, 1, TD_C128},
    [TD_Q4_0] = {"q4_0", "q4_0", TDI_KIND_FLOAT, 18, 32, TD_F32},
    [TD_Q4_1] = {"q4_1", "q4_1", TDI_KIND_FLOAT, 20, 32, TD_F32},
    [TD_Q5_0] = {"q5_0", "q5_0", TDI_KIND_FLOAT, 22, 32, TD_F32},
    [TD_Q5_1] = {"q5_1", "q5_1", TDI_KIND_FLOAT, 24, 32, TD_F32},
    [TD_Q8_0] = {"q8_0", "q8_0", TDI_KIND_FLOAT, 34, 32, TD_F32},
    [TD_Q2_K] = {"q2_k", "q2_k", TDI_KIND_FLOAT, 84, 256, TD_F32},
    [TD_Q3_K] = {"q3_k", "q3_k", TDI_KIND_FLOAT, 110, 256, TD_F32},
    [TD_Q4_K] = {"q4_k", "q4_k", TDI_KIND_FLOAT, 144, 256, TD_F32},
    [TD_Q5_K] = {"q5_k", "q5_k", TDI_KIND_FLOAT, 176, 256, TD_F32},
    [TD_Q6_K] = {"q6_k", "q6_k", TDI_KIND_FLOAT, 210, 256, TD_F32},
    [TD_IQ4_NL] = {"iq4_nl", "iq4_nl", TDI_KIND_FLOAT, 18, 32, TD_F32},
    [TD_IQ4_XS] = {"iq4_xs", "iq4_xs", TDI_KIND_FLOAT, 136, 256, TD_F32},
    [TD_MXFP4] = {"mxfp4", "mxfp4", TDI_KIND_FLOAT, 17, 32, TD_F32},
};

const char *td_dtype_name(td_dtype dtype) { return tdi_is_dtype(dtype) ? tdi_dtypes[dtype].name : NULL; }
size_t td_dtype_size(td_dtype dtype) { return tdi_is_dtype(dtype) ? tdi_dtypes[dtype].size : 0; }
size_t td_dtype_block(td_dtype dtype) { return tdi_is_dtype(dtype) ? tdi_dtypes[dtype].block : 0; }

static bool same_letters(const char *typed, const char *lower) {
    for (; *lower; typed++, lower++)
        if ((*typed >= 'A' && *typed <= 'Z' ? *typed - 'A' + 'a' : *typed) != *lower) return false;
    return *typed == '\0';
}

td_dtype td_dtype_from_name(const char *name) {
    for (int dtype = TD_BOOL; name && dtype < TDI_DTYPE_COUNT; dtype++)
        if (same_letters(name, tdi_dtypes[dtype].name) || same_letters(name, tdi_dtypes[dtype].brief))
            return (td_dtype)dtype;
    return TD_DTYPE_DEFAULT;
}

// NumPy's "safe" cast, under which 64-bit integers count as fitting float64.
static bool holds(td_dtype wide, td_dtype narrow) {
    const tdi_dtype_row *to = &tdi_dtypes[tdi_real_dtype(wide)], *from = &tdi_dtypes[tdi_real_dtype(narrow)];
    if (wide == narrow || narrow == TD_BOOL) return true;
    if (tdi_dtypes[wide].kind < tdi_dtypes[narrow].kind) return false;
    return to == from || to->size > from->size || (to->kind == TDI_KIND_FLOAT && to->size == 8);
}

td_dtype td_promote_types(td_dtype a, td_dtype b) {
    static const td_dtype narrowest_first[] = {TD_BOOL, TD_U8,  TD_I8,  TD_U16, TD_I16,
                                               TD_U32,  TD_I32, TD_U64, TD_I64, TD_F16,
                                               TD_BF16, TD_F32, TD_F64, TD_C64, TD_C128};
    if (!tdi_is_dtype(a) || !tdi_is_dtype(b)) return TD_DTYPE_DEFAULT;
    a = tdi_value_dtype(a);
    b = tdi_value_dtype(b);
    if (a == b) return a;
    const td_dtype *candidate = narrowest_first;
    while (!holds(*candidate, a) || !holds(*candidate, b)) candidate++;
    return *candidate;
}
