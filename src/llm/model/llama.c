// Llama, and the families that vary its layer: Mistral, Qwen, Gemma, Phi and their mixtures of experts.
#include <math.h>
#include <string.h>

#include "architecture.h"

typedef struct {
    llm_matcher *matcher;
    const llm_config *config;
    int32_t layer;
} lister;

static void need_norm(const lister *self, llm_role role, const char *hub, const char *gguf, int64_t width) {
    llm_layout layout = llm_has_trait(self->config, TRAIT_SANDWICH) ? LAYOUT_LESS_ONE : LAYOUT_SAME;
    tdi_llm_need_weight(self->matcher, self->layer, (llm_need){role, hub, gguf, {width}, .layout = layout});
}

// In GGUF only the tensor itself tells that there is a bias.
static void need_linear(const lister *self, llm_need need, bool has_bias) {
    need.bias = has_bias ? BIAS_REQUIRED : self->config->is_gguf ? BIAS_OPTIONAL : BIAS_NONE;
    tdi_llm_need_weight(self->matcher, self->layer, need);
}

static bool has_adjacent_pairs_in_gguf(const llm_config *config) {
    return strcmp(config->family->gguf_name, "llama") == 0;
}

static void list_attention(const lister *self) {
    const llm_config *config = self->config;
    int64_t width = config->width, queries = (int64_t)config->heads * config->head_width;
    int64_t keys = (int64_t)config->key_heads * config->head_width;
    llm_layout rotary = has_adjacent_pairs_in_gguf(config) ? LAYOUT_ROTARY : LAYOUT_SAME;
    const llm_need apart[] = {
        {ROLE_HEADS, "layers.#.self_attn.q_proj", "blk.#.attn_q", {queries, width}, .layout = rotary},
        {ROLE_HEADS, "layers.#.self_attn.k_proj", "blk.#.attn_k", {keys, width}, .layout = rotary},
        {ROLE_HEADS, "layers.#.self_attn.v_proj", "blk.#.attn_v", .shape = {keys, width}},
    };
    const llm_need fused = {ROLE_HEADS, "layers.#.self_attn.qkv_proj", "blk.#.attn_qkv",
                            .shape = {queries + 2 * keys, width}};
    const llm_need mix = {ROLE_MIX, "layers.#.self_attn.o_proj", "blk.#.attn_output",
                          .shape = {width, queries}};
    need_norm(self, ROLE_ATTENTION_NORM, "layers.#.input_layernorm", "blk.#.attn_norm", width);
    if (llm_has_trait(config, TRAIT_FUSED))
        need_linear(self, fused, false);
    else
        for (size_t i = 0; i < LLM_COUNT(apart); i++) need_linear(self, apart[i], config->has_head_bias);
    need_linear(self, mix, config->has_mix_bias);
    if (!llm_has_trait(config, TRAIT_HEAD_NORM)) return;
    need_norm(self, ROLE_QUERY_NORM, "layers.#.self_attn.q_norm", "blk.#.attn_q_norm", config->head_width);
    need_norm(self, ROLE_KEY_NORM, "layers.#.self_attn.k_norm", "blk.#.attn_k_norm", config->head_width);
}

static void list_experts(const lister *self) {
    const llm_config *config = self->config;
    int64_t experts = config->experts, width = config->width, hidden = config->expert_width;
    static const char *const mixtral[] = {
        "layers.#.block_sparse_moe.gate", "layers.#.block_sparse_moe.experts.@.w1",
        "layers.#.block_sparse_moe.experts.@.w3", "layers.#.block_sparse_moe.experts.@.w2"};
    static const char *const qwen[] = {"layers.#.mlp.gate", "layers.#.mlp.experts.@.gate_proj",
                                       "layers.#.mlp.experts.@.up_proj", "layers.#.mlp.experts.@.down_proj"};
    const char *const *hub = llm_has_trait(config, TRAIT_HEAD_NORM) ? qwen : mixtral;
    const llm_need needs[] = {
        {ROLE_ROUTER, hub[0], "blk.#.ffn_gate_inp", .shape = {experts, width}},
        {ROLE_EXPERT_GATES, hub[1], "blk.#.ffn_gate_exps", {experts, hidden, width}, .layout = LAYOUT_APART},
        {ROLE_EXPERT_UPS, hub[2], "blk.#.ffn_up_exps", {experts, hidden, width}, .layout = LAYOUT_APART},
        {ROLE_EXPERT_DOWNS, hub[3], "blk.#.ffn_down_exps", {experts, width, hidden}, .layout = LAYOUT_APART},
    };
    for (size_t i = 0; i < LLM_COUNT(needs); i++) tdi_llm_need_weight(self->matcher, self->layer, needs[i]);
}

