// Recorded programs for host feeds whose shapes recur, so that a run costs no walk over the graph.
#pragma once

#include "onnx/feeds.h"

/// Runs the program for feeds like these, recording it if they have been seen before. Leaves `*has_run` false
/// if the model must be walked.
td_status tdo_try_replay(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor **outputs,
                         bool *has_run, td_error *error);

/// Remembers a walk that needed no values from the device. A lack of memory only costs speed.
void tdo_note_run(td_onnx *model, const td_onnx_feed *feeds, size_t count, td_tensor *const *outputs);

void tdo_forget_replays(td_onnx *model);
