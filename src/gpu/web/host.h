// What the JavaScript host (bindings/js/src/host) does for the module. An object is a number in the
// host's table, which C holds as a pointer. Sizes are doubles, which JavaScript takes as they are.
// A browser reports failures later, so the host tells of them through the exports of calls.c.
#pragma once

#include "gpu/device.h"

#define TDI_IMPORT(name) __attribute__((import_module("gpu"), import_name(#name)))
#define TDI_EXPORT(name) __attribute__((export_name(#name)))

/// Tells the host which device to report to; NULL when it closes.
TDI_IMPORT(attach) void tdi_web_attach(td_device *device);

/// A member of an object, by WebGPU's name for it. The device answers for its limits and its adapter's
/// information too. What is missing is 0, or empty.
TDI_IMPORT(number) double tdi_web_number(void *object, const char *name);
TDI_IMPORT(text) void tdi_web_text(void *object, const char *name, char *into, size_t capacity);
TDI_IMPORT(hasFeature) bool tdi_web_has_feature(const char *name);

/// An entry of the adapter's `subgroupMatrixConfigs`, to release; NULL past the last.
TDI_IMPORT(matrixConfiguration) void *tdi_web_matrix_configuration(uint32_t index);

TDI_IMPORT(retain) void tdi_web_retain(void *object);
TDI_IMPORT(release) void tdi_web_release(void *object);

TDI_IMPORT(createBuffer) void *tdi_web_create_buffer(double size, uint32_t usage, const char *label);
TDI_IMPORT(write) void tdi_web_write(void *buffer, double offset, const void *data, size_t size);

TDI_IMPORT(createPipeline)
void *tdi_web_create_pipeline(const char *name, const char *wgsl, uint32_t binding_count, uint32_t writable,
                              uint32_t uniform_bytes, bool is_trusted, bool depth_texture);

/// Fills `error` if the pipeline has turned out not to compile.
TDI_IMPORT(checkPipeline) td_status tdi_web_check_pipeline(void *pipeline, td_error *error);

/// Each of the first two adds the next entry of the group that the third creates.
TDI_IMPORT(bind) void tdi_web_bind(void *buffer, double offset, double size);
TDI_IMPORT(bindDepth) void tdi_web_bind_depth(void *texture, uint32_t mip_level, uint32_t layer);
TDI_IMPORT(createGroup) void *tdi_web_create_group(void *pipeline);

/// Commands go between `begin` and `end`: into the application's encoder, or with NULL to the queue.
TDI_IMPORT(begin) void tdi_web_begin(void *encoder, const char *label, void *timestamps, uint32_t most_timed);
TDI_IMPORT(end) void tdi_web_end(void);
TDI_IMPORT(dispatch)
void tdi_web_dispatch(void *pipeline, void *group, uint32_t uniform_offset, uint32_t x, uint32_t y,
                      uint32_t z);
TDI_IMPORT(copy)
void tdi_web_copy(void *source, double source_offset, void *target, double target_offset, double size);
TDI_IMPORT(clear) void tdi_web_clear(void *buffer, double offset, double size);
TDI_IMPORT(copyTexture)
void tdi_web_copy_texture(void *buffer, double offset, uint32_t row_bytes, void *texture, uint32_t mip_level,
                          uint32_t layer, uint32_t first_row, uint32_t width, uint32_t height,
                          uint32_t layers, bool to_texture, bool depth_only);
TDI_IMPORT(isSameEncoder) bool tdi_web_is_same_encoder(void *encoder);

TDI_IMPORT(map) void tdi_web_map(td_mapping *mapping, void *buffer, size_t size);
TDI_IMPORT(readMapped) void tdi_web_read_mapped(td_mapping *mapping, size_t offset, void *into, size_t size);
TDI_IMPORT(unmap) void tdi_web_unmap(td_mapping *mapping);

extern const td_device_calls tdi_web_calls;

/// The place of the text `name` of `object` among `count` choices, or -1.
int tdi_web_choice(void *object, const char *name, const char *const *choices, int count);
