// Variables: storage that stays in place while its value changes.
#pragma once

#include "run/evaluate.h"
#include "treadle/variable.h"

/// Takes over one reference to `node`, unless it returns NULL. Nothing else may refer to that node.
tdi_variable *tdi_variable_create(td_context *context, tdi_node *node);
void tdi_variable_release(td_context *context, tdi_variable *variable);

/// Frees the imports that no handle has, once their assignments have run or the context has ended.
void tdi_variables_release_orphans(td_context *context);

/// Marks the chain of writes from `node` back to `last_good` as never to run; returns the node before them.
tdi_node *tdi_fail_writes(tdi_node *node, const tdi_node *last_good, tdi_failure *failure);

/// Takes over one reference to `node`, a write to the variable's present one.
void tdi_variable_advance(td_context *context, tdi_variable *variable, tdi_node *node);

/// A reference to the node that an assignment to all of it should follow, which leaves out the pending work
/// that nothing else needs.
tdi_node *tdi_variable_base(td_context *context, tdi_variable *variable);

/// Evaluates every pending assignment. One that can never run is dropped, and fails its variable's reads.
td_status tdi_variables_settle(td_context *context, td_error *error);

/// Prepares for a change that the graph does not see: evaluates the variable, and gives whatever still
/// refers to its present value a copy.
td_status tdi_variable_claim(td_context *context, tdi_variable *variable, td_error *error);
