#include "onnx/replay.h"

#include <string.h>

// Each program holds the buffers of a whole run, so few are kept. Feeds that have come once cost little.
enum { MOST_PROGRAMS = 4, MOST_REPLAYS = 32 };

typedef struct {
    td_dtype dtype; ///< TD_DTYPE_DEFAULT for an empty optional.
    td_dims shape;
    td_tensor *variable;
} replay_port;

typedef struct tdo_replay {
    struct tdo_replay *older;
    tdo_key key;
    td_program *program;
    size_t port_count;
    replay_port ports[]; ///< The outputs, then the feeds.
} tdo_replay;

// The key is all that the walk depends on. False if a feed is a tensor.
static bool key_of(td_onnx *model, const td_onnx_feed *feeds, size_t count, tdo_key *key) {
    for (size_t i = 0; i < count; i++)
        if (feeds[i].tensor) return false;
    for (size_t i = 0; i < count; i++) {
        const td_onnx_feed *feed = &feeds[i];
        int32_t slot = tdo_find_parameter(model, feed->name)->slot;
        size_t size = tdo_feed_stays_on_host(model, feed) ? feed->size : 0;
        if (!tdo_extend_key(&model->allocator, key, TD_I32, TD_NO_DIMS, &slot, sizeof slot) ||
            !tdo_extend_key(&model->allocator, key, feed->dtype, feed->shape, feed->data, size))
            return false;
    }
    return count > 0;
}

static void drop_program(tdo_replay *replay) {
    td_program_destroy(replay->program);
    replay->program = NULL;
    for (size_t i = 0; i < replay->port_count; i++)
        td_release(replay->ports[i].variable), replay->ports[i].variable = NULL;
}

static void trim(td_onnx *model, size_t most_programs, size_t most_replays) {
    size_t programs = 0, replays = 0;
    for (tdo_replay **link = &model->replays, *replay; (replay = *link);) {
        if (replay->program && ++programs > most_programs) drop_program(replay);
        if (replay->program || ++replays <= most_replays) {
            link = &replay->older;
            continue;
        }
        *link = replay->older;
        tdi_free(&model->allocator, replay->key.items);
        tdi_free(&model->allocator, replay);
    }
}

void tdo_forget_replays(td_onnx *model) { trim(model, 0, 0); }

// What it finds becomes the newest.
static tdo_replay *find(td_onnx *model, const tdo_key *key) {
    for (tdo_replay **link = &model->replays, *replay; (replay = *link); link = &replay->older) {
        if (replay->key.count != key->count || memcmp(replay->key.items, key->items, key->count)) continue;
        *link = replay->older;
        replay->older = model->replays;
        return model->replays = replay;
    }
    return NULL;
}

void tdo_note_run(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor *const *outputs) {
    size_t output_count = model->body->outputs.count, port_count = output_count + count;
    tdo_key key = {0};
    tdo_replay *replay = key_of(model, feeds, count, &key) && !find(model, &key)
                             ? tdi_alloc(&model->allocator, sizeof *replay + port_count * sizeof(replay_port))
                             : NULL;
    if (!replay) return tdi_free(&model->allocator, key.items);
    *replay = (tdo_replay){.older = model->replays, .key = key, .port_count = port_count};
    for (size_t i = 0; i < output_count; i++)
        replay->ports[i] = (replay_port){td_dtype_of(outputs[i]), td_shape(outputs[i]), NULL};
    for (size_t i = 0; i < count; i++)
        if (!tdo_feed_stays_on_host(model, &feeds[i]))
            replay->ports[output_count + i] = (replay_port){feeds[i].dtype, feeds[i].shape, NULL};
    model->replays = replay;
    trim(model, MOST_PROGRAMS, MOST_REPLAYS);
}

typedef struct {
    td_onnx *model;
    const tdo_replay *replay;
    td_onnx_feed *feeds;
    size_t count;
    td_tensor **outputs;
} recording;

static td_status record_step(td_context *context, void *user, td_error *error) {
    (void)context;
    const recording *self = user;
    tdo_value **fed;
    TDI_TRY(tdo_bind_feeds(self->model, self->feeds, self->count, &fed, error));
    tdo_run run = {.model = self->model};
    td_status status = tdo_run_model(&run, fed, self->outputs);
    tdo_unbind_feeds(self->model, fed);
    if (status != TD_OK) return tdi_pass(error, &run.error);
    for (size_t i = 0; i < self->model->body->outputs.count; i++)
        if (self->outputs[i]) TDI_TRY(td_assign(self->replay->ports[i].variable, self->outputs[i], error));
    return TD_OK;
}

static void record(td_onnx *model, tdo_replay *replay, const td_onnx_feed *feeds, size_t count,
                   td_tensor **outputs) {
    trim(model, MOST_PROGRAMS - 1, MOST_REPLAYS + MOST_PROGRAMS);
    recording self = {model, replay, tdi_alloc(&model->allocator, count * sizeof *feeds), count, outputs};
    if (!self.feeds) return;
    td_scope scope = td_scope_begin(model->context);
    for (size_t i = 0; i < replay->port_count; i++) {
        replay_port *port = &replay->ports[i];
        if (port->dtype)
            port->variable = td_retain(td_variable(td_zeros(model->context, port->dtype, port->shape)));
    }
    td_scope_end(scope, NULL);
    for (size_t i = 0; i < count; i++) {
        self.feeds[i] = feeds[i];
        self.feeds[i].tensor = replay->ports[model->body->outputs.count + i].variable;
    }
    replay->program = td_record(model->context, record_step, &self, NULL);
    tdi_free(&model->allocator, self.feeds);
    if (!replay->program) drop_program(replay);
}

td_status tdo_try_replay(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor **outputs,
                         bool *has_run, td_error *error) {
    size_t output_count = model->body->outputs.count;
    tdo_key key = {0};
    tdo_replay *replay = key_of(model, feeds, count, &key) ? find(model, &key) : NULL;
    tdi_free(&model->allocator, key.items);
    *has_run = false;
    // The model must become part of the caller's own trace or recording. The flush fails inside a recording.
    if (!replay || td_is_tracing(model->context) || td_flush(model->context, NULL) != TD_OK) return TD_OK;
    if (!replay->program) record(model, replay, feeds, count, outputs);
    if (!replay->program) return TD_OK;
    *has_run = true;
    for (size_t i = 0; i < count; i++) {
        td_tensor *variable = replay->ports[output_count + i].variable;
        if (variable) TDI_TRY(td_write(variable, feeds[i].data, feeds[i].size, error));
    }
    TDI_TRY(td_program_run(replay->program, error));
    for (size_t i = 0; i < output_count; i++) {
        outputs[i] = replay->ports[i].variable ? td_snapshot(replay->ports[i].variable) : NULL;
        if (outputs[i]) TDI_TRY(td_check(outputs[i], error));
    }
    return TD_OK;
}
