// A libFuzzer target for a model's text files. The input is GGUF metadata as JSON, or config.json,
// tokenizer.json and tokenizer_config.json with a zero after each of the first two. Its last bytes are the
// text of a message.
#include <stdlib.h>
#include <string.h>

#include "llm/support/utf8.h"
#include "treadle_llm.h"

enum { TEXT_BYTES = 48 };

static td_llm *open_input(const char *data, size_t size) {
    td_llm_document documents[] = {
        {.name = "config.json"}, {.name = "tokenizer.json"}, {.name = "tokenizer_config.json"}};
    size_t count = 0;
    for (size_t at = 0; at < size && count < LLM_COUNT(documents); at += documents[count++].size + 1) {
        documents[count].text = data + at;
        documents[count].size = strnlen(data + at, size - at);
    }
    if (count == 1) documents[0].name = "gguf.json";
    return td_llm_open_documents(documents, count, NULL);
}

// Whatever the tokens, their text must be UTF-8.
static void encode_and_decode(td_llm *model, td_llm_prompt prompt) {
    const int32_t *tokens;
    size_t count;
    td_string text;
    if (td_llm_encode(model, &prompt, &tokens, &count, NULL) ||
        td_llm_decode(model, tokens, count / 2, &text, NULL))
        return;
    if (tdi_llm_check_utf8(&(llm_pool){0}, "the text", text.text, text.size)) abort();
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    td_llm *model = size > TEXT_BYTES ? open_input((const char *)data, size - TEXT_BYTES) : NULL;
    if (!model) return 0;
    char text[TEXT_BYTES + 1] = {0};
    memcpy(text, data + size - TEXT_BYTES, TEXT_BYTES);
    td_llm_message messages[] = {{"user", text}, {"assistant", text}};
    encode_and_decode(model, (td_llm_prompt){sizeof(td_llm_prompt), .text = text, .text_size = TEXT_BYTES,
                                             .is_plain = size % 2});
    encode_and_decode(model, (td_llm_prompt){sizeof(td_llm_prompt), messages, .message_count = 2});
    td_llm_close(model);
    return 0;
}
