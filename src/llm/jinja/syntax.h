// A template as a tree.
#pragma once

#include "jinja.h"

typedef enum {
    // Expressions. `value` is a literal, or the name of a variable, attribute, function, filter or operator.
    NODE_LITERAL,
    NODE_NAME,
    NODE_LIST, ///< Of `arguments`, as are the next two; a dict has each key before its value.
    NODE_TUPLE,
    NODE_DICT,
    NODE_ATTRIBUTE, ///< Of `subject`, as are the next five.
    NODE_ITEM,
    NODE_SLICE,
    NODE_METHOD,
    NODE_FILTER,
    NODE_TEST,
    NODE_CALL,
    NODE_NOT,
    NODE_AND, ///< Between `subject` and `arguments`, as are the next two.
    NODE_OR,
    NODE_OPERATOR,
    NODE_CHOICE,  ///< `body` if `subject` else `otherwise`.
    NODE_CAPTURE, ///< The text that `body` writes.
    // Statements.
    NODE_OUTPUT,
    NODE_IF,
    NODE_FOR, ///< For `target` in `subject` if `arguments`.
    NODE_SET,
    NODE_MACRO, ///< Each of `arguments` has a `keyword`, and its default as its `subject`.
    NODE_BREAK,
    NODE_CONTINUE,
} node_kind;

typedef struct node {
    node_kind kind;
    int line;
    llm_value value;
    llm_value keyword; ///< Of an argument that is passed by name.
    struct node *subject, *arguments, *target, *body, *otherwise;
    struct node *next; ///< In a list of arguments or statements.
} node;

typedef struct {
    enum { TOKEN_END, TOKEN_TEXT, TOKEN_SYMBOL, TOKEN_NAME, TOKEN_LITERAL } kind;
    int line;
    llm_value value; ///< The symbols include "{{", "}}", "{%" and "%}".
} token;

/// The last is a TOKEN_END. NULL on failure.
const token *tdi_llm_lex_template(llm_pool *pool, td_string source);

/// The first statement, if there is one and the pool has no error.
const node *tdi_llm_parse_template(llm_pool *pool, td_string source);
