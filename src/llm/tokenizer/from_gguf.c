// The tokenizer in a GGUF file's metadata, as llama.cpp reads it.
#include <stdio.h>
#include <string.h>

#include "../support/utf8.h"
#include "tokenizer.h"

#define PREFIX "tokenizer.ggml."
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEADER "[^\\r\\n\\p{L}\\p{N}]?"
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORDS(ending) LEADER UPPER "*" LOWER "+" ending "|" LEADER UPPER "+" LOWER "*" ending
#define THE_REST(enders) "| ?[^\\s\\p{L}\\p{N}]+[\\r\\n" enders "]*|\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LLAMA3_WORDS CONTRACTION "|" LEADER "\\p{L}+|\\p{N}{1,3}" THE_REST("")

// A file does not hold its patterns, only llama.cpp's name for them.
typedef struct {
    const char *name, *other_names;
    const char *patterns[5];
    bool is_llama3; ///< Takes whole words, and starts a text with a token unless the file says otherwise.
} splitter;

static const splitter splitters[] = {
    {"gpt-2", "phi-2 mpt olmo", {GPT2_WORDS}, false},
    {"smollm", "starcoder refact command-r", {"\\p{N}", GPT2_WORDS}, false},
    {"llama-bpe", "llama3 llama-v3 falcon3", {LLAMA3_WORDS}, true},
    {"dbrx", "smaug-bpe", {LLAMA3_WORDS}, false},
    {"qwen2", "deepseek-r1-qwen", {CONTRACTION "|" LEADER "\\p{L}+|\\p{N}" THE_REST("")}, false},
    {"gpt-4o", "", {CASED_WORDS(CONTRACTION "?") "|\\p{N}{1,3}" THE_REST("/")}, false},
    {"tekken", "", {CASED_WORDS("") "|\\p{N}" THE_REST("/")}, true},
    {"default", "", {"[\\p{P}$+<=>^~|]+", GPT2_WORDS, "\\p{N}+", "[0-9][0-9][0-9]"}, false},
};

// llama.cpp ends a text at a token that is spelled so, whatever the metadata says.
static const char end_spellings[] =
    "<|eot_id|> <|im_end|> <|end|> <|return|> <|call|> <|flush|> <|calls|> <end_of_turn> <|endoftext|> </s> "
    "<|eom_id|> <EOT> _<EOT> [EOT] [EOS] <|end_of_text|> <end_of_utterance> <eos> <turn|> <|tool_response> "
    "<｜end" SPACE_MARK "of" SPACE_MARK "sentence｜> "
    "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD] <|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame> "
    "<|file_sep|>";
static const char *const end_keys[] = {"eos_token_id",     "eot_token_id",     "eom_token_id",
                                       "fim_pad_token_id", "fim_rep_token_id", "fim_sep_token_id"};

static const char known_keys[] =
    "model pre tokens token_type scores merges add_bos_token add_eos_token add_space_prefix bos_token_id "
    "eos_token_id "
    "eot_token_id eom_token_id unknown_token_id fim_pad_token_id fim_rep_token_id fim_sep_token_id "
    // These are for classifiers and for filling in the middle.
    "add_sep_token token_type_count padding_token_id seperator_token_id cls_token_id mask_token_id "
    "fim_pre_token_id "
    "fim_suf_token_id fim_mid_token_id prefix_token_id suffix_token_id middle_token_id";

bool tdi_llm_is_end_spelling(td_string text) { return tdi_llm_is_listed(text, end_spellings); }

typedef struct {
    llm_tokenizer *tokenizer;
    llm_pool *pool;
    llm_value metadata;
} reader;

static llm_value setting(const reader *from, const char *name, llm_kind kind) {
    char key[64];
    snprintf(key, sizeof key, PREFIX "%s", name);
    llm_value value = tdi_llm_get(from->metadata, key);
    if (!value.kind || value.kind == kind) return value;
    tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, "%s has the wrong type, %s", key, tdi_llm_type_name(value));
    return (llm_value){0};
}

static bool flag(const reader *from, const char *name, bool otherwise) {
    llm_value value = setting(from, name, LLM_BOOL);
    return value.kind ? tdi_llm_is_true(value) : otherwise;
}

static int32_t token_setting(const reader *from, const char *name, int32_t otherwise) {
    llm_value id = setting(from, name, LLM_INTEGER);
    if (!id.kind) return tdi_llm_has_token(from->tokenizer, otherwise) ? otherwise : -1;
    if (tdi_llm_has_token(from->tokenizer, id.integer)) return (int32_t)id.integer;
    tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, PREFIX "%s is %lld, a token that the tokenizer lacks", name,
                   (long long)id.integer);
    return -1;
}

