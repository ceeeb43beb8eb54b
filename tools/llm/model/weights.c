// Finding, checking, joining and keeping weights.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "architecture.h"

enum { NAME_SIZE = 128 };

static bool is_quantized(td_dtype dtype) { return td_dtype_block(dtype) > 1; }

static void spell_name(char *into, const llm_loader *loader, const char *prefix, const char *stem,
                       const char *suffix) {
    const char *mark = strchr(stem, '#');
    if (mark)
        snprintf(into, NAME_SIZE, "%s%.*s%d%s.%s", prefix, (int)(mark - stem), stem, (int)loader->layer,
                 mark + 1, suffix);
    else
        snprintf(into, NAME_SIZE, "%s%s.%s", prefix, stem, suffix);
}

static const char *spell_shape(char *into, td_dims shape) {
    int length = snprintf(into, NAME_SIZE, "(");
    for (int axis = 0; axis < shape.count && axis < 4; axis++) {
        const char *comma = axis ? ", " : "";
        long long value = shape.values[axis];
        length += value < 0 ? snprintf(into + length, NAME_SIZE - length, "%sany", comma)
                            : snprintf(into + length, NAME_SIZE - length, "%s%lld", comma, value);
    }
    snprintf(into + length, NAME_SIZE - length, shape.count > 4 ? ", ...)" : ")");
    return into;
}

static td_status check_weight(td_tensor *x, const char *name, td_dims shape, td_error *error) {
    td_status status = td_check(x, error);
    if (status) return status;
    td_dtype dtype = td_dtype_of(x);
    if (dtype != TD_F32 && dtype != TD_F16 && dtype != TD_BF16 && !is_quantized(dtype))
        return llm_fail(error, TD_ERROR_UNSUPPORTED,
                        "%s is %s; weights must be float32, float16, bfloat16 or quantized", name,
                        td_dtype_name(dtype));
    bool fits = td_rank(x) == shape.count && td_size(x) > 0;
    for (int axis = 0; fits && axis < shape.count; axis++)
        fits = shape.values[axis] < 0 || shape.values[axis] == td_dim(x, axis);
    if (fits) return TD_OK;
    char found[NAME_SIZE], wanted[NAME_SIZE];
    return llm_fail(error, TD_ERROR_SHAPE, "%s has the shape %s, but the model's settings call for %s", name,
                    spell_shape(found, td_shape(x)), spell_shape(wanted, shape));
}

// The checked tensor, in the caller's scope.
static td_tensor *find(llm_loader *loader, llm_name name, const char *suffix, td_dims shape, bool required) {
    const char *stem = loader->config->gguf ? name.gguf : name.hub;
    if (loader->error.status || !stem) return NULL;
    char full_name[NAME_SIZE];
    td_tensor *x = NULL;
    for (int prefixed = !loader->config->gguf; prefixed >= 0 && !x; prefixed--) {
        spell_name(full_name, loader, prefixed ? loader->config->architecture->prefix : "", stem, suffix);
        x = loader->source->tensor(loader->source->user, loader->context, full_name);
    }
    if (!x && required)
        llm_fail(&loader->error, TD_ERROR_FORMAT, "the weights lack the tensor %s", full_name);
    return x && check_weight(x, full_name, shape, &loader->error) == TD_OK ? x : NULL;
}

td_tensor *llm_keep(llm_loader *loader, td_tensor *x) {
    if (loader->error.status || td_eval(&x, 1, &loader->error)) return NULL;
    td_tensor **kept = realloc(loader->kept, (loader->kept_count + 1) * sizeof(td_tensor *));
    if (!kept) {
        llm_fail(&loader->error, TD_ERROR_MEMORY, "out of memory");
        return NULL;
    }
    loader->kept = kept;
    loader->bytes += (uint64_t)td_size(x) / td_dtype_block(td_dtype_of(x)) * td_dtype_size(td_dtype_of(x));
    return kept[loader->kept_count++] = td_retain(x);
}

void llm_unload(llm_loader *loader) {
    for (size_t i = 0; i < loader->kept_count; i++) td_release(loader->kept[i]);
    free(loader->kept);
}

td_tensor *llm_load(llm_loader *loader, llm_name name, const char *suffix, td_dims shape) {
    return llm_keep(loader, find(loader, name, suffix, shape, true));
}

td_tensor *llm_load_optional(llm_loader *loader, llm_name name, const char *suffix, td_dims shape) {
    td_tensor *x = find(loader, name, suffix, shape, false);
    return x ? llm_keep(loader, x) : NULL;
}

td_tensor *llm_load_output(llm_loader *loader, td_tensor *embedding) {
    if (loader->config->tied) return embedding;
    // GGUF says that the two are tied by leaving this one out.
    td_tensor *output =
        find(loader, (llm_name){"lm_head", "output"}, "weight", td_shape(embedding), !loader->config->gguf);
    return output ? llm_keep(loader, output) : embedding;
}

// Joins tensors of one dtype along their first axis. Blocks go as bytes, or they would become floats.
static td_tensor *join(td_tensor *const *parts, size_t count) {
    if (count == 1) return parts[0];
    td_dtype dtype = td_dtype_of(parts[0]);
    if (!is_quantized(dtype)) return td_concat(parts, count, 0);
    td_tensor *bytes[LLM_MAX_PARTS];
    for (size_t i = 0; i < count; i++) bytes[i] = td_bitcast(parts[i], TD_U8);
    return td_bitcast(td_concat(bytes, count, 0), dtype);
}

llm_linear llm_load_joined(llm_loader *loader, const llm_part *parts, size_t count, int64_t inputs) {
    td_scope scope = td_scope_begin(loader->context);
    td_tensor *weights[LLM_MAX_PARTS], *biases[LLM_MAX_PARTS];
    for (size_t i = 0; i < count; i++) {
        weights[i] = find(loader, parts[i].name, "weight", TD_DIMS(parts[i].outputs, inputs), true);
        biases[i] = find(loader, parts[i].name, "bias", TD_DIMS(parts[i].outputs), false);
    }
    llm_linear linear = {0};
    for (size_t first = 0, end = 1; end <= count && !loader->error.status; end++) {
        if (end < count && td_dtype_of(weights[end]) == td_dtype_of(weights[first]) &&
            td_dtype_of(biases[end]) == td_dtype_of(biases[first]))
            continue;
        if (biases[first]) linear.biases[linear.count] = llm_keep(loader, join(biases + first, end - first));
        linear.weights[linear.count++] = llm_keep(loader, join(weights + first, end - first));
        first = end;
    }
    td_scope_end(scope, NULL);
    return linear;
}

llm_linear llm_load_linear(llm_loader *loader, llm_name name, int64_t outputs, int64_t inputs) {
    return llm_load_joined(loader, &(llm_part){name, outputs}, 1, inputs);
}

td_tensor *llm_apply(const llm_linear *linear, td_tensor *x) {
    td_tensor *outputs[LLM_MAX_PARTS] = {0};
    for (size_t i = 0; i < linear->count; i++)
        outputs[i] = td_linear(x, linear->weights[i], linear->biases[i]);
    return linear->count == 1 ? outputs[0] : td_concat(outputs, linear->count, -1);
}
