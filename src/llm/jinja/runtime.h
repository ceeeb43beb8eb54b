// What a running template can do with values. After an error these give Undefined.
#pragma once

#include "syntax.h"

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_"
#define UNDEFINED ((llm_value){0})
#define NONE ((llm_value){.kind = LLM_NONE})
#define SHOWN(string) (int)(string).count, (string).text

/// The arguments of a function, a method, a filter or a test.
typedef struct {
    llm_pool *pool;
    llm_value name, subject;
    llm_value listed, named; ///< A list and a dict.
} call;

/// Matches the arguments to `parameters`, names with spaces between them, and refuses any other. Those that
/// are not given are Undefined.
bool tdi_llm_bind(const call *given, const char *parameters, llm_value *values);

/// Refuses a value that `action` does not take.
llm_value tdi_llm_refuse_value(llm_pool *pool, llm_value action, llm_value value);

llm_value tdi_llm_call_function(const call *given);
llm_value tdi_llm_call_method(const call *given);
llm_value tdi_llm_call_filter(const call *given);
llm_value tdi_llm_call_test(const call *given);

/// Python's arithmetic, comparisons and `in`, and Jinja's `~`.
llm_value tdi_llm_operate(llm_pool *pool, llm_value operator, llm_value a, llm_value b);
llm_value tdi_llm_item(llm_pool *pool, llm_value subject, llm_value key);
llm_value tdi_llm_slice(llm_pool *pool, llm_value subject, const llm_value bounds[3]);

/// What a loop over the value gives, as a list.
llm_value tdi_llm_iterate(llm_pool *pool, llm_value value);

/// Sets a key among the pairs of a dict that is being made, or of a namespace, whose `object` is such a
/// buffer.
void tdi_llm_set_pair(llm_pool *pool, llm_buffer *pairs, llm_value key, llm_value value);

/// Python's `str` and `json.dumps`. `indent` is a string, or else there are no line breaks.
typedef struct {
    llm_value indent, comma, colon;
    bool sorts_keys, is_ascii;
} json_style;
llm_value tdi_llm_str(llm_pool *pool, llm_value value);
llm_value tdi_llm_json(llm_pool *pool, llm_value value, const json_style *style);

/// Python's methods of these names. Unless `characters` is a string, white space is stripped.
llm_value tdi_llm_strip(llm_value string, llm_value characters, bool left, bool right);
llm_value tdi_llm_join(llm_pool *pool, llm_value separator, llm_value list);

/// The items in the order of their keys, a list as long; equal ones keep their order.
llm_value tdi_llm_sort(llm_pool *pool, llm_value list, llm_value keys, bool reverse);
