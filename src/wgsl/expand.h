// The `$name`, `#unroll` and `#if` of hand-written WGSL, as wgsl/template.h describes them.
#pragma once

#include "wgsl/writer.h"

void tdi_define(tdi_writer *writer, const char *name, const char *text);
void tdi_define_number(tdi_writer *writer, const char *name, int64_t value);
void tdi_expand(tdi_writer *writer, tdi_text *into, const char *source);
