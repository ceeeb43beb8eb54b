#include "weights.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { GGUF_U32 = 4, GGUF_F32 = 6, GGUF_STRING = 8, GGUF_ALIGNMENT = 32, CHUNK_BYTES = 1 << 16 };

// Random bytes become weights of mean 0 and size about 0.02 once the first word of each block has kept
// the bits of `keep` and gained those of `set`: a float's exponent, or a block's scales.
struct weight_format {
    td_dtype dtype;
    uint32_t ggml_type, keep, set;
};

// Past this width the norms' gains are halved, which keeps attention's scores near 1. With larger ones, 32
// random layers make the rounding of activations to 8 bits an error of 11% in the logits.
enum { WIDEST_AT_FULL_GAIN = 2048 };
static const struct weight_format norm_formats[] = {{TD_F32, 0, 0x001fffff, 0x3f800000},
                                                    {TD_F32, 0, 0x001fffff, 0x3f000000}};
static const struct weight_format formats[] = {
    {TD_F16, 1, 0x83ff83ff, 0x24002400},
    {TD_Q4_0, 2, 0xffff80ff, 0x1c00},
    {TD_Q8_0, 8, 0xffff80ff, 0x0c00},
    {TD_Q4_K, 12, 0, 0x12000666},
};

// Those of SmolLM2-135M, Llama 3.2 1B and Llama 3.1 8B, and one for tests.
static const struct shape {
    const char *name;
    int32_t layers, width, hidden_width, heads, key_heads, vocabulary;
    bool tied;
} shapes[] = {
    {"tiny", 2, 256, 512, 4, 2, 512, false},
    {"135m", 30, 576, 1536, 9, 3, 49152, true},
    {"1b", 16, 2048, 8192, 32, 8, 128256, true},
    {"8b", 32, 4096, 14336, 32, 8, 128256, false},
};

bool random_model_choose(random_model *model, const char *shape_name, const char *dtype) {
    const struct shape *shape = NULL;
    model->format = NULL;
    for (size_t i = 0; i < sizeof shapes / sizeof *shapes; i++)
        if (strcmp(shapes[i].name, shape_name) == 0) shape = &shapes[i];
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++)
        if (formats[i].dtype == td_dtype_from_name(dtype)) model->format = &formats[i];
    if (!shape || !model->format || shape->width % td_dtype_block(model->format->dtype)) return false;
    int32_t head_width = shape->width / shape->heads;
    model->config = (llm_config){.family = tdi_llm_find_family(NULL, tdi_llm_text("llama"), true),
                                 .is_gguf = true,
                                 .is_tied = shape->tied,
                                 .layers = shape->layers,
                                 .width = shape->width,
                                 .hidden_width = shape->hidden_width,
                                 .heads = shape->heads,
                                 .key_heads = shape->key_heads,
                                 .head_width = head_width,
                                 .rotary_width = head_width,
                                 .context = RANDOM_MODEL_CONTEXT,
                                 .vocabulary = shape->vocabulary,
                                 .epsilon = 1e-5,
                                 .ropes = {{.base = 10000, .factor = 1, .gain = 1}}};
    model->config.ropes[1] = model->config.ropes[0];
    return true;
}

// Each product adds an independent error. Those of a layer's four reach the logits through two matrices, each
// of which scales them by its gain.
double random_model_tolerance(const random_model *model) {
    const llm_config *config = &model->config;
    // Rounding to float16, and to 8 bits in runs of 32 normal values, whose largest is near 2.4 deviations.
    const double half = 0x1p-11 / sqrt(3), byte = 2.4 / 127 / sqrt(12), weight_size = 0.02, margin = 1.3;
    // On the CPU, llama.cpp rounds for a K format in runs of 256, whose largest is near 3.05 deviations.
    double their_byte = td_dtype_block(model->format->dtype) == 256 ? byte * 3.05 / 2.4 : byte;
    // On a GPU llama.cpp keeps its sums in float16, rounded after each 16 terms, when on average they are
    // half done.
    double roundings = (3.0 * config->width + config->hidden_width) / 4 / 16 / 2;
    double variance = half * half * (2 + roundings);
    if (model->format->dtype != TD_F16) variance += byte * byte + their_byte * their_byte;
    double gain = weight_size * sqrt(config->width) * (config->width > WIDEST_AT_FULL_GAIN ? 0.5625 : 1.125);
    return margin * sqrt(variance * (1 + 4 * config->layers * pow(gain, 4)));
}

