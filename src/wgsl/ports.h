// The functions through which a template reaches its tensors.
#pragma once

#include "wgsl/writer.h"

/// Declares the forms that the template asked for, and the plain loads and stores that its text names.
void tdi_ports_declare(tdi_writer *writer);
