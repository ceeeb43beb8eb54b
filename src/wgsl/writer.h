// A shader in the making: its text, its uniforms, and how it uses each buffer. Nothing here fails on the
// spot; tdi_writer_finish reports what went wrong.
#pragma once

#include "gpu/gpu.h"
#include "wgsl/generate.h"

/// In `reads` and `writes`, bit values 1, 2 and 4 stand for accesses of that many words.
typedef struct {
    uint8_t reads, writes;
    bool part_writes, atomic;
} tdi_buffer_use;

typedef struct {
    const char *name, *text;
} tdi_symbol;

typedef struct {
    const char *name;
    uint32_t value;
} tdi_uniform;

typedef struct tdi_writer {
    const tdi_kernel *kernel;
    const tdi_target *target;
    tdi_shader *shader;
    tdi_arena scratch;

    tdi_text user;    ///< Holds the caller's own WGSL, and comes first.
    tdi_text helpers; ///< Declarations that may be added in the middle of a function of `code`.
    tdi_text code;

    TDI_LIST(tdi_uniform) uniforms;
    TDI_LIST(tdi_patch) patches;
    TDI_LIST(tdi_symbol) symbols;
    TDI_LIST(const char *) declared;
    tdi_buffer_use *uses; ///< By operand.
    struct tdi_port_request *requests;
    bool subgroups, out_of_memory;
    const char *directives; ///< May be NULL.
    const char *mistake;    ///< In a template's text.
} tdi_writer;

#define TDI_WRITER_PUSH(writer, list, item)                                                                  \
    ((writer)->out_of_memory |= !TDI_PUSH((writer)->scratch.allocator, (writer)->list, item))

/// A string that lasts as long as the writer.
const char *tdi_format(tdi_writer *writer, const char *format, ...) TDI_PRINTF(2, 3);

/// The place of `name` among all that were ever passed here; `*is_new` tells a first time.
int tdi_writer_number(tdi_writer *writer, const char *name, bool *is_new);

/// True the first time that it is given `name`.
bool tdi_writer_first(tdi_writer *writer, const char *name);

/// Declares a uniform, unless it exists, and returns the WGSL that reads it. The value wraps.
const char *tdi_writer_uniform(tdi_writer *writer, const char *name, int64_t value);

/// The same for the first `count` words of a launch's constant, as a u32 or a vector of them.
const char *tdi_writer_constant(tdi_writer *writer, const char *name, int32_t constant, int count);
const char *tdi_writer_extent(tdi_writer *writer, int group);

/// WGSL for a value that is known now.
const char *tdi_writer_literal(tdi_writer *writer, td_dtype dtype, tdi_scalar value);

/// "u32", "vec2<u32>" or "vec4<u32>".
const char *tdi_words_type(int count);
static inline int tdi_word_count(td_dtype dtype) { return (tdi_dtypes[dtype].size + 3) / 4; }

void tdi_writer_user_text(tdi_writer *writer, const char *wgsl);
bool tdi_writer_subgroups(tdi_writer *writer);

/// A u32 that comes from the uniforms, in a form that does not show it.
const char *tdi_writer_disguised(tdi_writer *writer, const char *word);
void tdi_writer_workgroups(tdi_writer *writer, int64_t count);

/// The greatest power of two, up to `wanted`, that the device takes as a workgroup's size.
int tdi_writer_invocations(const tdi_writer *writer, int64_t wanted);

/// Opens `main`, in which `number` is the workgroup's and `local` the invocation's within it.
void tdi_writer_begin_main(tdi_writer *writer, int invocations, int64_t workgroups);

td_status tdi_writer_finish(tdi_writer *writer, tdi_arena *arena, tdi_text *text, td_error *error);
void tdi_writer_free(tdi_writer *writer);
