// Recorded programs.
#pragma once

#include "run/executable.h"
#include "run/texels.h"
#include "run/variable.h"

typedef struct {
    tdi_variable *variable;
    bool written;
} tdi_program_variable;

struct td_program {
    td_context *context;
    tdi_launch launch; ///< Without an executable if the step assigned nothing.
    void *launch_memory;
    tdi_recording *recording; ///< NULL on the CPU backend.
    TDI_LIST(tdi_program_variable) variables;
    TDI_LIST(tdi_texel_transfer) textures;
    tdi_fault_poll faults;
    bool has_run;
    struct td_program *next, **link;
};

/// What precedes each run: checks the program, settles the variables and claims those that it writes.
td_status tdi_program_prepare(td_program *program, const char *op, td_error *error);

/// Frees all that it holds on the device, for the end of its context.
void tdi_program_abandon(td_program *program);
