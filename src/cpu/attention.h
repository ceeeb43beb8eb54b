// The attention template (graph/attention.h) on the host, in one part.
#pragma once

#include "cpu/cpu.h"

td_status tdi_cpu_attention(tdi_cpu_call *call, td_error *error);
