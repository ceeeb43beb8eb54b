// How a checkpoint asks for its tokens to be drawn.
#include <math.h>

#include "llm.h"

// The keys of generation_config.json that change transformers' text in a way that td_llm_options has no field
// for. Lengths are left to the caller, and the other keys act only together with one of these.
static const char *const neutral_when_false[] = {"min_length",
                                                 "min_new_tokens",
                                                 "no_repeat_ngram_size",
                                                 "encoder_no_repeat_ngram_size",
                                                 "bad_words_ids",
                                                 "force_words_ids",
                                                 "suppress_tokens",
                                                 "begin_suppress_tokens",
                                                 "sequence_bias",
                                                 "stop_strings",
                                                 "epsilon_cutoff",
                                                 "eta_cutoff",
                                                 "penalty_alpha",
                                                 "dola_layers",
                                                 "top_h",
                                                 "token_healing",
                                                 "constraints",
                                                 "watermarking_config",
                                                 "exponential_decay_length_penalty"};
static const char *const neutral_when_one[] = {"num_beams", "typical_p", "guidance_scale",
                                               "encoder_repetition_penalty"};
static const char *const neutral_when_null[] = {"forced_bos_token_id", "forced_eos_token_id"};

// Zero turns each of these off.
static double read_amount(const llm_settings *from, const char *key, double otherwise, double most) {
    return tdi_llm_equal(tdi_llm_setting(from, key), llm_integer(0))
               ? 0
               : tdi_llm_read_positive(from, key, otherwise, most);
}

static void read_options(const llm_settings *from, const char *temperature, const char *repetition,
                         td_llm_options *options) {
    options->temperature = read_amount(from, temperature, options->temperature, 1e6);
    options->top_k = (int32_t)fmax(0, tdi_llm_read_count(from, "top_k", options->top_k, -1, INT32_MAX));
    options->top_p = read_amount(from, "top_p", options->top_p, 1);
    options->min_p = read_amount(from, "min_p", 0, 1);
    options->repetition_penalty = read_amount(from, repetition, 0, 1e6);
}

void tdi_llm_read_generation_config(llm_pool *pool, llm_value root, td_llm_options *options) {
    llm_settings from = {pool, root, ""};
    for (size_t i = 0; i < LLM_COUNT(neutral_when_false); i++)
        tdi_llm_refuse_setting(&from, neutral_when_false[i],
                               tdi_llm_is_true(tdi_llm_get(root, neutral_when_false[i])));
    for (size_t i = 0; i < LLM_COUNT(neutral_when_one); i++) {
        llm_value value = tdi_llm_get(root, neutral_when_one[i]);
        tdi_llm_refuse_setting(&from, neutral_when_one[i],
                               llm_is_given(value) && !tdi_llm_equal(value, llm_integer(1)));
    }
    for (size_t i = 0; i < LLM_COUNT(neutral_when_null); i++)
        tdi_llm_refuse_setting(&from, neutral_when_null[i],
                               llm_is_given(tdi_llm_get(root, neutral_when_null[i])));
    read_options(&from, "temperature", "repetition_penalty", options);
    if (!tdi_llm_read_flag(&from, "do_sample", true)) options->temperature = 0;
}

void tdi_llm_read_sampling_metadata(llm_pool *pool, llm_value metadata, td_llm_options *options) {
    llm_settings from = {pool, metadata, "general.sampling."};
    tdi_llm_refuse_setting(&from, "mirostat", tdi_llm_is_true(tdi_llm_setting(&from, "mirostat")));
    tdi_llm_refuse_setting(&from, "xtc_probability",
                           tdi_llm_is_true(tdi_llm_setting(&from, "xtc_probability")));
    read_options(&from, "temp", "penalty_repeat", options);
    // A window of 0 turns llama.cpp's penalties off, and one of -1 is the whole text.
    int32_t window = tdi_llm_read_count(&from, "penalty_last_n", -1, -1, INT32_MAX);
    if (window == 0) options->repetition_penalty = 0;
    options->penalty_window = window < 0 ? 0 : window;
}
