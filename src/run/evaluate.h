// Evaluation: from pending nodes to work on the device.
#pragma once

#include "run/context.h"

/// Gives the targets storage, and adds the work to the batch. After a failure the graph is as it was.
td_status tdi_evaluate(td_context *context, tdi_node *const *targets, size_t count, td_error *error);

/// Evaluates a new node if much work is pending beneath it, which bounds the graph and the plans.
td_status tdi_limit_depth(td_context *context, tdi_node *node, td_error *error);
