// Writing a model that was read from a folder as GGUF metadata, by llama.cpp's conventions.
#pragma once

#include "files.h"

/// The td_metadata so far. The pool holds them, and any refusal.
typedef struct {
    llm_pool *pool;
    llm_buffer items;
} llm_metadata;

void tdi_llm_put_count(llm_metadata *self, const char *key, uint32_t value);

/// Adds the settings and the tokenizer, or refuses what GGUF cannot express.
void tdi_llm_put_model(llm_metadata *self, const td_llm *model);
