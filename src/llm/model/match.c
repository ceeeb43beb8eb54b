// Accounting for every tensor of a checkpoint.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "architecture.h"

enum { NAME_SIZE = 128 };

struct llm_matcher {
    llm_pool *pool;
    const llm_config *config;
    const llm_source *source;
    const td_file_entry **by_name;
    bool *is_used;
    llm_buffer *weights;
};

static int compare_names(const void *a, const void *b) {
    return strcmp((*(const td_file_entry *const *)a)->name, (*(const td_file_entry *const *)b)->name);
}

static void spell_name(char *into, size_t size, const char *stem, int32_t layer, int32_t expert,
                       bool is_bias) {
    size_t length = 0;
    for (; *stem; stem++)
        length += *stem == '#' || *stem == '@'
                      ? snprintf(into + length, size - length, "%d", (int)(*stem == '#' ? layer : expert))
                      : snprintf(into + length, size - length, "%c", *stem);
    snprintf(into + length, size - length, is_bias ? ".bias" : ".weight");
}

static const char *spell_shape(char *into, td_dims shape) {
    int length = snprintf(into, NAME_SIZE, "(");
    for (int axis = 0; axis < shape.count && axis < 4; axis++)
        length += snprintf(into + length, NAME_SIZE - length, "%s%lld", axis ? ", " : "",
                           (long long)shape.values[axis]);
    snprintf(into + length, NAME_SIZE - length, shape.count > 4 ? ", ...)" : ")");
    return into;
}

static const td_file_entry *find_entry(const llm_matcher *self, const char *name) {
    const char *const *prefix = self->config->family->architecture->prefixes;
    char full_name[2 * NAME_SIZE];
    snprintf(full_name, sizeof full_name, "%s", name);
    for (const td_file_entry *wanted = &(td_file_entry){.name = full_name};; prefix++) {
        const td_file_entry **found =
            bsearch(&wanted, self->by_name, self->source->count, sizeof wanted, compare_names);
        if (found || !*prefix || self->config->is_gguf) return found ? *found : NULL;
        snprintf(full_name, sizeof full_name, "%s%s", *prefix, name);
    }
}

td_dims tdi_llm_weight_shape(const llm_weight *weight) {
    td_dims shape = {0};
    for (; shape.count < 3 && weight->shape[shape.count]; shape.count++)
        shape.values[shape.count] = weight->shape[shape.count];
    return shape;
}

static void check_entry(llm_pool *pool, const td_file_entry *entry, td_dims shape) {
    td_dtype dtype = entry->dtype;
    char found[NAME_SIZE], wanted[NAME_SIZE];
    if (dtype != TD_F32 && dtype != TD_F16 && dtype != TD_BF16 && td_dtype_block(dtype) <= 1)
        tdi_llm_refuse(
            pool, TD_ERROR_UNSUPPORTED,
            "%s is %s; weights must be float32, float16, bfloat16 or of a supported quantized type",
            entry->name, entry->dtype_name);
    if (entry->shape.count != shape.count ||
        memcmp(entry->shape.values, shape.values, shape.count * sizeof(int64_t)) != 0)
        tdi_llm_refuse(pool, TD_ERROR_SHAPE, "%s has the shape %s, but the model's settings call for %s",
                       entry->name, spell_shape(found, entry->shape), spell_shape(wanted, shape));
}

