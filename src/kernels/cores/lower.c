// When an op may run on subgroup matrices, whose operands are f16.
#include "kernels/cores/cores.h"

bool tdi_has_cores(const td_context *context, tdi_cores *cores) {
    return context->info.features & TD_FEATURE_SUBGROUP_MATRIX && context->target->has_fast_kernels &&
           tdi_cores_find(&context->info, context->target->matrices, cores);
}

bool tdi_cores_take_product(const td_tensor *a, const td_tensor *b, int64_t rows, int64_t columns,
                            tdi_cores *cores) {
    const td_context *context = a->context;
    td_dtype dtype = tdi_value_dtype(a->edge.dtype);
    bool may_round = tdi_is_quantized(a->edge.dtype) || tdi_is_quantized(b->edge.dtype) ||
                     context->target->may_round_to_f16;
    return (dtype == TD_F16 || (dtype == TD_F32 && may_round)) && tdi_has_cores(context, cores) &&
           tdi_min(rows, columns) >= context->target->tuning.cores_least_side;
}

td_tensor *tdi_fit_f16(td_tensor **x, uint32_t depth) {
    enum { EXPONENT = 0x7f800000, LEAST_NORMAL = 0x00800000, GREATEST_POWER = 0x7f000000 };
    td_context *context = td_context_of(*x);
    td_tensor *bits = tdi_elementwise(TDI_OP_BITCAST, TD_I32, x, 1);
    td_tensor *power =
        tdi_reduce(TDI_OP_MAXIMUM, td_bitwise_and(bits, td_scalar_int(context, EXPONENT)), depth, true);
    power = td_clip(power, td_scalar_int(context, LEAST_NORMAL), td_scalar_int(context, GREATEST_POWER));
    power = tdi_elementwise(TDI_OP_BITCAST, TD_F32, &power, 1);
    *x = tdi_stored(td_astype(td_divide(*x, power), TD_F16));
    return power;
}
