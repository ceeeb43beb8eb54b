// Writing a model's tensors as GGUF.
#include "save.h"

#include <string.h>

#define FILE_TYPE_KEY "general.file_type"
#define QUANTIZATION_KEY "general.quantization_version"

enum { QUANTIZATION_VERSION = 2 };

// What can be written: llama.cpp's number for a file that is mostly of the dtype, and the one that it takes
// for rows that are not whole blocks, which is the smallest that is as precise.
typedef struct {
    td_dtype dtype;
    uint32_t file_type;
    td_dtype fallback;
} file_dtype;

static const file_dtype file_dtypes[] = {
    {TD_F32, 0, TD_F32},    {TD_F16, 1, TD_F16},    {TD_BF16, 32, TD_BF16}, {TD_Q4_0, 2, TD_F16},
    {TD_Q4_1, 3, TD_F16},   {TD_Q5_0, 8, TD_F16},   {TD_Q5_1, 9, TD_F16},   {TD_Q8_0, 7, TD_F16},
    {TD_Q4_K, 14, TD_Q5_0}, {TD_Q5_K, 16, TD_Q5_1}, {TD_Q6_K, 18, TD_Q8_0},
};

static const file_dtype *find_dtype(td_dtype dtype) {
    for (size_t i = 0; i < LLM_COUNT(file_dtypes); i++)
        if (file_dtypes[i].dtype == dtype) return &file_dtypes[i];
    return NULL;
}

typedef struct {
    td_llm *model;
    llm_pool pool;
    llm_buffer items; ///< Of td_save_item: one for each weight, and then the rope's divisors.
} saver;

// llama.cpp needs float32 for vectors, positions and routers.
static td_dtype choose_dtype(const llm_weight *weight, td_dtype wanted) {
    td_dims shape = tdi_llm_weight_shape(weight);
    if (shape.count == 1 || weight->role == ROLE_PLACES || weight->role == ROLE_ROUTER) return TD_F32;
    if (!wanted) return weight->dtype;
    while (shape.values[shape.count - 1] % (int64_t)td_dtype_block(wanted))
        wanted = find_dtype(wanted)->fallback;
    return wanted;
}

static td_tensor *produce(void *user, td_context *context, size_t index) {
    const saver *self = user;
    const td_llm *model = self->model;
    const llm_weight *weight = (const llm_weight *)model->weights.data + index;
    const td_save_item *item = (const td_save_item *)self->items.data + index;
    td_tensor *x = tdi_llm_read_weight(&model->source, context, weight);
    if (weight->layout == LAYOUT_ROTARY) {
        int64_t width = model->config.head_width;
        x = td_reshape(td_swapaxes(td_reshape(x, TD_DIMS(weight->shape[0] / width, 2, width / 2, -1)), 1, 2),
                       item->shape);
    }
    if (td_dtype_of(x) == item->dtype) return x;
    return td_dtype_block(item->dtype) > 1 ? td_quantize(x, item->dtype) : td_astype(x, item->dtype);
}

static void add_divisors(saver *self, td_context *context, const char *name, const float *divisors) {
    int32_t pairs = self->model->config.rotary_width / 2;
    td_save_item item = {
        name, .tensor = td_from_host(context, TD_F32, TD_DIMS(pairs), divisors, pairs * sizeof *divisors)};
    tdi_llm_append(&self->pool, &self->items, &item, sizeof item);
}

static void list_items(saver *self, td_context *context, td_dtype dtype) {
    const llm_config *config = &self->model->config;
    const llm_weight *weights = (const llm_weight *)self->model->weights.data;
    for (const llm_weight *weight = weights; weight < weights + self->model->weights.size / sizeof *weights;
         weight++) {
        td_save_item item = {weight->gguf_name, NULL, choose_dtype(weight, dtype),
                             tdi_llm_weight_shape(weight)};
        tdi_llm_append(&self->pool, &self->items, &item, sizeof item);
    }
    const llm_rope *rope = &config->ropes[0];
    if (rope->kind == ROPE_LONG) {
        add_divisors(self, context, "rope_factors_short.weight", rope->divisors[0]);
        add_divisors(self, context, "rope_factors_long.weight", rope->divisors[1]);
    } else if (rope->kind == ROPE_LLAMA3) {
        float divisors[MAX_HEADS / 2];
        for (int32_t pair = 0; pair < config->rotary_width / 2; pair++)
            divisors[pair] = (float)tdi_llm_rope_divisor(rope, pair, config->rotary_width);
        add_divisors(self, context, "rope_freqs.weight", divisors);
    }
}

static llm_buffer list_metadata(saver *self, td_dtype dtype) {
    const td_llm *model = self->model;
    llm_metadata metadata = {.pool = &self->pool};
    size_t count = 0;
    const td_metadata *old = model->config.is_gguf ? td_file_metadata(model->files->file, &count) : NULL;
    for (size_t i = 0; i < count; i++)
        if (!dtype || (strcmp(old[i].key, FILE_TYPE_KEY) != 0 && strcmp(old[i].key, QUANTIZATION_KEY) != 0))
            tdi_llm_append(&self->pool, &metadata.items, &old[i], sizeof *old);
    if (!old) tdi_llm_put_model(&metadata, model);
    if (dtype) tdi_llm_put_count(&metadata, FILE_TYPE_KEY, find_dtype(dtype)->file_type);
    if (td_dtype_block(dtype) > 1) tdi_llm_put_count(&metadata, QUANTIZATION_KEY, QUANTIZATION_VERSION);
    return metadata.items;
}

td_status td_llm_save(td_llm *model, td_context *context, const td_llm_save_desc *given, td_error *error) {
    td_llm_save_desc desc;
    td_status status = tdi_llm_take_struct(&desc, sizeof desc, given, "td_llm_save_desc", error);
    if (status) return status;
    if (!model || !model->files || !context || !desc.path)
        return tdi_fail(error, TD_ERROR_ARGUMENT,
                        "saving needs a model from td_llm_open, a context and a path");
    if (desc.dtype && !find_dtype(desc.dtype))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED,
                        "a model cannot be written as %s, but as f32, f16, bf16, q8_0, q6_k, q5_k, q5_1, "
                        "q5_0, q4_k, q4_1 or q4_0",
                        td_dtype_name(desc.dtype) ? td_dtype_name(desc.dtype) : "an unknown dtype");
    saver self = {.model = model};
    td_scope scope = td_scope_begin(context);
    llm_buffer metadata = list_metadata(&self, desc.dtype);
    tdi_llm_within(model->files->path, self.pool.error.status, &self.pool.error);
    list_items(&self, context, desc.dtype);
    td_save_desc save = {
        .struct_size = sizeof save,
        .path = desc.path,
        .format = TD_FORMAT_GGUF,
        .items = (const td_save_item *)self.items.data,
        .count = self.items.size / sizeof(td_save_item),
        .produce = produce,
        .produce_user = &self,
        .context = context,
        .metadata = (const td_metadata *)metadata.data,
        .metadata_count = metadata.size / sizeof(td_metadata),
        .shard_bytes = desc.shard_bytes,
        .progress = desc.progress,
        .progress_user = desc.progress_user,
    };
    if (!self.pool.error.status) td_save_all(&save, &self.pool.error);
    td_scope_end(scope, NULL);
    return tdi_llm_pool_end(&self.pool, error);
}
