// A model as its file has it: the parts of ONNX's messages that running it needs.
#pragma once

#include "base/arena.h"
#include "onnx/value.h"
#include "onnx/wire.h"

/// Subgraphs and functions may nest this deep.
enum { TDO_MAX_DEPTH = 32 };

typedef TDI_LIST(const char *) tdo_names;

/// Its elements stay in the file until the upload.
typedef struct tdo_tensor {
    const char *name;
    const tdo_type *type;
    td_dims shape;
    int64_t count;
    uint64_t bytes;
    tdo_span message;
    bool is_raw;          ///< Its bytes lie as they are at `offset`; else they are fields of `message`.
    const char *location; ///< Of external data, or NULL.
    uint64_t offset;
    tdo_value *value; ///< After the upload.
} tdo_tensor;

/// AttributeProto.AttributeType.
typedef enum {
    TDO_ATTRIBUTE_FLOAT = 1,
    TDO_ATTRIBUTE_INT = 2,
    TDO_ATTRIBUTE_STRING = 3,
    TDO_ATTRIBUTE_TENSOR = 4,
    TDO_ATTRIBUTE_GRAPH = 5,
    TDO_ATTRIBUTE_FLOATS = 6,
    TDO_ATTRIBUTE_INTS = 7,
    TDO_ATTRIBUTE_STRINGS = 8,
} tdo_attribute_kind;

typedef struct {
    const char *name;
    const char *reference; ///< In a function: the caller's attribute that it stands for.
    int64_t kind;
    int64_t integer;
    float number;
    const char *string;
    tdo_tensor *tensor;
    struct tdo_graph *graph;
    struct tdo_body *body; ///< `graph`, linked; set in a step's copy of the attribute.
    TDI_LIST(int64_t) integers;
    TDI_LIST(float) numbers;
    tdo_names strings;
} tdo_attribute;

typedef TDI_LIST(tdo_attribute) tdo_attributes;

typedef struct {
    const char *name, *op, *domain, *overload;
    tdo_names inputs, outputs;
    tdo_attributes attributes;
} tdo_node;

/// An input or an output of a graph.
typedef struct {
    const char *name;
    const tdo_type *type;  ///< NULL if the model names none.
    const char *container; ///< "sequence" and the like; NULL for a tensor.
    bool is_optional, has_shape;
    TDI_LIST(int64_t) lengths; ///< -1 where free.
    tdo_names symbols;
} tdo_port;

typedef struct tdo_graph {
    TDI_LIST(tdo_node) nodes;
    TDI_LIST(tdo_tensor *) initializers;
    TDI_LIST(tdo_port) inputs, outputs;
} tdo_graph;

typedef struct {
    const char *key, *value;
} tdo_entry;

typedef struct {
    const char *domain;
    int64_t version;
} tdo_opset;

typedef TDI_LIST(tdo_opset) tdo_opsets;

typedef struct {
    const char *name, *domain, *overload;
    tdo_graph graph;
    tdo_attributes defaults;
    tdo_opsets opsets;
} tdo_function;

typedef struct {
    tdo_graph graph;
    tdo_opsets opsets;
    TDI_LIST(tdo_function) functions;
    TDI_LIST(tdo_entry) metadata;
    TDI_LIST(tdo_tensor *) tensors; ///< All of them, with those in attributes, in the file's order.
    bool has_sparse_initializer;
} tdo_proto;

/// Everything goes to `arena`; `error` is not optional.
td_status tdo_parse(tdo_source *source, tdi_arena *arena, tdo_proto *proto, td_error *error);

/// Fills `into` with the `bytes` of a tensor that is not raw.
td_status tdo_decode_fields(tdo_source *source, const tdo_tensor *tensor, void *into, td_error *error);

/// Makes room for one more item in a list that lives in `arena`. `items` is the address of its pointer.
bool tdo_grow(tdi_arena *arena, void *items, size_t *capacity, size_t item_size);

/// False when memory runs out.
#define TDO_PUSH(arena, list, item)                                                                          \
    (((list).count < (list).capacity ||                                                                      \
      tdo_grow(arena, &(list).items, &(list).capacity, sizeof *(list).items)) &&                             \
     ((list).items[(list).count++] = (item), true))
