// Streams a model's tensors from its files to the device. Small ones stay on the host too, for shapes.
#include <string.h>

#include "onnx/model.h"

typedef struct {
    td_onnx *model;
    td_context *context;
    uint64_t done, total;
    const tdo_tensor *tensor;
    uint64_t offset;
} upload;

static td_status report(upload *self, uint64_t bytes, td_error *error) {
    const td_onnx_desc *desc = &self->model->source.desc;
    self->done += bytes;
    if (!desc->progress || desc->progress(desc->progress_user, self->tensor->name, self->done, self->total))
        return TD_OK;
    return tdi_fail(error, TD_ERROR_CANCELLED, "the upload was cancelled");
}

static td_status read_next(void *user, void *into, size_t size, td_error *error) {
    upload *self = user;
    tdo_source *source = &self->model->source;
    const tdo_tensor *tensor = self->tensor;
    TDI_TRY(tensor->is_raw ? tdo_source_read(source, tensor->location, self->offset, into, size, error)
                           : tdo_decode_fields(source, tensor, into, error));
    self->offset += size;
    return report(self, size, error);
}

static td_status read_to_host(upload *self, td_dtype dtype, td_dims shape, tdo_value **value,
                              td_error *error) {
    *value = tdo_value_of_bytes(&self->model->allocator, dtype, shape, NULL);
    if (!*value) return tdi_fail_memory(error, "upload");
    return read_next(self, (*value)->bytes, tdo_byte_count(*value), error);
}

static td_tensor *read_to_device(upload *self, td_dtype dtype, td_dims shape) {
    if (self->tensor->is_raw) return td_from_reader(self->context, dtype, shape, read_next, self);
    tdo_value *whole = NULL;
    td_error error;
    td_tensor *x = read_to_host(self, dtype, shape, &whole, &error) == TD_OK
                       ? td_from_host(self->context, dtype, shape, whole->bytes, tdo_byte_count(whole))
                       : td_poison(self->context, error.status, error.message);
    tdo_release(whole);
    return x;
}

static td_status upload_tensor(upload *self, tdo_tensor *tensor, td_error *error) {
    const tdo_type *type = tensor->type;
    self->tensor = tensor;
    self->offset = tensor->offset;
    if (tensor->count <= TDO_SHAPE_LIMIT && !type->narrow_bits) {
        TDI_TRY(read_to_host(self, type->dtype, tensor->shape, &tensor->value, error));
        // Small integers are mostly shapes, which never go to the device.
        if (tensor->count <= TDO_SCALAR_LIMIT && type->dtype == TD_I64) return TD_OK;
        return td_check(tdo_on_device(tensor->value, self->context), error);
    }
    td_tensor *x = type->narrow_bits
                       ? tdo_decode_narrow(read_to_device(self, TD_U8, TD_DIMS((int64_t)tensor->bytes)), type,
                                           tensor->shape, tensor->count)
                       : read_to_device(self, type->dtype, tensor->shape);
    TDI_TRY(td_check(x, error));
    if (!(tensor->value = tdo_value_of_tensor(&self->model->allocator, x)))
        return tdi_fail_memory(error, "upload");
    if (type->narrow_bits) tensor->value->narrow = type;
    return TD_OK;
}

td_status tdo_upload_tensors(td_onnx *model, td_context *context, td_error *error) {
    upload self = {.model = model, .context = context};
    // External data must be there before memory is set aside for it.
    for (size_t i = 0; i < model->proto.tensors.count; i++) {
        const tdo_tensor *tensor = model->proto.tensors.items[i];
        char last;
        if (tensor->location && tensor->bytes)
            TDI_TRY(tdo_source_read(&model->source, tensor->location, tensor->offset + tensor->bytes - 1,
                                    &last, 1, error));
        self.total += tensor->bytes;
    }
    for (size_t i = 0; i < model->proto.tensors.count; i++) {
        td_scope scope = td_scope_begin(context);
        td_status status = upload_tensor(&self, model->proto.tensors.items[i], error);
        td_scope_end(scope, NULL);
        TDI_TRY(status);
    }
    return TD_OK;
}
