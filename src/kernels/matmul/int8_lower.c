// Products with a quantized matrix, under TD_CONTEXT_INT8_MATMUL.
#include "kernels/cores/cores.h"
#include "kernels/matmul/int8.h"
#include "kernels/matmul/lower.h"

static const tdi_template round_template = {
    .name = "matmul_int8_round",
    .port_names = (const char *const[]){"values", "codes", "factors"},
    .configure = tdi_int8_round_configure,
};

static const tdi_template normalising_template = {
    .name = "norm_int8_round",
    .port_names = (const char *const[]){"values", "squares", "count", "epsilon", "codes", "factors"},
    .configure = tdi_int8_round_configure,
};

static const tdi_template product_template = {
    .name = "matmul_int8",
    .port_names = (const char *const[]){"codes", "factors", "blocks", "product"},
    .configure = tdi_int8_product_configure,
};

static tdi_port flat(uint8_t group) { return (tdi_port){1, {group}, {1}, .scratch = false}; }

// Whether `b`, as (depth, columns), is the transpose of consecutive blocks that are whole words.
static bool is_run_of_blocks(const td_tensor *b) {
    td_dtype dtype = td_dtype_of(b);
    int64_t block = (int64_t)td_dtype_block(dtype), depth = td_dim(b, 0);
    td_dims strides = td_strides(b);
    return tdi_int8_takes(dtype) && strides.values[0] == 1 && strides.values[1] == depth &&
           depth % block == 0 && td_offset(b) % block == 0 && tdi_byte_count(dtype, td_offset(b)) % 4 == 0 &&
           tdi_byte_count(dtype, td_size(b)) % 4 == 0;
}

static bool suits(const td_tensor *a, const td_tensor *b, tdi_contraction axes) {
    const td_context *context = a->context;
    const tdi_target *target = context->target;
    if (!target->may_round_to_int8 || !target->has_fast_kernels || target->on_host || axes.batch ||
        axes.depth != 1 || axes.column != 1 || !is_run_of_blocks(b))
        return false;
    tdi_tuning tuning = context->target->tuning;
    tdi_cores cores;
    int64_t rows = td_size(a) / td_dim(b, 0);
    bool has_cores = rows >= tuning.cores_least_side && tdi_cores_find(target, TD_F16, &cores);
    bool is_faster = rows == 1 ? tuning.int8_gemv_products && td_size(b) >= tuning.int8_gemv_products
                               : tuning.int8_rows && rows >= tuning.int8_rows && !has_cores;
    // Neither kernel can be cut, so each operand must be within about one binding.
    int64_t most_bytes = (int64_t)tdi_min((int64_t)context->info.limits.binding_bytes, 1 << 30);
    int widest;
    return is_faster && td_size(a) * 4 <= most_bytes && rows * td_dim(b, 1) * 4 <= most_bytes &&
           tdi_byte_count(td_dtype_of(b), td_size(b)) <= most_bytes &&
           tdi_segments_reached(a, (1U << td_rank(a)) - 1, &widest) <= 1;
}

static void round_rows(td_tensor *a, const tdi_norm *norm, tdi_port matrix, td_tensor **rounded) {
    const tdi_output rounded_outputs[] = {
        {TD_U32, TD_DIMS(td_size(a) / 4), flat(TDI_INT8_CODES)},
        {TD_F32, TD_DIMS(td_size(a) / TDI_INT8_RUN * 2), flat(TDI_INT8_FACTORS)}};
    tdi_input inputs[4] = {{td_astype(a, TD_F32), matrix}};
    tdi_template_call call = {.template = &round_template,
                              .inputs = inputs,
                              .input_count = 1,
                              .outputs = rounded_outputs,
                              .output_count = TDI_COUNT(rounded_outputs)};
    const tdi_port vector = {2, {TDI_INT8_ROW, TDI_INT8_ELEMENT}, {0, 1}, .scratch = false};
    if (norm && td_size(a) == td_dim(a, -1)) {
        tdi_norm_inputs(norm, vector, &inputs[0], &inputs[1]);
        call.template = &normalising_template;
        call.input_count = TDI_COUNT(inputs);
    }
    tdi_apply(a->context, &call, rounded);
}

td_tensor *tdi_lower_int8_product(const tdi_product *job) {
    td_tensor *a = job->a, *b = job->b;
    tdi_contraction axes = job->axes;
    if (!suits(a, b, axes)) return NULL;
    td_context *context = a->context;
    const tdi_port matrix = {2, {TDI_INT8_ROW, TDI_INT8_ELEMENT}, {axes.row, 1}, .scratch = false};
    td_tensor *rounded[2];
    round_rows(a, job->norm, matrix, rounded);
    td_dtype dtype = td_dtype_of(b);
    const tdi_input inputs[] = {
        {rounded[0], flat(TDI_INT8_CODES)},
        {rounded[1], flat(TDI_INT8_FACTORS)},
        {td_bitcast(td_reshape(td_transpose(b), TD_DIMS(-1)), TD_U32), flat(TDI_INT8_WORDS)},
    };
    tdi_template_call product = {.template = &product_template,
                                 .inputs = inputs,
                                 .input_count = TDI_COUNT(inputs),
                                 .outputs = &(tdi_output){TD_F32, job->result.shape, matrix},
                                 .output_count = 1,
                                 .settings = &dtype,
                                 .settings_size = sizeof dtype,
                                 .work = 2.0 * (double)td_size(a) * (double)td_dim(b, 1)};
    return tdi_apply(context, &product, NULL);
}
