// Runs on: gpu cpu
// Links: treadle_llm_static
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <cmocka.h>

#include "treadle_llm.h"

// The layer adds nothing, and the head scores the token after the last one highest: the model recites the
// alphabet, whose third letter is the two bytes of an accent, and then ends.
enum { WIDTH = 8 };
static const char config[] =
    "{\"model_type\": \"llama\", \"num_hidden_layers\": 1, \"hidden_size\": 8, \"intermediate_size\": 8,"
    "\"num_attention_heads\": 1, \"max_position_embeddings\": 64, \"eos_token_id\": 7}";
static const char tokenizer[] =
    "{\"model\": {\"byte_fallback\": true, \"merges\": [], \"vocab\": {\"a\": 0, \"b\": 1, \"<0xC3>\": 2, "
    "\"<0xA7>\": 3, \"d\": 4,"
    "\"e\": 5, \"f\": 6}}, \"added_tokens\": [{\"id\": 7, \"content\": \"</s>\", \"special\": true}]}";
static const char *const names[] = {"embed_tokens.weight",
                                    "lm_head.weight",
                                    "norm.weight",
                                    "layers.0.input_layernorm.weight",
                                    "layers.0.post_attention_layernorm.weight",
                                    "layers.0.self_attn.q_proj.weight",
                                    "layers.0.self_attn.k_proj.weight",
                                    "layers.0.self_attn.v_proj.weight",
                                    "layers.0.self_attn.o_proj.weight",
                                    "layers.0.mlp.gate_proj.weight",
                                    "layers.0.mlp.up_proj.weight",
                                    "layers.0.mlp.down_proj.weight"};
enum { TENSORS = sizeof names / sizeof *names };

typedef struct {
    td_context *context;
    td_llm *model;
    td_llm_conversation *conversation;
    int wakes;
} fixture;

static void wake(void *user, const td_error *error) {
    (void)error;
    ((fixture *)user)->wakes++;
}

static int set_up(void **state) {
    static fixture self;
    const td_llm_document documents[] = {{"config.json", config, strlen(config)},
                                         {"tokenizer.json", tokenizer, strlen(tokenizer)}};
    self = (fixture){td_context_create(NULL, NULL), .model = td_llm_open_documents(documents, 2, NULL)};
    td_scope scope = td_scope_begin(self.context);
    td_tensor *rows = td_iota(self.context, TD_F32, TD_DIMS(WIDTH, 1)), *columns = td_transpose(rows),
              *tensors[TENSORS];
    for (size_t i = 0; i < TENSORS; i++)
        tensors[i] = strstr(names[i], "norm") ? td_ones(self.context, TD_F32, TD_DIMS(WIDTH))
                                              : td_zeros(self.context, TD_F32, TD_DIMS(WIDTH, WIDTH));
    tensors[0] = td_astype(td_equal(rows, columns), TD_F32);
    tensors[1] = td_astype(td_equal(rows, td_add(columns, td_scalar(self.context, 1))), TD_F32);
    assert_null(td_llm_conversation_create(self.model, NULL, NULL));
    assert_int_equal(td_llm_load_tensors(self.model, self.context, names, tensors, TENSORS - 1, NULL),
                     TD_ERROR_FORMAT);
    assert_int_equal(td_llm_load_tensors(self.model, self.context, names, tensors, TENSORS, NULL), TD_OK);
    td_scope_end(scope, NULL);
    td_llm_conversation_desc desc = {sizeof desc, .ready = wake, .ready_user = &self};
    self.conversation = td_llm_conversation_create(self.model, &desc, NULL);
    *state = &self;
    return !self.conversation;
}

static int tear_down(void **state) {
    fixture *self = *state;
    td_llm_close(self->model);
    td_llm_conversation_destroy(self->conversation);
    if (self->context) td_context_destroy(self->context);
    return 0;
}

