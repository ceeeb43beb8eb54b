// What only C can see of the file API. tests/python checks the formats against their own packages.
// Runs on: gpu cpu
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "treadle_io.h"

static const float values[] = {1, 2, 3, 4, 5, 6};
static const td_format named_formats[] = {TD_FORMAT_NPZ, TD_FORMAT_SAFETENSORS, TD_FORMAT_GGUF};

static int open_context(void **state) { return (*state = td_context_create(NULL, NULL)) ? 0 : -1; }

static int close_context(void **state) {
    td_context_destroy(*state);
    return 0;
}

static td_tensor *matrix(td_context *context) {
    return td_from_host(context, TD_F32, TD_DIMS(2, 3), values, sizeof values);
}

static void assert_is_matrix(td_tensor *x) {
    float got[6];
    assert_int_equal(td_read(x, got, sizeof got, NULL), TD_OK);
    assert_memory_equal(got, values, sizeof values);
}

static void assert_fails(td_tensor *x, td_status status, const char *message) {
    td_error error;
    assert_int_equal(td_check(x, &error), status);
    assert_string_equal(error.message, message);
}

static td_bytes save_pair(td_context *context, td_format format) {
    td_bytes bytes = {0};
    td_save_item items[] = {{.name = "a", .tensor = matrix(context)},
                            {.name = "b", .tensor = matrix(context)}};
    td_save_desc desc = {sizeof desc, .bytes = &bytes, .format = format, .items = items, .count = 2};
    assert_int_equal(td_save_all(&desc, NULL), TD_OK);
    return bytes;
}

static uint64_t live_bytes(td_context *context) {
    td_stats stats = {.struct_size = sizeof stats};
    assert_int_equal(td_synchronize(context, NULL), TD_OK);
    td_context_stats(context, &stats);
    return stats.bytes_live;
}

static bool stop_at_b(void *user, const char *name, uint64_t done, uint64_t total) {
    assert_int_equal(total, 2 * sizeof values);
    assert_int_equal(done, name[0] == 'a' ? sizeof values : total);
    return !*(bool *)user || name[0] != 'b';
}

static void load_all_gives_the_scope_every_tensor_or_none(void **state) {
    for (size_t i = 0; i < 3; i++) {
        td_bytes bytes = save_pair(*state, named_formats[i]);
        bool stop = true;
        td_file_desc desc = {
            sizeof desc,           "pair", bytes.data, .size = bytes.size, .progress = stop_at_b,
            .progress_user = &stop};
        td_file *file = td_file_open_from(&desc, NULL);
        uint64_t before = live_bytes(*state);
        td_scope scope = td_scope_begin(*state);
        td_tensor *tensors[2];
        td_error error;
        assert_int_equal(td_file_load_all(file, *state, tensors, &error), TD_ERROR_CANCELLED);
        assert_string_equal(error.message, "pair: tensor \"b\": cancelled");
        assert_true(!tensors[0] && !tensors[1]);
        assert_int_equal(live_bytes(*state), before);

        stop = false;
        assert_int_equal(td_file_load_all(file, *state, tensors, NULL), TD_OK);
        td_file_close(file);
        td_bytes_free(&bytes);
        assert_is_matrix(tensors[0]);
        assert_is_matrix(tensors[1]);
        td_scope_end(scope, NULL);
        assert_int_equal(live_bytes(*state), before);
    }
}

static bool stop_after(void *user, const char *name, uint64_t done, uint64_t total) {
    (void)name, (void)total;
    return done <= *(uint64_t *)user;
}

static void reading_ahead_crosses_tensors_and_survives_a_cancel(void **state) {
    static const int64_t sizes[] = {2500001, 3, 700000, 1 << 20};
    static const char *const names[] = {"a", "b", "c", "d"};
    char path[] = "/tmp/treadle-XXXXXX";
    close(mkstemp(path));
    td_save_item items[4];
    for (int i = 0; i < 4; i++)
        items[i] = (td_save_item){
            .name = names[i],
            .tensor = td_add(td_iota(*state, TD_I32, TD_DIMS(sizes[i])), td_scalar_int(*state, i))};
    td_save_desc save = {sizeof save, path, .format = TD_FORMAT_SAFETENSORS, .items = items, .count = 4};
    assert_int_equal(td_save_all(&save, NULL), TD_OK);
    uint64_t allowed = 5 << 20;
    td_file_desc desc = {sizeof desc, path, .progress = stop_after, .progress_user = &allowed, .threads = 3};
    td_file *file = td_file_open_from(&desc, NULL);
    unlink(path);
    td_tensor *tensors[4];
    assert_int_equal(td_file_load_all(file, *state, tensors, NULL), TD_ERROR_CANCELLED);
    allowed = UINT64_MAX;
    assert_int_equal(td_file_load_all(file, *state, tensors, NULL), TD_OK);
    int32_t *got = malloc(sizes[0] * sizeof *got);
    for (int i = 0; i < 4; i++) {
        assert_int_equal(td_read(tensors[td_file_find(file, names[i])], got, sizes[i] * sizeof *got, NULL),
                         TD_OK);
        for (int32_t at = 0; at < sizes[i]; at++)
            if (got[at] != at + i) fail_msg("%s[%d] is %d", names[i], at, got[at]);
    }
    free(got);
    td_file_close(file);
}

