// The families, and what the two readers of settings share.
#include "config.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    QWEN_WINDOW = TRAIT_WINDOW | TRAIT_WINDOW_SWITCH,
    QWEN3 = TRAIT_ATTENTION_BIAS_KEY | TRAIT_HEAD_NORM | QWEN_WINDOW
};

// Where families share a name in GGUF, the first stands for all.
static const llm_family families[] = {
    {"gpt2", "gpt2", &tdi_llm_gpt2, 0, 1e-5, .context = 1024, .is_tied = true},
    {"llama", "llama", &tdi_llm_llama, TRAIT_ATTENTION_BIAS_KEY | TRAIT_MLP_BIAS_KEY, 1e-6, 1e4,
     .context = 2048},
    {"mistral", "llama", &tdi_llm_llama, TRAIT_WINDOW | TRAIT_LAYER_TYPES, 1e-6, 1e4, 131072, 4096,
     .key_heads = 8},
    {"mixtral", "llama", &tdi_llm_llama, TRAIT_WINDOW | TRAIT_EXPERTS, 1e-5, 1e6, 131072, .key_heads = 8},
    {"qwen2", "qwen2", &tdi_llm_llama, TRAIT_HEAD_BIAS | QWEN_WINDOW | TRAIT_LAYER_TYPES, 1e-6, 1e4, 32768,
     4096, .key_heads = 32},
    {"qwen3", "qwen3", &tdi_llm_llama, QWEN3 | TRAIT_LAYER_TYPES, 1e-6, 1e4, 32768, 4096, .key_heads = 32,
     .head_width = 128},
    {"qwen3_moe", "qwen3moe", &tdi_llm_llama, QWEN3 | TRAIT_EXPERTS, 1e-6, 1e4, 32768, 4096, .key_heads = 4},
    {"gemma3_text", "gemma3", &tdi_llm_llama,
     TRAIT_ATTENTION_BIAS_KEY | TRAIT_HEAD_NORM | TRAIT_SANDWICH | TRAIT_WINDOW | TRAIT_LAYER_TYPES, 1e-6,
     1e6, 131072, 4096, .heads = 8, .key_heads = 4, .head_width = 256, .is_tied = true},
    {"phi3", "phi3", &tdi_llm_llama, TRAIT_FUSED | TRAIT_WINDOW, 1e-5, 1e4, .context = 4096},
};

const llm_family *tdi_llm_find_family(llm_pool *pool, llm_value name, bool is_gguf) {
    char known[128] = "";
    const char *last = "";
    for (const llm_family *family = families; family < families + LLM_COUNT(families); family++) {
        const char *own = is_gguf ? family->gguf_name : family->name;
        if (tdi_llm_is_text(name, own)) return family;
        if (strcmp(own, last) != 0)
            snprintf(known + strlen(known), sizeof known - strlen(known), " %s", last = own);
    }
    if (name.kind != LLM_STRING)
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the settings lack %s",
                       is_gguf ? "general.architecture" : "model_type");
    else
        tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED,
                       "the architecture \"%.60s\" is not supported; these are:%s", name.text, known);
    return NULL;
}

llm_value tdi_llm_setting(const llm_settings *from, const char *key) {
    char full_key[128];
    snprintf(full_key, sizeof full_key, "%s%s", from->prefix, key);
    return tdi_llm_get(from->values, full_key);
}

static void refuse(const llm_settings *from, const char *key, td_status status, const char *complaint) {
    llm_value value = tdi_llm_setting(from, key);
    char shown[80];
    if (value.kind == LLM_STRING)
        snprintf(shown, sizeof shown, "\"%.60s\"", value.text);
    else if (value.kind == LLM_BOOL)
        snprintf(shown, sizeof shown, value.integer ? "true" : "false");
    else if (llm_is_number(value))
        snprintf(shown, sizeof shown, "%.10g", llm_number(value));
    else
        snprintf(shown, sizeof shown,
                 !llm_is_given(value)     ? "missing"
                 : value.kind == LLM_LIST ? "a list"
                                          : "an object");
    tdi_llm_refuse(from->pool, status, "%s%s is %s, %s", from->prefix, key, shown, complaint);
}

void tdi_llm_refuse_setting(const llm_settings *from, const char *key, bool condition) {
    if (condition) refuse(from, key, TD_ERROR_UNSUPPORTED, "which is not supported");
}

