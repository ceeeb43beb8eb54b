// Chats with a language model, a turn for each argument, as a game would: no call here waits for the device.
//   chat HuggingFaceTB/SmolLM2-135M-Instruct "What is the capital of France?" "And of Spain?"
// Links: treadle_llm
#include <stdio.h>
#include <string.h>

#include <treadle_llm.h>

enum { MAX_TURNS = 16, REPLY_TOKENS = 10, REPLY_BYTES = 4096 };

static td_status answer(td_llm_conversation *conversation, const td_llm_message *messages, size_t count,
                        char *reply, td_error *error) {
    td_llm_prompt prompt = {sizeof prompt, messages, .message_count = count};
    td_llm_options greedy = {sizeof greedy, .tokens = REPLY_TOKENS};
    td_status status = td_llm_start(conversation, &prompt, &greedy, error);
    // Each turn of this loop could be a frame.
    for (td_llm_piece piece = {.struct_size = sizeof piece}; !status && !piece.finish;)
        if (!(status = td_llm_poll(conversation, &piece, error)))
            strncat(reply, piece.text, REPLY_BYTES - 1 - strlen(reply));
    return status;
}

static td_status chat(td_llm *model, char **questions, td_error *error) {
    static char replies[MAX_TURNS][REPLY_BYTES];
    td_llm_message messages[2 * MAX_TURNS];
    td_llm_conversation *conversation = td_llm_conversation_create(model, NULL, error);
    for (size_t turn = 0; turn < MAX_TURNS && questions[turn] && !error->status; turn++) {
        messages[2 * turn] = (td_llm_message){"user", questions[turn]};
        messages[2 * turn + 1] = (td_llm_message){"assistant", replies[turn]};
        if (answer(conversation, messages, 2 * turn + 1, replies[turn], error) == TD_OK) puts(replies[turn]);
    }
    td_llm_conversation_destroy(conversation);
    return error->status;
}

int main(int count, char **arguments) {
    if (count < 3) {
        fputs("usage: chat MODEL MESSAGE...\n", stderr);
        return 2;
    }
    char path[4096];
    td_error error = {0};
    td_llm *model =
        td_llm_fetch(arguments[1], path, sizeof path, NULL, NULL, &error) ? NULL : td_llm_open(path, &error);
    td_context *context = model ? td_context_create(NULL, &error) : NULL;
    if (!context || td_llm_load(model, context, NULL, NULL, &error) || chat(model, arguments + 2, &error))
        fprintf(stderr, "%s\n", error.message);
    td_llm_close(model);
    if (context) td_context_destroy(context);
    return error.status != TD_OK;
}
