// Treadle: lazy tensors with NumPy's semantics and kernel fusion, on WebGPU. Include this header;
// each part below documents one family of calls.
#ifndef TREADLE_H
#define TREADLE_H

#include "treadle/base.h"
#include "treadle/context.h"
#include "treadle/creation.h"
#include "treadle/cumulative.h"
#include "treadle/custom.h"
#include "treadle/debug.h"
#include "treadle/einsum.h"
#include "treadle/elementwise.h"
#include "treadle/fft.h"
#include "treadle/filter.h"
#include "treadle/fitting.h"
#include "treadle/host.h"
#include "treadle/indexing.h"
#include "treadle/interop.h"
#include "treadle/linalg.h"
#include "treadle/loss.h"
#include "treadle/manipulation.h"
#include "treadle/matmul.h"
#include "treadle/nn.h"
#include "treadle/optimizer.h"
#include "treadle/quantize.h"
#include "treadle/random.h"
#include "treadle/reduction.h"
#include "treadle/selection.h"
#include "treadle/sorting.h"
#include "treadle/statistics.h"
#include "treadle/tensor.h"
#include "treadle/transform.h"
#include "treadle/variable.h"
#include "treadle/view.h"
#include "treadle/vision.h"

#endif
