// Contracts tensors whose axes have labels, a pair at a time.
#pragma once

#include "ops/ops.h"

enum { TDI_MOST_TERMS = 512 };

/// Sums the product of the operands over each label that `output` lacks. A label's axes have one length,
/// or length 1; an operand may repeat a label, and `output` may not. The operands are sound, 1 to
/// TDI_MOST_TERMS in number, and `labels` has as many entries for each as it has axes.
td_tensor *tdi_contract_network(const char *op, td_tensor *const *operands, size_t count,
                                const td_dims *labels, td_dims output);