typedef struct {
    char name[48];
    int64_t rows, columns; ///< No rows for a norm's vector.
    const struct weight_format *format;
    uint64_t state; ///< Of its random bytes.
} weight;

static bool describe(const random_model *model, int index, weight *out) {
    const llm_config *config = &model->config;
    int64_t width = config->width, hidden = config->hidden_width;
    int64_t keys = (int64_t)config->key_heads * config->head_width;
    const struct {
        const char *name;
        int64_t rows, columns;
    } ends[] = {{"token_embd", config->vocabulary, width},
                {"output_norm", 0, width},
                {"output", config->vocabulary, width}},
      layer[] = {{"attn_norm", 0, width},     {"attn_q", width, width},      {"attn_k", keys, width},
                 {"attn_v", keys, width},     {"attn_output", width, width}, {"ffn_norm", 0, width},
                 {"ffn_gate", hidden, width}, {"ffn_up", hidden, width},     {"ffn_down", width, hidden}};
    int per_layer = sizeof layer / sizeof *layer, place = index - (config->is_tied ? 2 : 3);
    if (place >= per_layer * config->layers) return false;
    if (place < 0)
        snprintf(out->name, sizeof out->name, "%s.weight", ends[index].name);
    else
        snprintf(out->name, sizeof out->name, "blk.%d.%s.weight", place / per_layer,
                 layer[place % per_layer].name);
    out->rows = (place < 0 ? ends[index] : layer[place % per_layer]).rows;
    out->columns = (place < 0 ? ends[index] : layer[place % per_layer]).columns;
    out->format = out->rows ? model->format : &norm_formats[width > WIDEST_AT_FULL_GAIN];
    out->state = (uint64_t)index << 40;
    return true;
}

// The bytes that are made at once: whole blocks, and at least a word.
static size_t unit_bytes(const weight *of) {
    size_t size = td_dtype_size(of->format->dtype);
    return size < 4 ? 4 : size;
}

static uint64_t byte_count(const weight *of) {
    td_dtype dtype = of->format->dtype;
    return (uint64_t)(of->rows ? of->rows : 1) * of->columns / td_dtype_block(dtype) * td_dtype_size(dtype);
}

static uint64_t next_bits(uint64_t *state) {
    uint64_t bits = ++*state * 0x9e3779b97f4a7c15u;
    bits = (bits ^ bits >> 32) * 0xd6e8feb86659fd93u;
    return bits ^ bits >> 32;
}

static td_status fill(void *user, void *into, size_t size, td_error *error) {
    (void)error;
    weight *of = user;
    size_t unit = unit_bytes(of);
    for (uint8_t *block = into; block < (uint8_t *)into + size; block += unit) {
        // The last word may overlap the one before, which keeps every copy a fixed size.
        for (size_t at = 4; at < unit; at += 8) {
            uint64_t bits = next_bits(&of->state);
            memcpy(block + (at + 8 <= unit ? at : unit - 8), &bits, 8);
        }
        uint32_t first = ((uint32_t)next_bits(&of->state) & of->format->keep) | of->format->set;
        memcpy(block, &first, 4);
    }
    return TD_OK;
}

static td_dims shape_of(const weight *of) {
    return of->rows ? TD_DIMS(of->rows, of->columns) : TD_DIMS(of->columns);
}

static td_tensor *make_tensor(void *model, td_context *context, size_t index) {
    weight found;
    describe(model, (int)index, &found);
    return td_from_reader(context, found.format->dtype, shape_of(&found), fill, &found);
}