static td_llm_piece start_and_poll(fixture *self, const char *text) {
    td_llm_prompt prompt = {sizeof prompt, .text = text};
    td_llm_piece piece = {.struct_size = sizeof piece};
    assert_int_equal(td_llm_start(self->conversation, &prompt,
                                  &(td_llm_options){.struct_size = sizeof(td_llm_options)}, NULL),
                     TD_OK);
    assert_int_equal(td_llm_poll(self->conversation, &piece, NULL), TD_OK);
    assert_int_equal(piece.token, -1);
    return piece;
}

static void each_wake_brings_a_token_and_pieces_are_whole_characters(void **state) {
    static const char *const pieces[] = {"b", "", "\xc3\xa7", "d", "e", "f", ""};
    fixture *self = *state;
    td_llm_piece piece = start_and_poll(self, "a");
    for (int token = 1; token < WIDTH; token++) {
        assert_int_equal(td_synchronize(self->context, NULL), TD_OK);
        assert_int_equal(self->wakes, token);
        assert_int_equal(td_llm_poll(self->conversation, &piece, NULL), TD_OK);
        assert_int_equal(piece.token, token);
        assert_string_equal(piece.text, pieces[token - 1]);
    }
    assert_int_equal(piece.finish, TD_LLM_FINISH_END);
}

static void a_read_under_way_may_be_replaced_or_destroyed(void **state) {
    fixture *self = *state;
    start_and_poll(self, "aaaaaaaaab");
    td_llm_piece piece = start_and_poll(self, "aad");
    assert_int_equal(td_llm_next(self->conversation, &piece, NULL), TD_OK);
    assert_string_equal(piece.text, "e");
    start_and_poll(self, "a");
    td_llm_conversation_destroy(self->conversation);
    self->conversation = NULL;
    int wakes = self->wakes;
    assert_int_equal(td_synchronize(self->context, NULL), TD_OK);
    assert_int_equal(self->wakes, wakes);
}

static void a_conversation_outlives_its_model_and_fails_without_its_context(void **state) {
    fixture *self = *state;
    td_llm_close(self->model);
    self->model = NULL;
    td_llm_piece piece = start_and_poll(self, "a");
    td_context_destroy(self->context);
    self->context = NULL;
    assert_int_not_equal(td_llm_next(self->conversation, &piece, NULL), TD_OK);
    assert_int_equal(piece.finish, TD_LLM_FINISH_CANCELLED);
    assert_int_equal(
        td_llm_start(self->conversation, &(td_llm_prompt){sizeof(td_llm_prompt), .text = "ab"}, NULL, NULL),
        TD_ERROR_STATE);
}

static void wrong_prompts_are_refused(void **state) {
    fixture *self = *state;
    const struct {
        td_llm_prompt prompt;
        td_status status;
    } cases[] = {
        {{0, .text = "a"}, TD_ERROR_ARGUMENT},
        {{.struct_size = sizeof(td_llm_prompt)}, TD_ERROR_ARGUMENT},
        {{sizeof(td_llm_prompt), .text = "a", .variables = "{}"}, TD_ERROR_ARGUMENT},
        {{sizeof(td_llm_prompt), .text = "\xff"}, TD_ERROR_ARGUMENT},
        {{sizeof(td_llm_prompt), .text = ""}, TD_ERROR_ARGUMENT},
        {{sizeof(td_llm_prompt), .tokens = (int32_t[]){WIDTH}, .token_count = 1}, TD_ERROR_INDEX},
        {{sizeof(td_llm_prompt), &(td_llm_message){"user", NULL}, .message_count = 1}, TD_ERROR_ARGUMENT},
        {{sizeof(td_llm_prompt), &(td_llm_message){"user", "a"}, .message_count = 1}, TD_ERROR_UNSUPPORTED},
    };
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(td_llm_start(self->conversation, &cases[i].prompt, NULL, NULL), cases[i].status);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(each_wake_brings_a_token_and_pieces_are_whole_characters, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_read_under_way_may_be_replaced_or_destroyed, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_conversation_outlives_its_model_and_fails_without_its_context,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(wrong_prompts_are_refused, set_up, tear_down),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
