// A kernel's storage buffers. Code reaches them through functions, so the type of each binding can be
// chosen last, when all its uses are known. An index counts in units of the access's own size.
#pragma once

#include "wgsl/writer.h"

/// An expression for 1, 2 or 4 words.
const char *tdi_buffer_read(tdi_writer *writer, int operand, int words, const char *index);

/// Statements. A part is one or two bytes, which other invocations' stores to the word leave alone.
const char *tdi_buffer_write(tdi_writer *writer, int operand, int words, const char *index, const char *bits);
const char *tdi_buffer_write_part(tdi_writer *writer, int operand, int bytes, const char *index,
                                  const char *bits);

/// The name of a function `(index, bits) -> u32` that applies `atomicOP` to a word.
const char *tdi_buffer_atomic(tdi_writer *writer, int operand, const char *op);

/// The NAME of wgsl/quant.h's loads.
const char *tdi_buffer_quantized(tdi_writer *writer, int operand, td_dtype dtype, bool wide);

void tdi_buffers_declare(tdi_writer *writer, tdi_text *text);
