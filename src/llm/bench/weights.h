// Llama models of known shapes with seeded random weights, on the device or as a GGUF file.
#pragma once

#include "llm/model/weights.h"

enum { RANDOM_MODEL_CONTEXT = 16384 };

typedef struct {
    llm_config config;
    const struct weight_format *format;
} random_model;

/// False unless `shape` is tiny, 135m, 1b or 8b, and `dtype` is f16, q8_0, q4_0 or q4_k and fits it.
bool random_model_choose(random_model *model, const char *shape, const char *dtype);

/// Makes the weights on the device. Destroy the network after a failure too.
td_status random_model_load(random_model *model, td_context *context, llm_network *network, td_error *error);

/// Writes the same weights for llama.cpp, with no tokenizer. libtreadle_io is not used, so that the
/// benchmark builds on a machine with nothing but a compiler and WebGPU.
bool random_model_save(const random_model *model, const char *path);

/// The relative distance between Treadle's logits and llama.cpp's that their rounding explains.
double random_model_tolerance(const random_model *model);
