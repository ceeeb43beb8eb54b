#include "wgsl/ports.h"

#include <string.h>

#include "wgsl/access.h"
#include "wgsl/buffers.h"
#include "wgsl/template.h"

typedef struct tdi_port_request {
    int port, group, width;
    const char *atomic; ///< The op of an atomic form; else NULL.
    bool as_bits;
    struct tdi_port_request *next;
} request;

static const tdi_port *port_at(const tdi_kernel *kernel, int port) { return &kernel->signature->ports[port]; }
static bool is_input(const tdi_kernel *kernel, int port) {
    return port < (int)kernel->signature->input_count;
}

static int find_kind(const tdi_body *body, tdi_value_kind kind) {
    int number = 0;
    while (number + 1 < body->count && body->values[number].kind != kind) number++;
    return number;
}

static td_dtype port_dtype(const tdi_kernel *kernel, int port) {
    const tdi_body *body = &kernel->bodies[port];
    return body->values[is_input(kernel, port) ? body->result : find_kind(body, TDI_VALUE_ARGUMENT)].dtype;
}

td_dtype tdi_port_dtype(const tdi_setup *setup, int port) { return port_dtype(setup->kernel, port); }

td_dtype tdi_port_stored_dtype(const tdi_setup *setup, int port) {
    const tdi_value *largest = tdi_access_largest(&setup->kernel->bodies[port]);
    if (!largest) return tdi_port_dtype(setup, port);
    return tdi_is_quantized(largest->stored_dtype) ? largest->stored_dtype : largest->dtype;
}

int64_t tdi_port_stride(const tdi_setup *setup, int port, int coordinate) {
    const tdi_axis *inner = tdi_access_inner_axis(tdi_access_largest(&setup->kernel->bodies[port]),
                                                  port_at(setup->kernel, port)->groups[coordinate]);
    return inner ? inner->stride : 0;
}

bool tdi_port_is_vector(const tdi_setup *setup, int port, int coordinate, int width) {
    return tdi_access_is_vector(setup->kernel, tdi_access_largest(&setup->kernel->bodies[port]),
                                port_at(setup->kernel, port)->groups[coordinate], width);
}

static void add_request(tdi_writer *writer, request wanted) {
    wanted.next = writer->requests;
    request *copy = tdi_arena_copy(&writer->scratch, &wanted, sizeof wanted);
    if (copy) writer->requests = copy;
}

void tdi_port_widen(tdi_setup *setup, int port, int coordinate, int width) {
    add_request(
        setup->writer,
        (request){.port = port, .group = port_at(setup->kernel, port)->groups[coordinate], .width = width});
}

bool tdi_port_bits(tdi_setup *setup, int port, int coordinate, td_dtype dtype) {
    const tdi_body *body = &setup->kernel->bodies[port];
    const tdi_value *load = body->values;
    bool is_plain = load->kind == TDI_VALUE_LOAD && load->dtype == dtype &&
                    tdi_port_is_vector(setup, port, coordinate, 8);
    for (const tdi_value *value = load + 1; value < body->values + body->count; value++)
        is_plain &= value->kind == TDI_VALUE_OP && value->op == TDI_OP_CAST &&
                    (value->dtype == dtype || value->dtype == TD_F32);
    if (is_plain)
        add_request(setup->writer, (request){.port = port,
                                             .group = port_at(setup->kernel, port)->groups[coordinate],
                                             .width = 8,
                                             .as_bits = true});
    return is_plain;
}

void tdi_port_atomic(tdi_setup *setup, int port, const char *op) {
    add_request(setup->writer, (request){.port = port,
                                         .group = TDI_NONE,
                                         .width = 1,
                                         .atomic = tdi_format(setup->writer, "%s", op)});
}

static const char *port_name(tdi_writer *writer, int port) {
    const tdi_signature *signature = writer->kernel->signature;
    if (signature->template->port_names) return signature->template->port_names[port];
    return is_input(writer->kernel, port)
               ? tdi_format(writer, "input%d", port)
               : tdi_format(writer, "output%d", port - (int)signature->input_count);
}

static const char *value_type(tdi_writer *writer, const request *form) {
    const char *brief = tdi_dtypes[port_dtype(writer->kernel, form->port)].brief;
    return form->group == TDI_NONE ? tdi_format(writer, "Value_%s", brief)
                                   : tdi_format(writer, "array<Value_%s, %d>", brief, form->width);
}