static void account(const reader *from) {
    for (size_t i = 0, size = strlen(PREFIX); i < from->metadata.count; i++) {
        llm_value key = from->metadata.items[2 * i];
        if (strncmp(key.text, PREFIX, size) == 0 &&
            !tdi_llm_is_listed(llm_string_of(tdi_llm_cut(key, size, key.count)), known_keys) &&
            tdi_llm_is_true(from->metadata.items[2 * i + 1]))
            tdi_llm_refuse(from->pool, TD_ERROR_UNSUPPORTED, "the setting %.80s is not supported", key.text);
    }
}

// The name alone tells llama.cpp that Phi-3's added tokens take the white space after them.
static bool is_named_phi3(llm_value name) {
    char lower[128] = {0};
    for (size_t i = 0; name.kind == LLM_STRING && i < name.count && i + 1 < sizeof lower; i++)
        lower[i] =
            (char)(name.text[i] >= 'A' && name.text[i] <= 'Z' ? name.text[i] - 'A' + 'a' : name.text[i]);
    return strstr(lower, "phi-3") || strstr(lower, "phi3");
}

static void read_tokens(const reader *from, llm_value tokens, llm_buffer *end_tokens) {
    llm_tokenizer *self = from->tokenizer;
    llm_value types = setting(from, "token_type", LLM_LIST), scores = setting(from, "scores", LLM_LIST);
    if ((types.kind && types.count != tokens.count) || (scores.kind && scores.count != tokens.count))
        tdi_llm_refuse(from->pool, TD_ERROR_FORMAT,
                       PREFIX "token_type or scores is not as long as the tokens");
    bool is_phi3 = is_named_phi3(tdi_llm_get(from->metadata, "general.name"));
    llm_step *step = tdi_llm_add_step(self, (llm_step){.kind = STEP_ADDED});
    for (int32_t id = 0; (size_t)id < tokens.count && !from->pool->error.status; id++) {
        llm_value text = tokens.items[id], type = types.kind ? types.items[id] : llm_integer(TYPE_NORMAL);
        llm_value score = scores.kind ? scores.items[id] : llm_real(0);
        if (text.kind != LLM_STRING || !llm_is_number(score) || type.kind != LLM_INTEGER ||
            type.integer < TYPE_NORMAL || type.integer > TYPE_BYTE ||
            (type.integer == TYPE_BYTE && tdi_llm_named_byte(llm_string_of(text)) < 0)) {
            tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, "token %d has a wrong text, type or score", (int)id);
            return;
        }
        bool ends = tdi_llm_is_end_spelling(llm_string_of(text));
        if (ends) tdi_llm_append(from->pool, end_tokens, &id, sizeof id);
        tdi_llm_add_token(self, id, text, ends ? TYPE_CONTROL : (llm_token_type)type.integer, true);
        llm_token *token = &self->tokens[id];
        token->score = (float)llm_number(score);
        if (token->type == TYPE_BYTE) self->byte_tokens[tdi_llm_named_byte(token->text)] = id;
        // One that is not whole characters could cut a character in two.
        if (token->type < TYPE_UNKNOWN || token->type > TYPE_ADDED ||
            tdi_llm_check_utf8(&(llm_pool){0}, "a token", text.text, text.count))
            continue;
        bool strips = is_phi3 && !tdi_llm_is_listed(token->text, "<unk> <s> <|endoftext|>");
        tdi_llm_append(from->pool, &step->added, &(llm_added){token->text, id, .strips_right = strips},
                       sizeof(llm_added));
    }
    tdi_llm_sort_added(step);
}

static void read_byte_level(const reader *from) {
    llm_tokenizer *self = from->tokenizer;
    llm_value name = setting(from, "pre", LLM_STRING), merges = setting(from, "merges", LLM_LIST);
    if (!tdi_llm_is_true(name)) name = tdi_llm_text("default");
    const splitter *found = NULL;
    for (const splitter *row = splitters; row < splitters + LLM_COUNT(splitters); row++)
        if (tdi_llm_is_text(name, row->name) || tdi_llm_is_listed(llm_string_of(name), row->other_names))
            found = row;
    if (!found) {
        tdi_llm_refuse(from->pool, TD_ERROR_UNSUPPORTED, "the pre-tokenizer \"%.60s\" is not supported",
                       name.text);
        return;
    }
    if (!merges.kind) tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, "the metadata lacks " PREFIX "merges");
    for (const char *const *pattern = found->patterns; *pattern; pattern++) tdi_llm_add_split(self, *pattern);
    tdi_llm_add_step(self, (llm_step){.kind = STEP_BYTES});
    tdi_llm_add_merges(self, merges);
    self->decodes_bytes = true;
    self->takes_whole_words = found->is_llama3;
}

