// GPT-2.
#include "architecture.h"

typedef struct {
    td_tensor *weight, *bias;
} affine;

typedef struct {
    affine attention_norm, heads, mix, feed_norm, up, down;
} gpt2_layer;

typedef struct {
    td_tensor *embedding, *places, *output;
    affine norm;
    gpt2_layer layers[];
} gpt2;

static affine load_norm(llm_loader *loader, const char *hub, const char *gguf) {
    llm_name name = {hub, gguf};
    td_tensor *weight = llm_load(loader, name, "weight", TD_DIMS(loader->config->width));
    return (affine){weight, llm_load(loader, name, "bias", TD_DIMS(loader->config->width))};
}

static affine load_linear(llm_loader *loader, const char *hub, const char *gguf, int64_t outputs,
                          int64_t inputs) {
    llm_name name = {hub, gguf};
    // Hugging Face stores these matrices transposed, and llama.cpp's converter turns them back.
    td_dims shape = loader->config->gguf ? TD_DIMS(outputs, inputs) : TD_DIMS(inputs, outputs);
    td_tensor *weight = llm_load(loader, name, "weight", shape);
    return (affine){weight, llm_load(loader, name, "bias", TD_DIMS(outputs))};
}

static void load(void *weights, llm_loader *loader) {
    gpt2 *model = weights;
    const llm_config *config = loader->config;
    int64_t width = config->width, hidden = config->hidden_width;
    model->embedding = llm_load(loader, (llm_name){"wte", "token_embd"}, "weight", TD_DIMS(-1, width));
    model->places = llm_load(loader, (llm_name){"wpe", "position_embd"}, "weight", TD_DIMS(-1, width));
    for (loader->layer = 0; loader->layer < config->layers; loader->layer++) {
        gpt2_layer *layer = &model->layers[loader->layer];
        layer->attention_norm = load_norm(loader, "h.#.ln_1", "blk.#.attn_norm");
        layer->heads = load_linear(loader, "h.#.attn.c_attn", "blk.#.attn_qkv", 3 * width, width);
        layer->mix = load_linear(loader, "h.#.attn.c_proj", "blk.#.attn_output", width, width);
        layer->feed_norm = load_norm(loader, "h.#.ln_2", "blk.#.ffn_norm");
        layer->up = load_linear(loader, "h.#.mlp.c_fc", "blk.#.ffn_up", hidden, width);
        layer->down = load_linear(loader, "h.#.mlp.c_proj", "blk.#.ffn_down", width, hidden);
    }
    model->norm = load_norm(loader, "ln_f", "output_norm");
    model->output = llm_load_output(loader, model->embedding);
}

static td_tensor *norm(const llm_config *config, affine layer, td_tensor *x) {
    return td_layer_norm(x, TD_DIMS(-1), layer.weight, layer.bias, config->epsilon);
}

static td_tensor *linear(const llm_config *config, affine layer, td_tensor *x) {
    return td_linear(x, config->gguf ? layer.weight : td_transpose(layer.weight), layer.bias);
}

static td_tensor *embed(const void *weights, const llm_pass *pass) {
    const gpt2 *model = weights;
    td_tensor *x = td_astype(td_take(model->embedding, pass->tokens, 0), TD_F32);
    return td_add(x, td_take(model->places, pass->positions, 0));
}

static td_tensor *apply_layer(const void *weights, const llm_pass *pass, int32_t index, td_tensor *x) {
    const gpt2_layer *layer = &((const gpt2 *)weights)->layers[index];
    const llm_config *config = pass->config;
    td_tensor *heads = linear(config, layer->heads, norm(config, layer->attention_norm, x));
    heads = td_reshape(heads, TD_DIMS(td_dim(x, 0), -1, config->head_width));
    td_tensor *attended = llm_attend(pass, index, td_slice(heads, 1, 0, config->heads, 1),
                                     td_slice(heads, 1, config->heads, TD_OPEN, 1));
    x = td_add(x, linear(config, layer->mix, attended));
    td_tensor *hidden = td_gelu_tanh(linear(config, layer->up, norm(config, layer->feed_norm, x)));
    return td_add(x, linear(config, layer->down, hidden));
}

static td_tensor *logits(const void *weights, const llm_config *config, td_tensor *x) {
    const gpt2 *model = weights;
    return td_linear(norm(config, model->norm, x), model->output, NULL);
}

const llm_architecture llm_gpt2 = {"transformer.", sizeof(gpt2), sizeof(gpt2_layer), load, embed,
                                   apply_layer,    logits};
