// A model's settings, from the keys of config.json or of GGUF metadata.
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "llm.h"

enum { MAX_LAYERS = 1024, MAX_HEADS = 4096, MAX_WIDTH = 1 << 20, MAX_CONTEXT = 1 << 24 };

static const struct {
    const char *name;
    const llm_architecture *architecture;
} families[] = {{"gpt2", &llm_gpt2}, {"llama", &llm_llama}, {"mistral", &llm_llama}};

// The names that one setting goes by. One that starts with a dot follows the family's name, in GGUF.
typedef struct {
    const char *names[4];
} keys;
#define KEYS(...) ((keys){{__VA_ARGS__}})

typedef struct {
    const llm_source *source;
    const char *family;
    char key[128];  ///< The last one tried.
    td_error error; ///< The first.
} settings;

static const char *spell(settings *from, const char *name) {
    snprintf(from->key, sizeof from->key, "%s%s", name[0] == '.' ? from->family : "", name);
    return from->key;
}

static double number(settings *from, keys setting, double otherwise) {
    double value;
    for (int i = 0; i < 4 && setting.names[i]; i++)
        if (from->source->number(from->source->user, spell(from, setting.names[i]), &value)) return value;
    return otherwise;
}

static const char *text(settings *from, keys setting, const char *otherwise) {
    for (int i = 0; i < 4 && setting.names[i]; i++) {
        const char *value = from->source->text(from->source->user, spell(from, setting.names[i]));
        if (value) return value;
    }
    return otherwise;
}

// A setting without which there is no model has NAN for `otherwise`. Gives 1 after a failure.
static double positive(settings *from, keys setting, double otherwise, double most) {
    double value = number(from, setting, otherwise);
    if (from->error.status) return 1;
    if (value > 0 && value <= most) return value;
    if (isnan(value))
        llm_fail(&from->error, TD_ERROR_FORMAT, "the settings lack a number for %s", setting.names[0]);
    else
        llm_fail(&from->error, TD_ERROR_FORMAT, "%s is %g, but must be above 0 and at most %.0f", from->key,
                 value, most);
    return 1;
}

static int32_t count(settings *from, keys setting, double otherwise, int32_t most) {
    return (int32_t)ceil(positive(from, setting, otherwise, most));
}

static void refuse_if(settings *from, bool condition, const char *what, const char *name) {
    if (condition && !from->error.status)
        llm_fail(&from->error, TD_ERROR_UNSUPPORTED, "%s%.60s is not supported", what, name);
}

static bool is_either(const char *value, const char *first, const char *second) {
    return strcmp(value, first) == 0 || strcmp(value, second) == 0;
}

#define ROPE_KEYS(name, ...) KEYS("rope_scaling." name, "rope_parameters." name, __VA_ARGS__)

static llm_rope read_rope(settings *from) {
    llm_rope rope = {.factor = 1};
    rope.base =
        positive(from, KEYS("rope_theta", "rope_parameters.rope_theta", ".rope.freq_base"), 1e4, 1e15);
    const char *kind =
        text(from, ROPE_KEYS("rope_type", "rope_scaling.type", ".rope.scaling.type"), "linear");
    // Dynamic scaling begins only past the model's context.
    if (is_either(kind, "default", "none") || strcmp(kind, "dynamic") == 0) return rope;
    refuse_if(from, !is_either(kind, "linear", "llama3"), "rope scaling of the type ", kind);
    rope.factor = positive(from, ROPE_KEYS("factor", ".rope.scaling.factor", ".rope.scale_linear"), 1, 1e6);
    if (strcmp(kind, "llama3") == 0) {
        rope.trained_context =
            count(from, ROPE_KEYS("original_max_position_embeddings", NULL), NAN, MAX_CONTEXT);
        rope.low_turns = positive(from, ROPE_KEYS("low_freq_factor", NULL), NAN, 1e6);
        rope.high_turns = positive(from, ROPE_KEYS("high_freq_factor", NULL), NAN, 1e6);
    }
    return rope;
}