typedef struct {
    td_bytes bytes;
    int reads_left;
} flaky_source;

static td_status read_flakily(void *user, uint64_t offset, void *into, size_t size, td_error *error) {
    (void)error;
    flaky_source *source = user;
    if (source->reads_left-- <= 0) return TD_ERROR_IO;
    memcpy(into, (char *)source->bytes.data + offset, size);
    return TD_OK;
}

static void any_failed_read_fails_the_call(void **state) {
    for (size_t i = 0; i < 3; i++) {
        flaky_source source = {save_pair(*state, named_formats[i]), 0};
        td_file_desc desc = {sizeof desc, .read = read_flakily, .read_user = &source,
                             .size = source.bytes.size};
        for (int allowed = 0;; allowed++) {
            td_error error;
            source.reads_left = allowed;
            td_file *file = td_file_open_from(&desc, &error);
            td_tensor *x = file ? td_file_load(file, *state, "b") : NULL;
            td_file_close(file);
            if (file && td_check(x, &error) == TD_OK) {
                assert_is_matrix(x);
                break;
            }
            assert_int_equal(error.status, TD_ERROR_IO);
            assert_non_null(strstr(error.message, "the read callback failed"));
        }
        td_bytes_free(&source.bytes);
    }
}

typedef struct {
    int until_failure, live;
} failing_heap;

static void *resize_or_fail(void *user, void *memory, size_t size) {
    failing_heap *heap = user;
    if (size == 0) {
        heap->live--;
        free(memory);
        return NULL;
    }
    if (heap->until_failure-- == 0) return NULL;
    heap->live += !memory;
    return realloc(memory, size);
}

static td_status save_and_load(td_context *context, td_format format, td_allocator allocator,
                               const char *folder) {
    static const td_metadata note = {"note", TD_METADATA_NUMBER, TD_F32, true, 6, values};
    bool is_split = format != TD_FORMAT_NPZ;
    char path[64];
    snprintf(path, sizeof path, "%s/m.%s", folder, td_format_name(format));
    td_save_item items[] = {{.name = "a", .tensor = matrix(context)},
                            {.name = "b", .tensor = matrix(context)}};
    td_save_desc save = {sizeof save,
                         path,
                         .items = items,
                         .count = 2,
                         .metadata = &note,
                         .metadata_count = is_split,
                         .shard_bytes = is_split,
                         .allocator = allocator};
    td_error error = {0};
    if (td_save_all(&save, &error) != TD_OK) return error.status;
    td_file *file =
        td_file_open_from(&(td_file_desc){sizeof(td_file_desc), folder, .allocator = allocator}, &error);
    if (file) {
        assert_int_equal(td_file_format(file), format);
        td_tensor *loaded = td_file_load(file, context, "b");
        if (td_check(loaded, &error) == TD_OK) assert_is_matrix(loaded);
    }
    td_file_close(file);
    return error.status;
}

static void any_failed_allocation_is_an_error_and_leaks_nothing(void **state) {
    // In this order each is the one that the folder then stands for.
    static const td_format formats[] = {TD_FORMAT_NPZ, TD_FORMAT_GGUF, TD_FORMAT_SAFETENSORS};
    static const char *const written[] = {"m.npz",
                                          "m-00001-of-00002.gguf",
                                          "m-00002-of-00002.gguf",
                                          "m-00001-of-00002.safetensors",
                                          "m-00002-of-00002.safetensors",
                                          "m.safetensors.index.json"};
    char folder[] = "/tmp/treadle-XXXXXX", path[64];
    assert_non_null(mkdtemp(folder));
    for (size_t i = 0; i < 3; i++)
        for (int allowed = 0;; allowed++) {
            failing_heap heap = {allowed, 0};
            td_status status =
                save_and_load(*state, formats[i], (td_allocator){resize_or_fail, &heap}, folder);
            assert_int_equal(heap.live, 0);
            assert_int_equal(status, heap.until_failure < 0 ? TD_ERROR_MEMORY : TD_OK);
            if (status == TD_OK) break;
        }
    for (size_t i = 0; i < sizeof written / sizeof *written; i++) {
        snprintf(path, sizeof path, "%s/%s", folder, written[i]);
        assert_int_equal(unlink(path), 0);
    }
    assert_int_equal(rmdir(folder), 0);
}

