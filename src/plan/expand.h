// Replaces a request for a node by the work that computes it. Running out of memory sets the planner's
// `arena.failed`.
#pragma once

#include "plan/planner.h"

/// Positions 0 to `size` - 1, by group 0.
void tdi_index_of_run(tdi_index *index, int64_t size);

/// Where a template's output lies in its node, by the template's groups.
void tdi_index_of_output(tdi_index *index, const tdi_signature *signature, uint32_t output);

/// Whether every input of a map or gather can be followed from `where`.
bool tdi_can_expand(const tdi_node *node, const tdi_index *where);
void tdi_expand_map(tdi_planner *planner, tdi_term *term);

/// The input elements of a reduction's results at `where`, along group 1; false if they cannot be followed.
bool tdi_reduced_elements(const tdi_node *node, const tdi_index *where, tdi_index *elements);
void tdi_expand_reduction(tdi_planner *planner, tdi_term *term);

/// Makes the draft the member's template; the terms that it has go to the first output.
bool tdi_expand_template(tdi_planner *planner, tdi_draft *draft, int32_t member);

/// Starts a kernel that stores the member.
void tdi_give_kernel(tdi_planner *planner, int32_t member);
