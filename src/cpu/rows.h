// Kernels that reduce rows.
#pragma once

#include "cpu/body.h"

td_status tdi_cpu_run_rows(tdi_cpu_body *body, tdi_arena *arena, td_error *error);