static void list_feed_forward(const lister *self) {
    const llm_config *config = self->config;
    int64_t width = config->width, hidden = config->hidden_width;
    const llm_need apart[] = {{ROLE_UP, "layers.#.mlp.gate_proj", "blk.#.ffn_gate", .shape = {hidden, width}},
                              {ROLE_UP, "layers.#.mlp.up_proj", "blk.#.ffn_up", .shape = {hidden, width}}};
    const llm_need fused = {ROLE_UP, "layers.#.mlp.gate_up_proj", "blk.#.ffn_up",
                            .shape = {2 * hidden, width}};
    const llm_need down = {ROLE_DOWN, "layers.#.mlp.down_proj", "blk.#.ffn_down", .shape = {width, hidden}};
    if (llm_has_trait(config, TRAIT_FUSED))
        need_linear(self, fused, false);
    else
        for (size_t i = 0; i < LLM_COUNT(apart); i++) need_linear(self, apart[i], config->has_feed_bias);
    need_linear(self, down, config->has_feed_bias);
}

static void list(llm_matcher *matcher, const llm_config *config) {
    int64_t width = config->width;
    for (lister self = {matcher, config, 0}; self.layer < config->layers; self.layer++) {
        list_attention(&self);
        if (llm_has_trait(config, TRAIT_SANDWICH)) {
            need_norm(&self, ROLE_MIX_NORM, "layers.#.post_attention_layernorm", "blk.#.post_attention_norm",
                      width);
            need_norm(&self, ROLE_FEED_NORM, "layers.#.pre_feedforward_layernorm", "blk.#.ffn_norm", width);
            need_norm(&self, ROLE_DOWN_NORM, "layers.#.post_feedforward_layernorm", "blk.#.post_ffw_norm",
                      width);
        } else {
            need_norm(&self, ROLE_FEED_NORM, "layers.#.post_attention_layernorm", "blk.#.ffn_norm", width);
        }
        (config->has_experts[self.layer] ? list_experts : list_feed_forward)(&self);
    }
    need_norm(&(lister){matcher, config, 0}, ROLE_NORM, "norm", "output_norm", width);

    // GGUF has Llama 3's scaling and LongRoPE's as tensors, not as settings.
    const llm_need divisors[] = {{ROLE_DIVISORS, .gguf = "rope_freqs"},
                                 {ROLE_DIVISORS, .gguf = "rope_factors_short"},
                                 {ROLE_LONG_DIVISORS, .gguf = "rope_factors_long"}};
    for (size_t i = 0; i < LLM_COUNT(divisors); i++) {
        llm_need need = divisors[i];
        need.shape[0] = config->rotary_width / 2;
        need.is_optional = true;
        tdi_llm_need_weight(matcher, 0, need);
    }
}

// Passes `x` on where the family has no such norm.
static td_tensor *norm(const llm_config *config, const llm_parts *parts, td_tensor *x) {
    return parts->count ? td_rms_norm(x, TD_DIMS(-1), parts->weights[0], config->epsilon) : x;
}

static td_tensor *scaled(td_tensor *x, double factor) {
    return factor == 1 ? x : td_multiply(x, td_scalar(td_context_of(x), factor));
}

static td_tensor *rope(const llm_pass *pass, int32_t index, td_tensor *x, td_tensor *positions, double gain) {
    const llm_config *config = pass->config;
    td_rope_pairs pairs =
        config->is_gguf && has_adjacent_pairs_in_gguf(config) ? TD_ROPE_ADJACENT : TD_ROPE_HALVES;
    td_tensor *frequencies = pass->network->frequencies[config->slides[index]][pass->is_long];
    td_tensor *parts[] = {
        scaled(td_rope(td_slice(x, -1, 0, config->rotary_width, 1), positions, frequencies, pairs), gain),
        td_slice(x, -1, config->rotary_width, TD_OPEN, 1)};
    return config->rotary_width == config->head_width ? parts[0] : td_concat(parts, 2, -1);
}

static td_tensor *attention(const llm_pass *pass, int32_t index, td_tensor *x) {
    const llm_config *config = pass->config;
    const llm_parts *layer = pass->network->layers[index];
    td_tensor *heads =
        td_reshape(tdi_llm_apply(&layer[ROLE_HEADS], x), TD_DIMS(td_dim(x, 0), -1, config->head_width));
    td_tensor *queries = norm(config, &layer[ROLE_QUERY_NORM], td_slice(heads, 1, 0, config->heads, 1));
    td_tensor *both = td_slice(heads, 1, config->heads, TD_OPEN, 1), *is_key = pass->network->is_key;
    if (layer[ROLE_KEY_NORM].count)
        both = td_where(td_expand_dims(is_key, 1), norm(config, &layer[ROLE_KEY_NORM], both), both);
    // Values turn by no angle, so that one kernel writes both them and the keys to the cache. The queries
    // take the keys' gain for the same reason.
    td_tensor *positions = td_expand_dims(pass->positions, 1);
    double gain = config->ropes[config->slides[index]].gain;
    queries = rope(pass, index, queries, positions, gain * gain);
    both = rope(pass, index, both, td_multiply(positions, is_key), 1);
    return tdi_llm_apply(&layer[ROLE_MIX], tdi_llm_attend(pass, index, queries, both));
}

