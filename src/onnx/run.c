// td_onnx_run, and its form that never waits.
#include <string.h>

#include "onnx/replay.h"

static td_status check_call(const td_onnx *model, const td_onnx_feed *feeds, size_t count, bool has_receiver,
                            td_error *error) {
    if (!model || !has_receiver)
        return tdi_fail(error, TD_ERROR_ARGUMENT, "the model, or the place for its outputs, is NULL");
    if (!model->context) return tdi_fail(error, TD_ERROR_STATE, "the model is not uploaded");
    TDI_TRY(td_check(model->anchor, error));
    return tdo_check_feeds(model, feeds, count, error);
}

// The first attempt at a run. It leaves `*fed` for further ones.
static td_status start(tdo_run *run, const td_onnx_feed *feeds, size_t count, tdo_value ***fed,
                       td_tensor **outputs) {
    bool has_run;
    TDI_TRY(tdo_try_replay(run->model, feeds, count, outputs, &has_run, &run->error));
    if (has_run) return TD_OK;
    TDI_TRY(tdo_bind_feeds(run->model, feeds, count, fed, &run->error));
    TDI_TRY(tdo_run_model(run, *fed, outputs));
    if (!run->has_read_back) tdo_note_run(run->model, feeds, count, outputs);
    return TD_OK;
}

td_status td_onnx_run(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor **outputs,
                      td_error *error) {
    tdo_run run = {.model = model};
    tdo_value **fed = NULL;
    td_status status = check_call(model, feeds, count, outputs, &run.error);
    if (status == TD_OK) {
        status = start(&run, feeds, count, &fed, outputs);
        tdo_unbind_feeds(model, fed);
    }
    if (status == TD_OK) return TD_OK;
    if (outputs) memset(outputs, 0, td_onnx_count(model, TD_ONNX_OUTPUT) * sizeof *outputs);
    return tdo_report(NULL, &run.error, error);
}

typedef struct {
    td_onnx *model;
    tdo_value **fed;
    tdo_readbacks readbacks;
    tdo_value *awaited, *answer;
    td_tensor *counter; ///< So that each attempt draws the same random numbers.
    td_results_callback callback;
    void *user;
    td_tensor *outputs[];
} job;

static void finish(job *self, const td_error *cause) {
    td_onnx *model = self->model;
    td_error error;
    if (cause) tdo_report(NULL, cause, &error);
    self->callback(self->user, cause ? NULL : self->outputs, cause ? 0 : model->body->outputs.count,
                   cause ? &error : NULL);
    tdo_unbind_feeds(model, self->fed);
    for (size_t i = 0; i < self->readbacks.known.count; i++) tdo_release(self->readbacks.known.items[i]);
    tdi_free(&model->allocator, self->readbacks.known.items);
    tdo_release(self->awaited);
    tdo_release(self->answer);
    td_release(self->counter);
    tdi_free(&model->allocator, self);
    td_onnx_close(model);
}

static void resume(void *user, const td_error *error);

static td_status request(job *self, td_error *error) {
    const td_allocator *allocator = &self->model->allocator;
    self->answer = tdo_value_of_bytes(allocator, self->awaited->dtype, self->awaited->shape, NULL);
    if (!self->answer || !TDI_RESERVE(allocator, self->readbacks.known, 1))
        return tdi_fail_memory(error, "run");
    return td_read_async(self->awaited->device, self->answer->bytes, tdo_byte_count(self->answer), resume,
                         self, error);
}

static void after_attempt(job *self, tdo_run *run) {
    self->awaited = self->readbacks.awaited;
    self->readbacks.awaited = NULL;
    if (!self->awaited || request(self, &run->error) != TD_OK)
        finish(self, run->error.status ? &run->error : NULL);
}

// A feed or a weight outlives the attempt, and keeps its own elements. Others are made anew, in the same
// order.
static void keep_answer(job *self) {
    if (self->awaited->references == 1) {
        self->readbacks.known.items[self->readbacks.known.count++] = tdo_retain(self->answer);
    } else if (!self->awaited->bytes) {
        tdo_set_bytes(self->awaited, self->answer->bytes);
        self->answer->bytes = NULL;
    }
    tdo_release(self->awaited);
    tdo_release(self->answer);
    self->awaited = self->answer = NULL;
}

static void resume(void *user, const td_error *error) {
    job *self = user;
    tdo_run run = {.model = self->model, .readbacks = &self->readbacks, .counter = self->counter};
    if (error) return finish(self, error);
    if (td_check(self->model->anchor, &run.error) != TD_OK) return finish(self, &run.error);
    keep_answer(self);
    self->readbacks.used = 0;
    td_scope scope = td_scope_begin(self->model->context);
    tdo_run_model(&run, self->fed, self->outputs);
    after_attempt(self, &run);
    td_scope_end(scope, NULL);
}

td_status td_onnx_run_async(td_onnx *model, const td_onnx_feed *feeds, size_t count,
                            td_results_callback callback, void *user, td_error *error) {
    tdo_run run = {.model = model};
    if (check_call(model, feeds, count, callback, &run.error) != TD_OK)
        return tdo_report(NULL, &run.error, error);
    job *self = tdi_alloc(&model->allocator, sizeof *self + model->body->outputs.count * sizeof(td_tensor *));
    if (!self) return tdi_fail_memory(error, "onnx");
    *self = (job){.model = model, .callback = callback, .user = user};
    model->references++;
    run.readbacks = &self->readbacks;
    td_scope scope = td_scope_begin(model->context);
    if (model->draws) run.counter = self->counter = td_retain(td_snapshot(model->draws));
    start(&run, feeds, count, &self->fed, self->outputs);
    after_attempt(self, &run);
    td_scope_end(scope, NULL);
    return TD_OK;
}