// Opens the function `verb` of a request, and begins a sweep of `body` in it. False if it is not needed.
static bool open_function(tdi_writer *writer, const request *form, const char *verb, const tdi_body *body,
                          tdi_sweep *sweep) {
    bool is_wide = form->group != TDI_NONE, is_load = form->as_bits || strcmp(verb, "load") == 0;
    const char *name =
        tdi_format(writer, "%s%s_%s", verb, is_wide ? tdi_format(writer, "%d", form->width) : "",
                   port_name(writer, form->port));
    if (!strstr(tdi_string(&writer->code), name) && !strstr(tdi_string(&writer->user), name)) return false;
    *sweep = (tdi_sweep){.writer = writer,
                         .body = body,
                         .prefix = tdi_format(writer, "port%d_", form->port),
                         .group = form->group,
                         .steps = 1,
                         .width = form->width,
                         .listed = is_wide};
    if (!tdi_writer_first(writer, name) || !tdi_sweep_begin(sweep)) return false;

    const tdi_port *port = port_at(writer->kernel, form->port);
    const char *parameters = "";
    for (int coordinate = 0; coordinate < port->coordinate_count; coordinate++)
        parameters =
            tdi_format(writer, "%s%sc%d: u32", parameters, coordinate ? ", " : "", port->groups[coordinate]);
    const char *type = form->as_bits ? "vec4<u32>" : value_type(writer, form);
    tdi_print(&writer->code, "\n");
    if (is_load)
        tdi_line(&writer->code, "fn %s(%s) -> %s {", name, parameters, type);
    else
        tdi_line(&writer->code, "fn %s(%s%sgiven: %s)%s {", name, parameters, *parameters ? ", " : "",
                 form->atomic ? "u32" : type, form->atomic ? " -> u32" : "");
    return true;
}

static void declare_load(tdi_writer *writer, const request *form, const tdi_body *body) {
    tdi_sweep sweep;
    if (!open_function(writer, form, "load", body, &sweep)) return;
    sweep.states[body->result].wanted = true;
    tdi_sweep_write(&sweep);
    const char *results = tdi_sweep_name(&sweep, body->result, 0);
    for (int point = 1; point < form->width; point++)
        results = tdi_format(writer, "%s, %s", results, tdi_sweep_name(&sweep, body->result, point));
    if (sweep.listed) results = tdi_format(writer, "%s(%s)", value_type(writer, form), results);
    tdi_line(&writer->code, "return %s;", results);
    tdi_line(&writer->code, "}");
}

static void declare_bits(tdi_writer *writer, const request *form, const tdi_body *body) {
    tdi_sweep sweep;
    if (!open_function(writer, form, "bits", body, &sweep)) return;
    tdi_line(&writer->code, "return %s;", tdi_access_bits(&sweep, 0));
    tdi_line(&writer->code, "}");
}

static void declare_store(tdi_writer *writer, const request *form, const tdi_body *body) {
    tdi_sweep sweep;
    if (!open_function(writer, form, "store", body, &sweep)) return;
    for (int number = 0; number < body->count; number++) sweep.states[number].wanted = true;
    tdi_sweep_write(&sweep);
    tdi_line(&writer->code, "}");
}

static void declare_atomic(tdi_writer *writer, const request *form, const tdi_body *body) {
    tdi_sweep sweep;
    if (!open_function(writer, form, tdi_format(writer, "atomic%s", form->atomic), body, &sweep)) return;
    int store = find_kind(body, TDI_VALUE_STORE);
    tdi_line(&writer->code, "return %s(%s, given);",
             tdi_buffer_atomic(writer, body->values[store].operand, form->atomic),
             tdi_access_position(&sweep, store, 0));
    tdi_line(&writer->code, "}");
}

// The body of a scratch output with its store turned into a load, which then shares the store's uniforms.
static void declare_scratch_load(tdi_writer *writer, const request *form, tdi_body body) {
    body.result = find_kind(&body, TDI_VALUE_STORE);
    body.values = tdi_arena_copy(&writer->scratch, body.values, (size_t)body.count * sizeof *body.values);
    if (!body.values) return;
    body.values[body.result].kind = TDI_VALUE_LOAD;
    body.values[body.result].input_count = 0;
    declare_load(writer, form, &body);
}

static void declare(tdi_writer *writer, const request *form) {
    const tdi_body *body = &writer->kernel->bodies[form->port];
    if (is_input(writer->kernel, form->port)) {
        (form->as_bits ? declare_bits : declare_load)(writer, form, body);
    } else if (form->atomic) {
        declare_atomic(writer, form, body);
    } else {
        declare_store(writer, form, body);
        if (port_at(writer->kernel, form->port)->scratch) declare_scratch_load(writer, form, *body);
    }
}

void tdi_ports_declare(tdi_writer *writer) {
    for (const request *form = writer->requests; form; form = form->next) declare(writer, form);
    for (int port = 0; port < writer->kernel->body_count; port++)
        declare(writer, &(request){.port = port, .group = TDI_NONE, .width = 1});
}
