// The three forms of kernel. Each writes `main` and sets the grid.
#pragma once

#include "wgsl/writer.h"

void tdi_write_map(tdi_writer *writer);
void tdi_write_rows(tdi_writer *writer);
td_status tdi_write_template(tdi_writer *writer, td_error *error);
