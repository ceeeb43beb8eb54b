// Llama, and the models that share its layers (Mistral, SmolLM, TinyLlama).
#include <math.h>
#include <stdlib.h>

#include "architecture.h"

typedef struct {
    td_tensor *attention_norm, *feed_norm;
    llm_linear heads, mix, gate_and_up, down;
} llama_layer;

typedef struct {
    td_tensor *embedding, *norm, *output;
    td_tensor *frequencies;
    td_tensor *is_key; ///< For each head of a cache.
    llama_layer layers[];
} llama;

static float rope_frequency(const llm_config *config, int32_t pair) {
    const llm_rope *rope = &config->rope;
    float frequency = 1 / powf((float)rope->base, (float)(2 * pair) / (float)config->head_width);
    double turns = frequency * rope->trained_context / (2 * acos(-1));
    double kept = turns > 0 ? (turns - rope->low_turns) / (rope->high_turns - rope->low_turns) : 0;
    kept = fmin(fmax(kept, 0), 1);
    return (float)(frequency * (kept + (1 - kept) / rope->factor));
}

static td_tensor *load_frequencies(llm_loader *loader) {
    int32_t pairs = loader->config->head_width / 2;
    float *values = malloc(pairs * sizeof *values);
    if (!values) return llm_keep(loader, td_poison(loader->context, TD_ERROR_MEMORY, "out of memory"));
    for (int32_t pair = 0; pair < pairs; pair++) values[pair] = rope_frequency(loader->config, pair);
    td_tensor *plain = td_from_host(loader->context, TD_F32, TD_DIMS(pairs), values, pairs * sizeof *values);
    free(values);
    // GGUF has Llama 3's scaling as a tensor of divisors, not as settings.
    td_tensor *divisors = llm_load_optional(loader, (llm_name){NULL, "rope_freqs"}, "weight", TD_DIMS(pairs));
    return llm_keep(loader, divisors ? td_divide(plain, divisors) : plain);
}

static llama_layer load_layer(llm_loader *loader) {
    const llm_config *config = loader->config;
    int64_t width = config->width, hidden = config->hidden_width;
    int64_t queries = (int64_t)config->heads * config->head_width;
    int64_t keys = (int64_t)config->key_heads * config->head_width;
    const llm_name attention_norm = {"layers.#.input_layernorm", "blk.#.attn_norm"},
                   mix = {"layers.#.self_attn.o_proj", "blk.#.attn_output"},
                   feed_norm = {"layers.#.post_attention_layernorm", "blk.#.ffn_norm"},
                   down = {"layers.#.mlp.down_proj", "blk.#.ffn_down"};
    const llm_part heads[] = {{{"layers.#.self_attn.q_proj", "blk.#.attn_q"}, queries},
                              {{"layers.#.self_attn.k_proj", "blk.#.attn_k"}, keys},
                              {{"layers.#.self_attn.v_proj", "blk.#.attn_v"}, keys}};
    const llm_part gate_and_up[] = {{{"layers.#.mlp.gate_proj", "blk.#.ffn_gate"}, hidden},
                                    {{"layers.#.mlp.up_proj", "blk.#.ffn_up"}, hidden}};
    llama_layer layer;
    layer.attention_norm = llm_load(loader, attention_norm, "weight", TD_DIMS(width));
    layer.heads = llm_load_joined(loader, heads, 3, width);
    layer.mix = llm_load_linear(loader, mix, width, queries);
    layer.feed_norm = llm_load(loader, feed_norm, "weight", TD_DIMS(width));
    layer.gate_and_up = llm_load_joined(loader, gate_and_up, 2, width);
    layer.down = llm_load_linear(loader, down, width, hidden);
    return layer;
}

static void load(void *weights, llm_loader *loader) {
    llama *model = weights;
    const llm_config *config = loader->config;
    model->embedding =
        llm_load(loader, (llm_name){"embed_tokens", "token_embd"}, "weight", TD_DIMS(-1, config->width));
    for (loader->layer = 0; loader->layer < config->layers; loader->layer++)
        model->layers[loader->layer] = load_layer(loader);
    model->norm = llm_load(loader, (llm_name){"norm", "output_norm"}, "weight", TD_DIMS(config->width));
    model->output = llm_load_output(loader, model->embedding);
    model->frequencies = load_frequencies(loader);

    td_tensor *head = td_iota(loader->context, TD_I32, TD_DIMS(2 * (int64_t)config->key_heads));
    td_tensor *is_key = td_less(head, td_scalar_int(loader->context, config->key_heads));
    model->is_key = llm_keep(loader, td_astype(is_key, TD_I32));
}

static td_tensor *norm(const llm_config *config, td_tensor *x, td_tensor *weight) {
    return td_rms_norm(x, TD_DIMS(-1), weight, config->epsilon);
}

static td_tensor *attention(const llama *model, const llm_pass *pass, int32_t index, td_tensor *x) {
    const llm_config *config = pass->config;
    const llama_layer *layer = &model->layers[index];
    td_tensor *heads = llm_apply(&layer->heads, norm(config, x, layer->attention_norm));
    heads = td_reshape(heads, TD_DIMS(td_dim(x, 0), -1, config->head_width));
    // llama.cpp's converter reorders the rows of Q and K so that the features of a pair are neighbours.
    td_rope_pairs pairs = config->gguf ? TD_ROPE_ADJACENT : TD_ROPE_HALVES;
    td_tensor *positions = td_expand_dims(pass->positions, 1);
    td_tensor *queries =
        td_rope(td_slice(heads, 1, 0, config->heads, 1), positions, model->frequencies, pairs);
    // Values turn by no angle, so that one kernel writes both them and the keys to the cache.
    td_tensor *keys_and_values = td_rope(td_slice(heads, 1, config->heads, TD_OPEN, 1),
                                         td_multiply(positions, model->is_key), model->frequencies, pairs);
    return llm_apply(&layer->mix, llm_attend(pass, index, queries, keys_and_values));
}

static td_tensor *feed_forward(const llama_layer *layer, const llm_config *config, td_tensor *x) {
    td_tensor *both = llm_apply(&layer->gate_and_up, norm(config, x, layer->feed_norm));
    td_tensor *gate = td_slice(both, -1, 0, config->hidden_width, 1);
    td_tensor *up = td_slice(both, -1, config->hidden_width, TD_OPEN, 1);
    return llm_apply(&layer->down, td_multiply(td_silu(gate), up));
}

static td_tensor *embed(const void *weights, const llm_pass *pass) {
    const llama *model = weights;
    return td_astype(td_take(model->embedding, pass->tokens, 0), TD_F32);
}

static td_tensor *apply_layer(const void *weights, const llm_pass *pass, int32_t index, td_tensor *x) {
    const llama *model = weights;
    x = td_add(x, attention(model, pass, index, x));
    return td_add(x, feed_forward(&model->layers[index], pass->config, x));
}

static td_tensor *logits(const void *weights, const llm_config *config, td_tensor *x) {
    const llama *model = weights;
    return td_linear(norm(config, x, model->norm), model->output, NULL);
}

const llm_architecture llm_llama = {"model.",    sizeof(llama), sizeof(llama_layer), load, embed,
                                    apply_layer, logits};