static double read_number(const llm_settings *from, const char *key, double otherwise) {
    llm_value value = tdi_llm_setting(from, key);
    return !llm_is_given(value)                             ? otherwise
           : llm_is_number(value) && value.kind != LLM_BOOL ? llm_number(value)
                                                            : NAN;
}

double tdi_llm_read_positive(const llm_settings *from, const char *key, double otherwise, double most) {
    double value = read_number(from, key, otherwise);
    if ((value > 0 && value <= most) || value == otherwise) return value;
    char complaint[80];
    snprintf(complaint, sizeof complaint, "but must be a number above 0 and at most %g", most);
    refuse(from, key, TD_ERROR_FORMAT, complaint);
    return 1;
}

int32_t tdi_llm_read_count(const llm_settings *from, const char *key, double otherwise, int32_t least,
                           int32_t most) {
    double value = read_number(from, key, otherwise);
    if (value >= least && value <= most && value == floor(value)) return (int32_t)value;
    char complaint[80];
    snprintf(complaint, sizeof complaint, "but must be a whole number from %d to %d", (int)least, (int)most);
    refuse(from, key, TD_ERROR_FORMAT, complaint);
    return 1;
}

bool tdi_llm_read_flag(const llm_settings *from, const char *key, bool otherwise) {
    llm_value value = tdi_llm_setting(from, key);
    if (llm_is_given(value) && !tdi_llm_equal(value, llm_bool(tdi_llm_is_true(value))))
        refuse(from, key, TD_ERROR_FORMAT, "but must be true or false");
    return llm_is_given(value) ? tdi_llm_is_true(value) : otherwise;
}

llm_value tdi_llm_read_text(const llm_settings *from, const char *key, const char *otherwise) {
    llm_value value = tdi_llm_setting(from, key);
    if (llm_is_given(value) && value.kind != LLM_STRING)
        refuse(from, key, TD_ERROR_FORMAT, "but must be a string");
    return value.kind == LLM_STRING ? value : tdi_llm_text(otherwise);
}

td_status tdi_llm_check_config(llm_pool *pool, const llm_config *config) {
    if (config->heads % config->key_heads)
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "the count of key heads, %d, does not divide that of heads, %d",
                       (int)config->key_heads, (int)config->heads);
    if (config->family->rope_base &&
        (config->rotary_width % 2 || config->rotary_width < 2 || config->rotary_width > config->head_width))
        tdi_llm_refuse(pool, TD_ERROR_FORMAT, "a rotary embedding cannot turn %d of a head's %d features",
                       (int)config->rotary_width, (int)config->head_width);
    return pool->error.status;
}

double tdi_llm_yarn_gain(double factor, double weight) {
    return factor > 1 ? 1 + 0.1 * weight * log(factor) : 1;
}

float tdi_llm_rope_frequency(const llm_rope *rope, int32_t pair, int32_t rotary_width) {
    return 1 / powf((float)rope->base, (float)(2 * pair) / (float)rotary_width);
}

// The pair, as a real number, that turns so many times in the trained context.
static double pair_turning(const llm_rope *rope, double turns, int32_t rotary_width) {
    return rotary_width * log(rope->trained_context / (turns * 2 * acos(-1))) / (2 * log(rope->base));
}

double tdi_llm_rope_divisor(const llm_rope *rope, int32_t pair, int32_t rotary_width) {
    double scaled = rope->kind == ROPE_LINEAR;
    if (rope->kind == ROPE_LLAMA3) {
        double turns =
            tdi_llm_rope_frequency(rope, pair, rotary_width) * (double)rope->trained_context / (2 * acos(-1));
        scaled = (rope->high_turns - turns) / (rope->high_turns - rope->low_turns);
    }
    if (rope->kind == ROPE_YARN) {
        double first = pair_turning(rope, rope->high_turns, rotary_width),
               last = pair_turning(rope, rope->low_turns, rotary_width);
        first = fmax(rope->rounds_blend ? floor(first) : first, 0);
        last = fmin(rope->rounds_blend ? ceil(last) : last, rotary_width - 1);
        scaled = (pair - first) / (last == first ? 0.001 : last - first);
    }
    scaled = fmin(fmax(scaled, 0), 1);
    return scaled > 0 ? 1 / (1 - scaled + scaled / rope->factor) : 1;
}