static void read_sentencepiece(const reader *from) {
    llm_tokenizer *self = from->tokenizer;
    self->has_scores = self->decodes_spaces = true;
    self->unknown = token_setting(from, "unknown_token_id", 0);
    self->strips_first_space = flag(from, "add_space_prefix", true);
    if (self->strips_first_space) tdi_llm_add_step(self, (llm_step){STEP_PREPEND, .content = {" ", 1}});
    tdi_llm_add_step(self, (llm_step){STEP_REPLACE, {" ", 1}, .content = {SPACE_MARK, strlen(SPACE_MARK)}});
}

static void add_around(const reader *from, const char *flag_key, bool by_default, int32_t id,
                       llm_buffer *ids) {
    if (!flag(from, flag_key, by_default && id >= 0)) return;
    if (id < 0)
        tdi_llm_refuse(from->pool, TD_ERROR_FORMAT, PREFIX "%s is set, but the token is not named", flag_key);
    tdi_llm_append(from->pool, ids, &id, sizeof id);
}

td_status tdi_llm_tokenizer_from_gguf(llm_tokenizer *self, llm_value metadata, llm_buffer *end_tokens) {
    reader from = {self, &self->pool, metadata};
    llm_value kind = setting(&from, "model", LLM_STRING), tokens = setting(&from, "tokens", LLM_LIST);
    if (!kind.kind || !tokens.kind)
        return tdi_llm_refuse(from.pool, TD_ERROR_FORMAT, "the file holds no tokenizer");
    bool is_sentencepiece = tdi_llm_is_text(kind, "llama");
    if (!is_sentencepiece && !tdi_llm_is_text(kind, "gpt2"))
        tdi_llm_refuse(from.pool, TD_ERROR_UNSUPPORTED,
                       "the tokenizer \"%.60s\" is not supported; gpt2 and llama are", kind.text);
    account(&from);
    if (tdi_llm_vocabulary_create(self, tokens.count, setting(&from, "merges", LLM_LIST).count))
        return from.pool->error.status;
    self->decodes_added_as_text = true;
    read_tokens(&from, tokens, end_tokens);
    (is_sentencepiece ? read_sentencepiece : read_byte_level)(&from);

    int32_t opening = token_setting(&from, "bos_token_id", is_sentencepiece ? SENTENCEPIECE_OPENING : -1);
    int32_t end = token_setting(&from, "eos_token_id", is_sentencepiece ? SENTENCEPIECE_END : -1);
    add_around(&from, "add_bos_token", is_sentencepiece || self->takes_whole_words, opening, &self->opening);
    add_around(&from, "add_eos_token", false, end, &self->closing);
    for (size_t i = 0; i < LLM_COUNT(end_keys); i++) {
        int32_t id = i == 0 ? end : token_setting(&from, end_keys[i], -1);
        if (id >= 0) tdi_llm_append(from.pool, end_tokens, &id, sizeof id);
    }
    return from.pool->error.status;
}

// Keeping only the matches is the same as isolating them, since these patterns leave no gaps.
static bool splits_as(const llm_tokenizer *self, const splitter *row) {
    const char *const *pattern = row->patterns;
    for (const llm_step *step = self->steps; step < self->steps + self->step_count; step++) {
        if (step->kind == STEP_ADDED || (step->kind == STEP_FORM && step->form == LLM_NFC)) continue;
        if (step->kind == STEP_BYTES) return !*pattern && step + 1 == self->steps + self->step_count;
        bool isolates = step->behavior == SPLIT_ISOLATED ||
                        (step->behavior == SPLIT_REMOVED && step->is_inverted && !row->patterns[1]);
        if (step->kind != STEP_SPLIT || !isolates || !step->is_regular || !*pattern ||
            strcmp(*pattern++, step->sought.text) != 0)
            return false;
    }
    return false;
}

const char *tdi_llm_gguf_splitter_name(const llm_tokenizer *self) {
    for (const splitter *row = splitters; row < splitters + LLM_COUNT(splitters); row++)
        if (splits_as(self, row) && row->is_llama3 == self->takes_whole_words) return row->name;
    return NULL;
}