td_status random_model_load(random_model *model, td_context *context, llm_network *network, td_error *error) {
    llm_pool pool = {0};
    llm_buffer entries = {0}, weights = {0};
    weight each;
    for (int index = 0; describe(model, index, &each); index++) {
        td_file_entry entry = {.name = tdi_llm_format(&pool, "%s", each.name),
                               .dtype = each.format->dtype,
                               .shape = shape_of(&each)};
        tdi_llm_append(&pool, &entries, &entry, sizeof entry);
    }
    llm_source source = {(const td_file_entry *)entries.data, entries.size / sizeof(td_file_entry),
                         make_tensor, model};
    if (!tdi_llm_match_weights(&pool, &model->config, &source, &weights))
        tdi_llm_network_load(network, context, &model->config, &source, weights, &pool.error);
    return tdi_llm_pool_end(&pool, error);
}

static void put32(FILE *file, uint32_t value) { fwrite(&value, sizeof value, 1, file); }
static void put64(FILE *file, uint64_t value) { fwrite(&value, sizeof value, 1, file); }

static void put_text(FILE *file, const char *text) {
    put64(file, strlen(text));
    fputs(text, file);
}

static void put_header(FILE *file, const random_model *model, int weight_count) {
    const llm_config *config = &model->config;
    const struct {
        const char *key;
        uint32_t type;
        float number;
        const char *text;
    } settings[] = {
        {"general.architecture", GGUF_STRING, 0, "llama"},
        {"tokenizer.ggml.model", GGUF_STRING, 0, "no_vocab"},
        {"llama.vocab_size", GGUF_U32, (float)config->vocabulary, NULL},
        {"llama.context_length", GGUF_U32, (float)config->context, NULL},
        {"llama.block_count", GGUF_U32, (float)config->layers, NULL},
        {"llama.embedding_length", GGUF_U32, (float)config->width, NULL},
        {"llama.feed_forward_length", GGUF_U32, (float)config->hidden_width, NULL},
        {"llama.attention.head_count", GGUF_U32, (float)config->heads, NULL},
        {"llama.attention.head_count_kv", GGUF_U32, (float)config->key_heads, NULL},
        {"llama.attention.layer_norm_rms_epsilon", GGUF_F32, (float)config->epsilon, NULL},
        {"llama.rope.freq_base", GGUF_F32, (float)config->ropes[0].base, NULL},
    };
    fputs("GGUF", file);
    put32(file, 3);
    put64(file, weight_count);
    put64(file, sizeof settings / sizeof *settings);
    for (size_t i = 0; i < sizeof settings / sizeof *settings; i++) {
        put_text(file, settings[i].key);
        put32(file, settings[i].type);
        if (settings[i].type == GGUF_STRING)
            put_text(file, settings[i].text);
        else if (settings[i].type == GGUF_U32)
            put32(file, (uint32_t)settings[i].number);
        else
            fwrite(&settings[i].number, sizeof(float), 1, file);
    }
}

bool random_model_save(const random_model *model, const char *path) {
    FILE *file = fopen(path, "wb");
    if (!file) return false;
    weight each;
    int count = 0;
    while (describe(model, count, &each)) count++;
    put_header(file, model, count);
    // Every tensor of these shapes is a multiple of the alignment, so only the listing needs padding.
    uint64_t offset = 0;
    for (int index = 0; describe(model, index, &each); index++, offset += byte_count(&each)) {
        put_text(file, each.name);
        put32(file, each.rows ? 2 : 1);
        put64(file, each.columns);
        if (each.rows) put64(file, each.rows);
        put32(file, each.format->ggml_type);
        put64(file, offset);
    }
    for (long at = ftell(file); at % GGUF_ALIGNMENT; at++) fputc(0, file);
    for (int index = 0; describe(model, index, &each); index++) {
        uint8_t chunk[CHUNK_BYTES];
        size_t most = CHUNK_BYTES / unit_bytes(&each) * unit_bytes(&each);
        for (uint64_t left = byte_count(&each), size; left > 0; left -= size) {
            size = left < most ? left : most;
            fill(&each, chunk, size, NULL);
            fwrite(chunk, 1, size, file);
        }
    }
    bool written = !ferror(file);
    return fclose(file) == 0 && written;
}
