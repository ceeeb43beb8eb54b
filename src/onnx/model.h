// A model ready to run: every name resolved to a slot, every node to a row of the op table.
#pragma once

#include "onnx/proto.h"
#include "onnx/table.h"

/// Of an input or an output that a node leaves out.
enum { TDO_NO_SLOT = -1 };

/// The most elements of a value that is computed on the host: if a shape depends on it, and if none does.
enum { TDO_SHAPE_LIMIT = 1024, TDO_SCALAR_LIMIT = 8 };

typedef TDI_LIST(int32_t) tdo_slots;
typedef TDI_LIST(unsigned char) tdo_key;

/// A step's last inputs on the host, and what came of them.
typedef struct {
    tdo_key key;
    bool is_set, is_too_large;
    tdo_value **outputs;
} tdo_memo;

typedef struct {
    const tdo_node *node;
    const tdo_op *op;
    int64_t opset;
    tdo_attributes attributes; ///< With a function's references resolved.
    struct tdo_body *function; ///< Its own copy of the function that it calls.
    tdo_slots inputs, outputs;
    tdo_slots needs;   ///< The slots of its own graph that it or its subgraphs read.
    tdo_slots last_of; ///< The slots that no later step reads.
    bool sets_shape;   ///< An output does.
    tdo_memo memo;
} tdo_step;

typedef struct tdo_body {
    const tdo_graph *graph;
    TDI_LIST(tdo_step *) steps;
    tdo_slots inputs, initializers, outputs;
    int32_t first_slot, end_slot; ///< Those that it defines itself.
} tdo_body;

typedef struct {
    tdo_step *producer;
    bool sets_shape; ///< An op needs its elements on the host, or those of a value that folds from it.
    bool is_read;
} tdo_slot;

typedef struct {
    const char *name, *domain, *refusal;
    int64_t opset, count;
} tdo_op_use;

/// Something that a feed can name.
typedef struct {
    const char *name;
    int32_t slot;
    const tdo_port *port;     ///< NULL for an initializer that is no input.
    const tdo_tensor *tensor; ///< NULL for an input that has no initializer.
} tdo_parameter;

/// An allocator that gives out a bounded number of bytes.
typedef struct {
    td_allocator allocator;
    const td_allocator *beneath;
    uint64_t left;
    bool is_spent;
} tdo_budget;

struct td_onnx {
    td_allocator allocator;
    uint32_t references; ///< The caller's, and one for each run under way.
    tdo_budget budget;
    tdi_arena arena;
    tdo_source source;
    tdo_proto proto;

    tdo_body *body;
    TDI_LIST(tdo_slot) slots;
    TDI_LIST(tdo_step *) steps; ///< Of all bodies.
    TDI_LIST(tdo_op_use) uses;
    tdo_names external_files;
    TDI_LIST(tdo_parameter) parameters; ///< By name.
    TDI_LIST(tdo_parameter) inputs, weights;

    td_context *context;
    td_tensor *anchor; ///< Tells when the context has ended.
    td_context *host;  ///< Folds shape arithmetic, with the same ops that run on the device.
    td_tensor *draws;  ///< A variable that counts random draws, if the model has any.
    struct tdo_replay *replays;
};

/// Gives the caller `cause`, after the model's path if that is not NULL. Names in it come from the file, so
/// control characters are replaced.
td_status tdo_report(const char *path, const td_error *cause, td_error *error);

/// Builds `body` and the lists after it from `proto`. `error` is not optional, here and below.
td_status tdo_link(td_onnx *model, td_error *error);

/// Replaces runs of steps in a linked body by better ones. A lack of memory shows in the arena.
void tdo_rewrite(td_onnx *model, const tdo_body *body);

/// Puts the steps of a linked body in an order in which each follows those that it needs.
td_status tdo_order(td_onnx *model, tdo_body *body, td_error *error);

/// Drops the steps that no output needs, and finds each value's last use and whether it sets a shape.
void tdo_analyse(td_onnx *model, tdo_body *body);

/// Gives each of the proto's tensors its value, in `context`.
td_status tdo_upload_tensors(td_onnx *model, td_context *context, td_error *error);

/// NULL if there is none of that name.
const tdo_attribute *tdo_find_attribute(const tdo_attributes *attributes, const char *name);
const tdo_parameter *tdo_find_parameter(const td_onnx *model, const char *name);
