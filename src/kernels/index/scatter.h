// Scatters that change a tensor in place.
#pragma once

#include "kernels/kernels.h"

/// The writes of a call of TDI_OPERATION_SCATTER, to `base`: a contiguous tensor with the value of its first
/// input, which tdi_write may change.
td_tensor *tdi_scatter_into(td_tensor *base, const tdi_call *call);
