// GPT-2.
#include "architecture.h"

static llm_need norm_need(const llm_config *config, llm_role role, const char *hub, const char *gguf) {
    return (llm_need){role, hub, gguf, {config->width}, .bias = BIAS_REQUIRED};
}

static llm_need linear_need(llm_role role, const char *hub, const char *gguf, int64_t outputs,
                            int64_t inputs) {
    return (llm_need){role, hub, gguf, {outputs, inputs}, BIAS_REQUIRED, .layout = LAYOUT_TRANSPOSED};
}

static void list(llm_matcher *matcher, const llm_config *config) {
    int64_t width = config->width, hidden = config->hidden_width;
    const llm_need needs[] = {
        norm_need(config, ROLE_ATTENTION_NORM, "h.#.ln_1", "blk.#.attn_norm"),
        linear_need(ROLE_HEADS, "h.#.attn.c_attn", "blk.#.attn_qkv", 3 * width, width),
        linear_need(ROLE_MIX, "h.#.attn.c_proj", "blk.#.attn_output", width, width),
        norm_need(config, ROLE_FEED_NORM, "h.#.ln_2", "blk.#.ffn_norm"),
        linear_need(ROLE_UP, "h.#.mlp.c_fc", "blk.#.ffn_up", hidden, width),
        linear_need(ROLE_DOWN, "h.#.mlp.c_proj", "blk.#.ffn_down", width, hidden),
    };
    tdi_llm_need_weight(matcher, 0,
                        (llm_need){ROLE_PLACES, "wpe", "position_embd", .shape = {config->context, width}});
    for (int32_t layer = 0; layer < config->layers; layer++)
        for (size_t i = 0; i < LLM_COUNT(needs); i++) tdi_llm_need_weight(matcher, layer, needs[i]);
    tdi_llm_need_weight(matcher, 0, norm_need(config, ROLE_NORM, "ln_f", "output_norm"));
}

static td_tensor *norm(const llm_config *config, const llm_parts *parts, td_tensor *x) {
    return td_layer_norm(x, TD_DIMS(-1), parts->weights[0], parts->biases[0], config->epsilon);
}

static td_tensor *embed(const llm_pass *pass) {
    const llm_parts *model = pass->network->layers[0];
    td_tensor *x = td_astype(td_take(model[ROLE_EMBEDDING].weights[0], pass->tokens, 0), TD_F32);
    return td_add(x, td_take(model[ROLE_PLACES].weights[0], pass->positions, 0));
}

static td_tensor *apply_layer(const llm_pass *pass, int32_t index, td_tensor *x) {
    const llm_parts *layer = pass->network->layers[index];
    const llm_config *config = pass->config;
    td_tensor *heads = tdi_llm_apply(&layer[ROLE_HEADS], norm(config, &layer[ROLE_ATTENTION_NORM], x));
    heads = td_reshape(heads, TD_DIMS(td_dim(x, 0), -1, config->head_width));
    td_tensor *attended = tdi_llm_attend(pass, index, td_slice(heads, 1, 0, config->heads, 1),
                                         td_slice(heads, 1, config->heads, TD_OPEN, 1));
    x = td_add(x, tdi_llm_apply(&layer[ROLE_MIX], attended));
    td_tensor *hidden = td_gelu_tanh(tdi_llm_apply(&layer[ROLE_UP], norm(config, &layer[ROLE_FEED_NORM], x)));
    return td_add(x, tdi_llm_apply(&layer[ROLE_DOWN], hidden));
}

static td_tensor *logits(const llm_network *network, td_tensor *x) {
    const llm_parts *model = network->layers[0];
    return tdi_llm_apply(&model[model[ROLE_OUTPUT].count ? ROLE_OUTPUT : ROLE_EMBEDDING],
                         norm(network->config, &model[ROLE_NORM], x));
}

const llm_architecture tdi_llm_gpt2 = {
    .prefixes = {"transformer."},
    .unused = {".attn.bias", ".attn.masked_bias"},
    .list = list,
    .embedding_name = "wte",
    .embed = embed,
    .layer = apply_layer,
    .logits = logits,
};