static bool match(llm_matcher *self, int32_t layer, const llm_need *need, bool is_bias, bool is_required) {
    const char *stem = self->config->is_gguf ? need->gguf : need->hub;
    if (!stem || self->pool->error.status) return false;
    llm_weight weight = {need->role, self->config->is_gguf ? LAYOUT_SAME : need->layout, layer,
                         .is_bias = is_bias};
    if (is_bias && weight.layout != LAYOUT_ROTARY) weight.layout = LAYOUT_SAME;
    memcpy(weight.shape, need->shape, is_bias ? sizeof *need->shape : sizeof need->shape);
    spell_name(weight.gguf_name, sizeof weight.gguf_name, need->gguf, layer, 0, is_bias);
    td_dims shape = weight.layout == LAYOUT_TRANSPOSED ? TD_DIMS(need->shape[1], need->shape[0])
                    : weight.layout == LAYOUT_APART    ? TD_DIMS(need->shape[1], need->shape[2])
                                                       : tdi_llm_weight_shape(&weight);
    int32_t count = weight.layout == LAYOUT_APART ? self->config->experts : 1;
    int32_t *entries = tdi_llm_allocate(self->pool, count * sizeof *entries);
    for (int32_t i = 0; entries && i < count; i++) {
        char name[NAME_SIZE];
        spell_name(name, sizeof name, stem, layer, i, is_bias);
        const td_file_entry *entry = find_entry(self, name);
        if (!entry && is_required)
            tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "the weights lack the tensor %s", name);
        if (!entry) return false;
        check_entry(self->pool, entry, shape);
        entries[i] = (int32_t)(entry - self->source->entries);
        self->is_used[entries[i]] = true;
        weight.dtype = i == 0 || weight.dtype == entry->dtype ? entry->dtype : TD_F32;
    }
    weight.entries = entries;
    return tdi_llm_append(self->pool, self->weights, &weight, sizeof weight);
}

void tdi_llm_need_weight(llm_matcher *matcher, int32_t layer, llm_need need) {
    if (match(matcher, layer, &need, false, !need.is_optional) && need.bias)
        match(matcher, layer, &need, true, need.bias == BIAS_REQUIRED);
}

// An output layer in the file is used even if the settings tie it to the embedding, as in transformers.
static void match_ends(llm_matcher *self, llm_config *config) {
    llm_need embedding = {ROLE_EMBEDDING, config->family->architecture->embedding_name, .gguf = "token_embd"};
    llm_need output = {ROLE_OUTPUT, "lm_head", "output", .is_optional = config->is_tied};
    char name[NAME_SIZE];
    spell_name(name, sizeof name, config->is_gguf ? embedding.gguf : embedding.hub, 0, 0, false);
    const td_file_entry *entry = find_entry(self, name);
    if (!entry && config->is_tied && !config->is_gguf && (entry = find_entry(self, "lm_head.weight"))) {
        embedding.hub = output.hub;
        output.hub = NULL;
    }
    if (!config->vocabulary && entry && entry->shape.count && entry->shape.values[0] <= MAX_CONTEXT)
        config->vocabulary = (int32_t)entry->shape.values[0];
    embedding.shape[0] = output.shape[0] = config->vocabulary ? config->vocabulary : 1;
    embedding.shape[1] = output.shape[1] = config->width;
    tdi_llm_need_weight(self, 0, embedding);
    tdi_llm_need_weight(self, 0, output);
}

static bool is_known_unused(const llm_config *config, const char *name) {
    for (const char *const *part = config->family->architecture->unused; *part && !config->is_gguf; part++)
        if (strstr(name, *part)) return true;
    return false;
}

td_status tdi_llm_match_weights(llm_pool *pool, llm_config *config, const llm_source *source,
                                llm_buffer *weights) {
    llm_matcher self = {pool,
                        config,
                        source,
                        tdi_llm_allocate(pool, source->count * sizeof *self.by_name),
                        tdi_llm_allocate(pool, source->count),
                        weights};
    if (pool->error.status) return pool->error.status;
    for (size_t i = 0; i < source->count; i++) self.by_name[i] = &source->entries[i];
    qsort(self.by_name, source->count, sizeof *self.by_name, compare_names);
    match_ends(&self, config);
    config->family->architecture->list(&self, config);
    for (size_t i = 0; i < source->count; i++)
        if (!self.is_used[i] && !is_known_unused(config, source->entries[i].name))
            tdi_llm_refuse(
                pool, TD_ERROR_FORMAT,
                "nothing reads the tensor %.200s: the settings describe a %s of %d layers without it",
                source->entries[i].name, config->family->name, (int)config->layers);
    return pool->error.status;
}
