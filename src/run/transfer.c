#include "run/transfer.h"

td_status tdi_upload(td_context *context, tdi_storage *storage, int64_t offset, const void *data, size_t size,
                     td_error *error) {
    for (size_t done = 0; done < size;) {
        tdi_binding piece = tdi_storage_locate(storage, offset + (int64_t)done, (int64_t)(size - done));
        TDI_TRY(tdi_gpu_upload(context->graph.gpu, piece.buffer, piece.offset, (const char *)data + done,
                               (size_t)piece.size, error));
        done += (size_t)piece.size;
    }
    return TD_OK;
}

typedef struct {
    td_context *context;
    td_read_callback callback;
    void *user;
    tdi_fault_report *report; ///< NULL without checks.
} pending_read;

static void finish_read(void *user, const td_error *error) {
    pending_read *read = user;
    td_context *context = read->context;
    td_error fault;
    if (!error && read->report) {
        td_status status = context->ended ? tdi_context_check(context, "read", false, &fault)
                                          : tdi_faults_resolve(context, read->report, &fault);
        if (status != TD_OK) error = &fault;
    }
    read->callback(read->user, error);
    tdi_faults_free_report(context, read->report);
    tdi_free(&context->allocator, read);
    tdi_context_release(context);
}

td_status tdi_download_async(td_context *context, tdi_storage *storage, int64_t offset, void *data,
                             size_t size, td_read_callback callback, void *user, td_error *error) {
    const tdi_taint *taint = &storage->taint;
    if (taint->failure) return tdi_pass(error, &taint->failure->error);
    tdi_download slots;
    tdi_fault_report *report =
        taint->checks.count ? tdi_faults_report(context, &taint->checks, &slots) : NULL;
    pending_read *read = tdi_alloc(&context->allocator, sizeof *read);
    tdi_download *parts = tdi_alloc(&context->allocator, (storage->segment_count + 1) * sizeof *parts);
    td_status status = TD_ERROR_MEMORY;
    if (read && parts && (report || !taint->checks.count)) {
        *read = (pending_read){context, callback, user, report};
        size_t count = 0;
        for (size_t done = 0; done < size; done += parts[count++].size) {
            tdi_binding piece = tdi_storage_locate(storage, offset + (int64_t)done, (int64_t)(size - done));
            parts[count] =
                (tdi_download){piece.buffer, piece.offset, (size_t)piece.size, (char *)data + done};
        }
        if (report) parts[count++] = slots;
        status = tdi_gpu_download(context->graph.gpu, parts, count, finish_read, read, error);
    } else {
        tdi_fail_memory(error, "read");
    }
    tdi_free(&context->allocator, parts);
    if (status == TD_OK) {
        context->references++;
    } else {
        tdi_faults_free_report(context, report);
        tdi_free(&context->allocator, read);
    }
    return status;
}

static void keep_outcome(void *user, const td_error *error) {
    td_error *outcome = user;
    outcome->status = TD_OK;
    if (error) *outcome = *error;
}

td_status tdi_download_now(td_context *context, tdi_storage *storage, int64_t offset, void *data, size_t size,
                           td_error *error) {
    if (!tdi_gpu_can_wait(context->graph.gpu))
        return tdi_fail(error, TD_ERROR_UNSUPPORTED, "read: nothing can block here; use td_read_async");
    td_error outcome;
    outcome.status = TD_ERROR_STATE;
    outcome.message[0] = '\0';
    TDI_TRY(tdi_download_async(context, storage, offset, data, size, keep_outcome, &outcome, error));
    context->references++;
    td_status waited = tdi_gpu_wait(context->graph.gpu, error);
    tdi_context_release(context);
    return outcome.status == TD_OK ? TD_OK : outcome.message[0] ? tdi_pass(error, &outcome) : waited;
}