static td_tensor *gated(const llm_config *config, td_tensor *gate, td_tensor *up) {
    return td_multiply(config->uses_gelu ? td_gelu_tanh(gate) : td_silu(gate), up);
}

static td_tensor *feed_forward(const llm_config *config, const llm_parts *layer, td_tensor *x) {
    td_tensor *both = tdi_llm_apply(&layer[ROLE_UP], x);
    td_tensor *gate = td_slice(both, -1, 0, config->hidden_width, 1);
    td_tensor *up = td_slice(both, -1, config->hidden_width, TD_OPEN, 1);
    return tdi_llm_apply(&layer[ROLE_DOWN], gated(config, gate, up));
}

// The matrices of the `chosen` experts, or of all, each applied to its own row or rows of `x`.
static td_tensor *apply_experts(const llm_parts *experts, td_tensor *chosen, td_tensor *x) {
    td_tensor *matrices = experts->weights[0];
    td_dtype dtype = td_dtype_of(matrices);
    if (chosen && td_dtype_block(dtype) > 1)
        matrices = td_bitcast(td_take(td_bitcast(matrices, TD_U8), chosen, 0), dtype);
    else if (chosen)
        matrices = td_take(matrices, chosen, 0);
    return td_matmul(x, td_transpose(matrices));
}

// One token reads only its own experts. A pass needs nearly all, so each takes every token, most with no
// share.
static td_tensor *mix_experts(const llm_config *config, const llm_parts *layer, td_tensor *x) {
    td_context *context = td_context_of(x);
    td_tensor *chosen, *shares = td_top_k(td_softmax(tdi_llm_apply(&layer[ROLE_ROUTER], x), -1),
                                          config->chosen_experts, -1, true, &chosen);
    if (config->renormalizes) shares = td_divide(shares, td_sum(shares, TD_DIMS(-1), true));
    if (td_dim(x, 0) == 1) {
        chosen = td_reshape(chosen, TD_DIMS(-1));
        shares = td_transpose(shares);
    } else {
        td_tensor *is_chosen =
            td_equal(td_iota(context, TD_I32, TD_DIMS(config->experts, 1, 1)), td_astype(chosen, TD_I32));
        shares = td_sum(td_multiply(is_chosen, shares), TD_DIMS(-1), false);
        chosen = NULL;
    }
    td_tensor *hidden = gated(config, apply_experts(&layer[ROLE_EXPERT_GATES], chosen, x),
                              apply_experts(&layer[ROLE_EXPERT_UPS], chosen, x));
    td_tensor *outputs = apply_experts(&layer[ROLE_EXPERT_DOWNS], chosen, hidden);
    return td_sum(td_multiply(outputs, td_expand_dims(shares, -1)), TD_DIMS(0), false);
}

static td_tensor *embed(const llm_pass *pass) {
    td_tensor *x =
        td_astype(td_take(pass->network->layers[0][ROLE_EMBEDDING].weights[0], pass->tokens, 0), TD_F32);
    return scaled(x, llm_has_trait(pass->config, TRAIT_SANDWICH) ? sqrt(pass->config->width) : 1);
}

static td_tensor *apply_layer(const llm_pass *pass, int32_t index, td_tensor *x) {
    const llm_config *config = pass->config;
    const llm_parts *layer = pass->network->layers[index];
    td_tensor *attended = attention(pass, index, norm(config, &layer[ROLE_ATTENTION_NORM], x));
    x = td_add(x, norm(config, &layer[ROLE_MIX_NORM], attended));
    td_tensor *fed = (config->has_experts[index] ? mix_experts : feed_forward)(
        config, layer, norm(config, &layer[ROLE_FEED_NORM], x));
    return td_add(x, norm(config, &layer[ROLE_DOWN_NORM], fed));
}

static td_tensor *logits(const llm_network *network, td_tensor *x) {
    const llm_parts *model = network->layers[0];
    double cap = network->config->logit_cap;
    x = tdi_llm_apply(&model[model[ROLE_OUTPUT].count ? ROLE_OUTPUT : ROLE_EMBEDDING],
                      norm(network->config, &model[ROLE_NORM], x));
    return cap ? scaled(td_tanh(scaled(x, 1 / cap)), cap) : x;
}

const llm_architecture tdi_llm_llama = {
    .prefixes = {"model.", "language_model.model.", "model.language_model."},
    .unused = {"rotary_emb.inv_freq", "vision_tower.", "multi_modal_projector."},
    .list = list,
    .embedding_name = "embed_tokens",
    .embed = embed,
    .layer = apply_layer,
    .logits = logits,
};
