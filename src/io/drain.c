// Reads a tensor back for a writer, in pieces that are each a box of its axes. A view is gathered a
// piece at a time, so neither the host nor the device holds a whole copy.
#include "io/saving.h"

#include "base/arith.h"

// A power of two, so that a piece of one long row is whole quantized blocks.
enum { PIECE_BYTES = 8 << 20 };

static td_status blame_tensor(const tdi_drain *drain, td_error *error) {
    if (!drain->planned->name[0]) return error->status;
    return tdi_fail(error, error->status, "tensor \"%s\": %s", tdi_escaped(drain->planned->name).text,
                    error->message);
}

static bool same_shape(td_dims a, td_dims b) {
    for (int axis = 0; axis < a.count && axis < b.count; axis++)
        if (a.values[axis] != b.values[axis]) return false;
    return a.count == b.count;
}

static td_status produce(tdi_drain *drain, td_error *error) {
    const td_save_desc *desc = &drain->saving->desc;
    const td_save_item *item = drain->planned->item;
    td_tensor *made = drain->tensor =
        desc->produce(desc->produce_user, desc->context, (size_t)(item - desc->items));
    TDI_TRY(td_check(made, error));
    if (td_dtype_of(made) == item->dtype && same_shape(td_shape(made), item->shape)) return TD_OK;
    tdi_fail(error, TD_ERROR_ARGUMENT, "%s %s was promised, but %s %s produced", td_dtype_name(item->dtype),
             tdi_show(item->shape).text, td_dtype_name(td_dtype_of(made)), tdi_show(td_shape(made)).text);
    return blame_tensor(drain, error);
}

td_status tdi_drain_begin(tdi_drain *drain, tdi_saving *saving, const tdi_planned *planned, td_error *error) {
    td_tensor *given = planned->item->tensor;
    *drain = (tdi_drain){
        saving, planned,        td_scope_begin(given ? td_context_of(given) : saving->desc.context),
        given,  planned->dtype, 0};
    if (!given) TDI_TRY(produce(drain, error));
    if (planned->bytes == 0) return TD_OK;
    if (td_dtype_block(planned->dtype) > 1) {
        drain->dtype = TD_U8;
        drain->tensor = td_bitcast(drain->tensor, TD_U8);
    }
    size_t needed = planned->bytes < PIECE_BYTES ? (size_t)planned->bytes : PIECE_BYTES;
    if (needed > saving->piece_capacity) {
        void *larger = tdi_resize(&saving->desc.allocator, saving->piece, needed);
        if (!larger) return tdi_fail_memory(error, "save");
        saving->piece = larger;
        saving->piece_capacity = needed;
    }
    // Otherwise each piece would compute it anew.
    return td_eval(&drain->tensor, 1, error) == TD_OK ? TD_OK : blame_tensor(drain, error);
}

// The largest box of at most `limit` elements that starts at element `position`.
static td_tensor *box_at(td_tensor *x, int64_t position, int64_t limit) {
    while (td_size(x) > limit) {
        int64_t inner = td_size(x) / td_dim(x, 0), index = position / inner;
        if (inner <= limit) return td_slice(x, 0, index, tdi_min(index + limit / inner, td_dim(x, 0)), 1);
        x = td_select(x, 0, index);
        position %= inner;
    }
    return x;
}

td_status tdi_drain_next(tdi_drain *drain, size_t *size, td_error *error) {
    tdi_saving *saving = drain->saving;
    size_t element = td_dtype_size(drain->dtype);
    *size = 0;
    if (drain->position * element == drain->planned->bytes) return TD_OK;
    td_scope scope = td_scope_begin(drain->scope.context);
    td_tensor *box = box_at(drain->tensor, (int64_t)drain->position, (int64_t)(PIECE_BYTES / element));
    if (td_dtype_of(box) != drain->dtype) box = td_astype(box, drain->dtype);
    size_t count = (size_t)td_size(box);
    td_status status = td_read(box, saving->piece, count * element, error);
    td_scope_end(scope, NULL);
    if (status != TD_OK) return blame_tensor(drain, error);

    drain->position += count;
    saving->done += *size = count * element;
    const td_save_desc *desc = &saving->desc;
    if (!desc->progress ||
        desc->progress(desc->progress_user, drain->planned->name, saving->done, saving->total))
        return TD_OK;
    return tdi_fail(error, TD_ERROR_CANCELLED, "cancelled");
}

void tdi_drain_end(tdi_drain *drain) {
    if (drain->scope.context) td_scope_end(drain->scope, NULL);
    drain->scope.context = NULL;
}

td_status tdi_write_tensor(tdi_saving *saving, const tdi_planned *planned, tdi_sink *sink, td_error *error) {
    tdi_drain drain;
    td_status status = tdi_drain_begin(&drain, saving, planned, error);
    for (size_t size = 1; status == TD_OK && size > 0;) {
        status = tdi_drain_next(&drain, &size, error);
        if (status == TD_OK) status = tdi_sink_write(sink, saving->piece, size, error);
    }
    tdi_drain_end(&drain);
    return status;
}

td_status tdi_write_text(tdi_text *text, tdi_sink *sink, td_error *error) {
    td_status status = text->failed ? tdi_fail_memory(error, "save")
                                    : tdi_sink_write(sink, text->bytes, text->length, error);
    tdi_text_free(text);
    return status;
}
