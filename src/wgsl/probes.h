// Tests of what the fastest kernels rely on and WebGPU does not promise.
#pragma once

#include "wgsl/target.h"

/// Runs the probe the first time that it is asked for. False for a feature that the context lacks.
bool tdi_probe_passes(const tdi_target *target, td_probe probe);

/// Runs them all, and returns the bits of those that fail, of the features that the context has.
uint32_t tdi_probes_failed(const tdi_target *target);