static td_tensor *produce_matrix(void *user, td_context *context, size_t index) {
    (void)index;
    assert_int_equal(live_bytes(context), *(uint64_t *)user);
    return matrix(context);
}

static void produced_tensors_live_one_at_a_time_and_must_keep_their_promise(void **state) {
    uint64_t before = live_bytes(*state);
    td_bytes bytes = {0};
    td_error error;
    td_save_item items[] = {{"a", NULL, TD_F32, TD_DIMS(2, 3)}, {"b", NULL, TD_F32, TD_DIMS(3, 2)}};
    for (size_t i = 0; i < 3; i++) {
        td_save_desc desc = {
            sizeof desc, .bytes = &bytes,           .format = named_formats[i], .items = items,
            .count = 2,  .produce = produce_matrix, .produce_user = &before,    .context = *state};
        assert_int_equal(td_save_all(&desc, &error), TD_ERROR_ARGUMENT);
        assert_string_equal(
            error.message,
            "<memory>: tensor \"b\": float32 (3, 2) was promised, but float32 (2, 3) produced");
        assert_null(bytes.data);
    }
}

static void misuse_is_an_error(void **state) {
    td_error error;
    assert_null(td_file_open(NULL, NULL));
    assert_null(td_file_open_from(&(td_file_desc){.path = "no struct_size"}, &error));
    assert_int_equal(error.status, TD_ERROR_ARGUMENT);
    assert_int_equal(td_save_all(NULL, NULL), TD_ERROR_ARGUMENT);
    assert_int_equal(td_save("unwritten.npy", td_poison(*state, TD_ERROR_SHAPE, "first cause"), &error),
                     TD_ERROR_SHAPE);
    assert_string_equal(error.message, "unwritten.npy: first cause");
    assert_fails(td_load(*state, "absent\n", NULL), TD_ERROR_IO,
                 "absent\\n: cannot open it: No such file or directory");

    td_bytes bytes = save_pair(*state, TD_FORMAT_GGUF);
    td_file *file =
        td_file_open_from(&(td_file_desc){sizeof(td_file_desc), "f", bytes.data, .size = bytes.size}, NULL);
    assert_fails(td_file_load(file, *state, NULL), TD_ERROR_ARGUMENT, "f: it has 2 tensors; name one");
    assert_fails(td_file_load(file, *state, "c"), TD_ERROR_ARGUMENT, "f: it has no tensor named \"c\"");
    assert_fails(td_file_load_at(file, *state, 2), TD_ERROR_ARGUMENT, "f: there is no tensor 2 among its 2");
    assert_false(td_file_describe(file, 2, &(td_file_entry){.struct_size = sizeof(td_file_entry)}));
    td_file_close(file);
    td_bytes_free(&bytes);
}

static void metadata_reads_as_any_number_that_holds_it(void **state) {
    (void)state;
    td_metadata small = {"k", TD_METADATA_NUMBER, TD_I8, true, 2, (int8_t[]){1, -2}};
    td_metadata large = {"k", TD_METADATA_NUMBER, TD_U64, false, 1, &(uint64_t){UINT64_MAX}};
    int64_t whole = 0;
    double real = 0;
    assert_true(td_metadata_int(&small, 1, &whole) && whole == -2);
    assert_false(td_metadata_int(&small, 2, &whole) || td_metadata_int(&large, 0, &whole) ||
                 td_metadata_int(NULL, 0, &whole));
    assert_true(td_metadata_float(&large, 0, &real) && real == 0x1p64);
    assert_null(td_metadata_string(&small, 0, NULL));
    char json[5];
    assert_int_equal(td_metadata_json(&small, json, sizeof json), strlen("[1, -2]"));
    assert_string_equal(json, "[1, ");
}

static void escaping_cuts_between_characters(void **state) {
    (void)state;
    char text[16];
    assert_string_equal(td_escape(text, sizeof text, "a\0\xc0\x80", 4), "a\\x00\\xc0\\x80");
    assert_string_equal(td_escape(text, sizeof text, "123456789012345", 15), "123456789012345");
    assert_string_equal(td_escape(text, sizeof text, "1éééééééé", 17), "1ééééé...");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(load_all_gives_the_scope_every_tensor_or_none),
        cmocka_unit_test(reading_ahead_crosses_tensors_and_survives_a_cancel),
        cmocka_unit_test(any_failed_read_fails_the_call),
        cmocka_unit_test(any_failed_allocation_is_an_error_and_leaks_nothing),
        cmocka_unit_test(produced_tensors_live_one_at_a_time_and_must_keep_their_promise),
        cmocka_unit_test(misuse_is_an_error),
        cmocka_unit_test(metadata_reads_as_any_number_that_holds_it),
        cmocka_unit_test(escaping_cuts_between_characters),
    };
    return cmocka_run_group_tests(tests, open_context, close_context);
}
