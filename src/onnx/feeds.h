// The caller's values for a model's inputs. `error` is not optional.
#pragma once

#include "onnx/evaluate.h"

/// Refuses a feed that the model has no place for, or that does not fit it, and an input without a feed.
td_status tdo_check_feeds(const td_onnx *model, const td_onnx_feed *feeds, size_t count, td_error *error);

/// Whether a checked feed is small host data that a shape depends on.
bool tdo_feed_stays_on_host(const td_onnx *model, const td_onnx_feed *feed);

/// Sets `*fed` to what tdo_run_model takes, from checked feeds.
td_status tdo_bind_feeds(td_onnx *model, const td_onnx_feed *feeds, size_t count, tdo_value ***fed,
                         td_error *error);
void tdo_unbind_feeds(td_onnx *model, tdo_value **fed);
