// The pool, and bytes up and down.
#include "gpu/fixture.h"

static void pool_gives_a_repeated_step_the_same_buffers(void **state) {
    fixture *f = *state;
    tdi_buffer *a = acquire(f, 10000), *b = acquire(f, 10000);
    assert_in_range(a->size, 10000, 11250);
    uint64_t created = f->stats.buffers_created;
    tdi_buffer_release(f->gpu, a);
    tdi_buffer_release(f->gpu, b);
    assert_int_equal(f->stats.bytes_live, 0);
    assert_ptr_equal(acquire(f, 9990), a);
    assert_ptr_equal(acquire(f, 10001), b);
    assert_int_equal(f->stats.buffers_created, created);
    b->shared = true;
    tdi_buffer_release(f->gpu, b);
    assert_int_equal(f->stats.bytes_pooled, 0);
    tdi_buffer_release(f->gpu, a);
}

static void budget_trims_the_pool_before_it_refuses(void **state) {
    fixture *f = *state;
    tdi_gpu_set_budget(f->gpu, 100000);
    tdi_buffer_release(f->gpu, acquire(f, 60000));
    tdi_buffer *large = acquire(f, 99000);
    assert_int_equal(f->stats.bytes_pooled, 0);
    assert_true(f->stats.bytes_peak <= 100000);
    assert_null(tdi_buffer_acquire(f->gpu, &(tdi_buffer_request){.size = 2000}, &f->error));
    assert_int_equal(f->error.status, TD_ERROR_MEMORY);
    tdi_buffer_release(f->gpu, large);
}

static void exact_sizes_that_keep_changing_settle_on_a_few_buffers(void **state) {
    fixture *f = *state;
    for (uint64_t size = 100000; size < 200000; size += 48) {
        tdi_buffer *buffer =
            tdi_buffer_acquire(f->gpu, &(tdi_buffer_request){.size = size, .exact = true}, NULL);
        if (size == 100000) assert_int_equal(buffer->size, size);
        tdi_buffer_release(f->gpu, buffer);
    }
    assert_in_range(f->stats.buffers_created, 1, 20);
    assert_in_range(f->stats.bytes_pooled, 1, 10 * 200000);
}

static unsigned char *pattern(size_t size) {
    unsigned char *bytes = malloc(size);
    for (size_t i = 0; i < size; i++) bytes[i] = (unsigned char)((i * 2654435761u) >> 13);
    return bytes;
}

enum { LARGE = (35 << 20) + 3 };

static void unaligned_parts_survive_chunking(void **state) {
    fixture *f = *state;
    unsigned char *sent = pattern(LARGE), *got = calloc(LARGE, 1);
    tdi_buffer *buffer = acquire(f, LARGE);
    SUCCEEDS(f, tdi_gpu_upload(f->gpu, buffer, 0, sent, LARGE, &f->error));
    tdi_download parts[] = {{buffer, 0, 1, got},
                            {buffer, 1, 0, NULL},
                            {buffer, 1, 6, got + 1},
                            {buffer, 7, LARGE - 9, got + 7},
                            {buffer, LARGE - 2, 2, got + LARGE - 2}};
    outcome result = {0};
    SUCCEEDS(f, tdi_gpu_download(f->gpu, parts, 5, note_outcome, &result, &f->error));
    tdi_buffer_release(f->gpu, buffer);
    tdi_gpu_trim(f->gpu, 0);
    assert_int_equal(result.calls, 0);
    SUCCEEDS(f, tdi_gpu_wait(f->gpu, &f->error));
    assert_int_equal(result.calls, 1);
    assert_int_equal(memcmp(sent, got, LARGE), 0);
    assert_int_equal(f->stats.bytes_uploaded, LARGE);
    assert_int_equal(f->stats.bytes_downloaded, LARGE);
    free(sent), free(got);
}

static void download_is_not_changed_by_a_later_write(void **state) {
    fixture *f = *state;
    unsigned char *sent = pattern(LARGE), *got = calloc(LARGE, 1);
    tdi_buffer *buffer = acquire(f, LARGE);
    outcome result = {0};
    SUCCEEDS(f, tdi_gpu_upload(f->gpu, buffer, 0, sent, LARGE, &f->error));
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &(tdi_download){buffer, 0, LARGE, got}, 1, note_outcome, &result,
                                 &f->error));
    SUCCEEDS(f, tdi_gpu_upload(f->gpu, buffer, LARGE - 7, "1234", 4, &f->error));
    while (!result.calls) tdi_gpu_poll(f->gpu);
    assert_int_equal(memcmp(sent, got, LARGE), 0);
    tdi_buffer_release(f->gpu, buffer);
    free(sent), free(got);
}

static void upload_comes_after_a_batched_copy(void **state) {
    fixture *f = *state;
    tdi_buffer *a = acquire(f, 4), *b = acquire(f, 4);
    put_word(f, a, 1);
    SUCCEEDS(f, tdi_gpu_enqueue(f->gpu, &(tdi_work){.bindings = (tdi_binding[]){{a, 0, 4}, {b, 0, 4}}}, 1,
                                &f->error));
    put_word(f, a, 2);
    assert_int_equal(first_word(f, b), 1);
    assert_int_equal(first_word(f, a), 2);
    tdi_buffer_release(f->gpu, a);
    tdi_buffer_release(f->gpu, b);
}

static void closing_fails_a_pending_download_once(void **state) {
    fixture *f = *state;
    tdi_buffer *buffer = acquire(f, 4);
    uint32_t word;
    outcome result = {0};
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &(tdi_download){buffer, 0, 4, &word}, 1, note_outcome, &result,
                                 &f->error));
    tdi_buffer_release(f->gpu, buffer);
    tdi_gpu_close(f->gpu);
    f->gpu = NULL;
    assert_int_equal(result.calls, 1);
    assert_int_equal(result.status, TD_ERROR_CANCELLED);
}

static void close_gpu(void *user, const td_error *error) {
    fixture *f = user;
    assert_null(error);
    tdi_gpu_close(f->gpu);
    f->gpu = NULL;
}

static void callback_may_close_the_device(void **state) {
    fixture *f = *state;
    tdi_buffer *buffer = acquire(f, 4);
    uint32_t word;
    outcome later = {0};
    tdi_download part = {buffer, 0, 4, &word};
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &part, 1, close_gpu, f, &f->error));
    SUCCEEDS(f, tdi_gpu_download(f->gpu, &part, 1, note_outcome, &later, &f->error));
    tdi_buffer_release(f->gpu, buffer);
    assert_int_equal(tdi_gpu_wait(f->gpu, NULL), TD_ERROR_CANCELLED);
    assert_int_equal(later.calls, 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        WITH_GPU(pool_gives_a_repeated_step_the_same_buffers),
        WITH_GPU(budget_trims_the_pool_before_it_refuses),
        WITH_GPU(exact_sizes_that_keep_changing_settle_on_a_few_buffers),
        WITH_GPU(unaligned_parts_survive_chunking),
        WITH_GPU(download_is_not_changed_by_a_later_write),
        WITH_GPU(upload_comes_after_a_batched_copy),
        WITH_GPU(closing_fails_a_pending_download_once),
        WITH_GPU(callback_may_close_the_device),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
