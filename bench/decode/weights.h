// Llama models of known shapes with seeded random weights, on the device or as a GGUF file.
#pragma once

#include "model/llm.h"

typedef struct {
    llm_config config;
    int32_t vocabulary;
    const struct weight_format *format;
} random_model;

/// False unless `shape` is tiny, 135m, 1b or 8b, and `dtype` is f16, q8_0, q4_0 or q4_k and fits it.
bool random_model_choose(random_model *model, const char *shape, const char *dtype);

/// An llm_source's `tensor`, whose `user` is the random_model.
td_tensor *random_model_tensor(void *user, td_context *context, const char *name);

/// Writes the same weights for llama.cpp, with no tokenizer. libtreadle_io is not used, so that the
/// benchmark builds on a machine with nothing but a compiler and WebGPU.
bool random_model_save(const random_model *model, const char *path);
