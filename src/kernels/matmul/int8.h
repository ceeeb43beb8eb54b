// The two kernels of a product in 8-bit integers: one rounds the rows, and one multiplies.
#pragma once

#include "wgsl/template.h"

/// The kernels' groups. The last three count the elements of flat ports.
enum { TDI_INT8_ROW, TDI_INT8_ELEMENT, TDI_INT8_CODES, TDI_INT8_FACTORS, TDI_INT8_WORDS };

enum { TDI_INT8_RUN = 32 };

/// Whether each run of 32 values of the format has one scale.
bool tdi_int8_takes(td_dtype dtype);

/// Ports: values (row, depth), and for one row optionally the squares, count and epsilon of an
/// RMS norm to apply; codes, factors.
td_status tdi_int8_round_configure(tdi_setup *setup, td_error *error);

/// Ports: codes, factors, blocks (words); product (row, column). Its settings are a td_dtype.
td_status tdi_int8_product_configure(tdi_setup *setup, td_error *error);