static void read_sizes(llm_config *config, settings *from) {
    config->layers = count(from, KEYS("num_hidden_layers", "n_layer", ".block_count"), NAN, MAX_LAYERS);
    config->width = count(from, KEYS("hidden_size", "n_embd", ".embedding_length"), NAN, MAX_WIDTH);
    config->hidden_width = count(from, KEYS("intermediate_size", "n_inner", ".feed_forward_length"),
                                 4 * config->width, MAX_WIDTH);
    config->heads =
        count(from, KEYS("num_attention_heads", "n_head", ".attention.head_count"), NAN, MAX_HEADS);
    config->key_heads =
        count(from, KEYS("num_key_value_heads", ".attention.head_count_kv"), config->heads, config->heads);
    int32_t even_share = config->width / config->heads;
    config->head_width = count(from, KEYS("head_dim", ".attention.key_length"), even_share, MAX_WIDTH);
    config->context =
        count(from, KEYS("max_position_embeddings", "n_positions", ".context_length"), NAN, MAX_CONTEXT);
    // Within its window, windowed attention is ordinary attention.
    int32_t window =
        count(from, KEYS("sliding_window", ".attention.sliding_window"), MAX_CONTEXT, MAX_CONTEXT);
    if (window < config->context) config->context = window;
    refuse_if(from, config->heads % config->key_heads, "a count of key heads that does not divide the heads",
              "");
}

static void refuse_variants(const llm_config *config, settings *from) {
    const char *method = text(from, KEYS("quantization_config.quant_method"), NULL);
    refuse_if(from, method, "quantization other than GGUF's, here ", method ? method : "");
    refuse_if(from, number(from, KEYS(".expert_count"), 0) > 1, "a mixture of experts", "");
    if (config->architecture == &llm_gpt2) {
        const char *activation = text(from, KEYS("activation_function"), "gelu_new");
        refuse_if(from, !is_either(activation, "gelu_new", "gelu_pytorch_tanh"), "the activation ",
                  activation);
        bool rescaled = number(from, KEYS("scale_attn_weights"), 1) == 0 ||
                        number(from, KEYS("scale_attn_by_inverse_layer_idx"), 0) != 0;
        refuse_if(from, rescaled, "a changed scale of attention", "");
        return;
    }
    const char *activation = text(from, KEYS("hidden_act"), "silu");
    refuse_if(from, !is_either(activation, "silu", "swish"), "the activation ", activation);
    bool partial =
        number(from, KEYS(".rope.dimension_count"), config->head_width) != config->head_width ||
        number(from, KEYS("partial_rotary_factor", "rope_parameters.partial_rotary_factor"), 1) != 1;
    refuse_if(from, partial || config->head_width % 2, "a rotary embedding of part of a head", "");
}

td_status llm_configure(llm_config *config, const llm_source *source, td_error *error) {
    settings from = {.source = source};
    from.family = text(&from, KEYS("general.architecture"), NULL);
    *config = (llm_config){.gguf = from.family != NULL};
    if (!from.family) from.family = text(&from, KEYS("model_type"), NULL);
    if (!from.family)
        return llm_fail(error, TD_ERROR_FORMAT, "the settings lack model_type or general.architecture");
    for (size_t i = 0; i < sizeof families / sizeof *families; i++)
        if (strcmp(from.family, families[i].name) == 0) config->architecture = families[i].architecture;
    if (!config->architecture)
        return llm_fail(error, TD_ERROR_UNSUPPORTED,
                        "the architecture \"%.60s\" is not supported; gpt2, llama and mistral are",
                        from.family);

    bool is_gpt2 = config->architecture == &llm_gpt2;
    read_sizes(config, &from);
    config->tied = number(&from, KEYS("tie_word_embeddings"), is_gpt2 && !config->gguf) != 0;
    config->epsilon = positive(&from,
                               KEYS("rms_norm_eps", "layer_norm_epsilon", ".attention.layer_norm_rms_epsilon",
                                    ".attention.layer_norm_epsilon"),
                               is_gpt2 ? 1e-5 : 1e-6, 1);
    config->rope = read_rope(&from);
    refuse_variants(config, &from);
    return from.error.status ? llm_fail(error, from.error.status, "%s", from.error.message) : TD_OK;
}
