// Recursive descent, with Jinja's precedence. After an error no token matches, so every loop ends.
#include "syntax.h"

enum { MAX_NESTING = 64 };

typedef struct {
    llm_pool *pool;
    const token *next;
    int depth, loops;
    node spare; ///< Stands in for each node once memory has run out.
} parser;

// The operators that bind more tightly than `not`, from the loosest on.
static const char *const precedence[] = {"== != < <= > >= in", "+ -", "~", "* / // %", "**"};

static bool sees(const parser *self, const char *words) {
    return !self->pool->error.status &&
           (self->next->kind == TOKEN_SYMBOL || self->next->kind == TOKEN_NAME) &&
           tdi_llm_is_listed(llm_string_of(self->next->value), words);
}

static bool take(parser *self, const char *word) { return sees(self, word) && self->next++; }

static bool sees_pair(const parser *self, const char *first, const char *second) {
    return sees(self, first) && self->next[1].kind != TOKEN_LITERAL &&
           tdi_llm_is_listed(llm_string_of(self->next[1].value), second);
}

static void complain(parser *self, const char *wanted) {
    llm_value found = self->next->value.kind == LLM_STRING ? self->next->value : tdi_llm_text("a number");
    tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "line %d: expected %s, but found %.*s", self->next->line,
                   wanted, (int)(found.count < 40 ? found.count : 40), found.text);
}

static void expect(parser *self, const char *word) {
    if (!take(self, word)) complain(self, word);
}

static llm_value expect_name(parser *self) {
    if (self->next->kind == TOKEN_NAME) return self->next++->value;
    complain(self, "a name");
    return tdi_llm_text("");
}

static node *make(parser *self, node content) {
    node *made = tdi_llm_allocate(self->pool, sizeof *made);
    if (!made) made = &self->spare;
    *made = content;
    made->line = self->next->line;
    return made;
}

static node *literal(parser *self, llm_value value) {
    return make(self, (node){NODE_LITERAL, .value = value});
}

static bool enter(parser *self) {
    if (++self->depth > MAX_NESTING)
        tdi_llm_refuse(self->pool, TD_ERROR_LIMIT, "line %d: it nests more than %d deep", self->next->line,
                       MAX_NESTING);
    return !self->pool->error.status;
}

static node *leave(parser *self, node *result) {
    self->depth--;
    return result;
}

static node *parse_expression(parser *self);

// Expressions with commas between them, up to and with `closer`.
static node *parse_items(parser *self, const char *closer, node_kind kind) {
    node *first = NULL, **end = &first;
    while (!sees(self, closer) && !self->pool->error.status) {
        llm_value keyword = {0};
        if (kind == NODE_CALL && self->next->kind == TOKEN_NAME && self->next[1].kind == TOKEN_SYMBOL &&
            tdi_llm_is_text(self->next[1].value, "=")) {
            keyword = self->next->value;
            self->next += 2;
        }
        *end = parse_expression(self);
        (*end)->keyword = keyword;
        end = &(*end)->next;
        if (kind == NODE_DICT) {
            expect(self, ":");
            *end = parse_expression(self);
            end = &(*end)->next;
        }
        if (!take(self, ",")) break;
    }
    expect(self, closer);
    return first;
}

// One thing, or with commas a tuple of them.
static node *parse_tuple(parser *self, node *(*parse_item)(parser *)) {
    node *first = parse_item(self);
    if (!sees(self, ",")) return first;
    for (node *last = first; take(self, ",") && !sees(self, ") %} }} in ="); last = last->next)
        last->next = parse_item(self);
    return make(self, (node){NODE_TUPLE, .arguments = first});
}

static node *parse_primary(parser *self) {
    if (self->next->kind == TOKEN_LITERAL) {
        if (self->next->value.kind != LLM_STRING) return literal(self, self->next++->value);
        llm_builder joined = {0};
        while (self->next->kind == TOKEN_LITERAL && self->next->value.kind == LLM_STRING)
            tdi_llm_add(self->pool, &joined, self->next++->value);
        return literal(self, tdi_llm_built(&joined));
    }
    if (take(self, "true True")) return literal(self, llm_bool(true));
    if (take(self, "false False")) return literal(self, llm_bool(false));
    if (take(self, "none None")) return literal(self, (llm_value){.kind = LLM_NONE});
    if (take(self, "[")) return make(self, (node){NODE_LIST, .arguments = parse_items(self, "]", NODE_LIST)});
    if (take(self, "{")) return make(self, (node){NODE_DICT, .arguments = parse_items(self, "}", NODE_DICT)});
    if (take(self, "(")) {
        node *inner =
            sees(self, ")") ? make(self, (node){.kind = NODE_TUPLE}) : parse_tuple(self, parse_expression);
        expect(self, ")");
        return inner;
    }
    if (self->next->kind != TOKEN_NAME) complain(self, "an expression");
    return make(self, (node){NODE_NAME, .value = expect_name(self)});
}

static node *parse_bound(parser *self) {
    return sees(self, ": ]") ? literal(self, (llm_value){.kind = LLM_NONE}) : parse_expression(self);
}

static node *parse_subscript(parser *self, node *subject) {
    node *first = parse_bound(self);
    node_kind kind = take(self, ":") ? NODE_SLICE : NODE_ITEM;
    if (kind == NODE_SLICE) {
        node *stop = first->next = parse_bound(self);
        take(self, ":");
        stop->next = parse_bound(self);
    }
    expect(self, "]");
    return make(self, (node){kind, .subject = subject, .arguments = first});
}

static node *parse_postfix(parser *self) {
    for (node *x = parse_primary(self);;) {
        if (take(self, "[")) {
            x = parse_subscript(self, x);
        } else if (take(self, ".")) {
            x = self->next->kind == TOKEN_LITERAL
                    ? make(self, (node){NODE_ITEM, .subject = x, .arguments = parse_primary(self)})
                    : make(self, (node){NODE_ATTRIBUTE, .subject = x, .value = expect_name(self)});
        } else if ((x->kind == NODE_NAME || x->kind == NODE_ATTRIBUTE) && take(self, "(")) {
            x->kind = x->kind == NODE_NAME ? NODE_CALL : NODE_METHOD;
            x->arguments = parse_items(self, ")", NODE_CALL);
        } else {
            return x;
        }
    }
}

static node *parse_filter(parser *self, node *subject) {
    node *filter = make(self, (node){NODE_FILTER, .subject = subject, .value = expect_name(self)});
    if (take(self, "(")) filter->arguments = parse_items(self, ")", NODE_CALL);
    return filter;
}

static node *parse_test(parser *self, node *subject) {
    bool is_negated = take(self, "not");
    node *test = make(self, (node){NODE_TEST, .subject = subject, .value = expect_name(self)});
    if (take(self, "("))
        test->arguments = parse_items(self, ")", NODE_CALL);
    else if (sees(self, "[ {") || (self->next->kind >= TOKEN_NAME && !sees(self, "else or and is")))
        test->arguments = parse_postfix(self);
    return is_negated ? make(self, (node){NODE_NOT, .subject = test}) : test;
}

static node *parse_signed(parser *self) {
    int sign = 1, signs = 0;
    for (; sees(self, "- +"); signs++) sign *= tdi_llm_is_text(self->next++->value, "-") ? -1 : 1;
    node *x = parse_postfix(self);
    if (!signs) return x;
    node *factor = literal(self, llm_integer(sign));
    return make(self, (node){NODE_OPERATOR, .value = tdi_llm_text("*"), .subject = x, .arguments = factor});
}

static node *parse_filtered(parser *self) {
    node *x = parse_signed(self);
    while (sees(self, "| is"))
        x = tdi_llm_is_text(self->next++->value, "|") ? parse_filter(self, x) : parse_test(self, x);
    return x;
}

static node *parse_operators(parser *self, size_t level) {
    if (level == LLM_COUNT(precedence)) return parse_filtered(self);
    node *x = parse_operators(self, level + 1), *compared = NULL;
    while (sees(self, precedence[level]) || (level == 0 && sees_pair(self, "not", "in"))) {
        bool is_negated = take(self, "not");
        node *step =
            make(self, (node){NODE_OPERATOR, .value = self->next->value, .subject = compared ? compared : x});
        self->next++;
        node *right = step->arguments = parse_operators(self, level + 1);
        if (is_negated) step = make(self, (node){NODE_NOT, .subject = step});
        // a < b < c means a < b and b < c.
        x = compared ? make(self, (node){NODE_AND, .subject = x, .arguments = step}) : step;
        if (level == 0) compared = right;
    }
    return x;
}

static node *parse_not(parser *self) {
    int count = 0;
    while (take(self, "not")) count++;
    node *x = parse_operators(self, 0);
    while (count-- > 0) x = make(self, (node){NODE_NOT, .subject = x});
    return x;
}

static node *parse_and(parser *self) {
    node *x = parse_not(self);
    while (take(self, "and")) x = make(self, (node){NODE_AND, .subject = x, .arguments = parse_not(self)});
    return x;
}

static node *parse_or(parser *self) {
    node *x = parse_and(self);
    while (take(self, "or")) x = make(self, (node){NODE_OR, .subject = x, .arguments = parse_and(self)});
    return x;
}

static node *parse_expression(parser *self) {
    if (!enter(self)) return leave(self, &self->spare);
    node *x = parse_or(self);
    while (take(self, "if")) {
        x = make(self, (node){NODE_CHOICE, .body = x, .subject = parse_or(self)});
        x->otherwise = take(self, "else") ? parse_expression(self) : literal(self, (llm_value){0});
    }
    return leave(self, x);
}

static node *parse_statements(parser *self, const char *enders);

// The rest of a tag, the statements after it, and the word that ends them.
static node *parse_block(parser *self, const char *ender) {
    expect(self, "%}");
    node *body = parse_statements(self, ender);
    expect(self, ender);
    return body;
}

// A macro or a capture cannot end the loop around it.
static node *parse_closed_block(parser *self, const char *ender) {
    int loops = self->loops;
    self->loops = 0;
    node *body = parse_block(self, ender);
    self->loops = loops;
    return body;
}

static node *parse_if(parser *self) {
    node *first = NULL, **place = &first;
    do {
        node *branch = *place = make(self, (node){NODE_IF, .subject = parse_tuple(self, parse_expression)});
        take(self, ":");
        expect(self, "%}");
        branch->body = parse_statements(self, "elif else endif");
        place = &branch->otherwise;
    } while (take(self, "elif"));
    if (take(self, "else"))
        *place = parse_block(self, "endif");
    else
        expect(self, "endif");
    return first;
}

static node *parse_for(parser *self) {
    node *loop = make(self, (node){NODE_FOR, .target = parse_tuple(self, parse_primary)});
    expect(self, "in");
    loop->subject = parse_tuple(self, parse_or);
    if (take(self, "if")) loop->arguments = parse_expression(self);
    if (sees(self, "recursive"))
        tdi_llm_refuse(self->pool, TD_ERROR_UNSUPPORTED, "line %d: a recursive loop is not supported",
                       loop->line);
    expect(self, "%}");
    self->loops++;
    loop->body = parse_statements(self, "else endfor");
    self->loops--;
    if (take(self, "else"))
        loop->otherwise = parse_block(self, "endfor");
    else
        expect(self, "endfor");
    return loop;
}

// A block's text, through the filters that its tag lists.
static node *parse_capture(parser *self, bool starts_with_filter, const char *ender) {
    node *capture = make(self, (node){.kind = NODE_CAPTURE});
    node *x = starts_with_filter ? parse_filter(self, capture) : capture;
    while (take(self, "|")) x = parse_filter(self, x);
    capture->body = parse_closed_block(self, ender);
    return x;
}

static node *parse_set(parser *self) {
    node *set = make(self, (node){NODE_SET, .target = parse_tuple(self, parse_postfix)});
    set->subject =
        take(self, "=") ? parse_tuple(self, parse_expression) : parse_capture(self, false, "endset");
    return set;
}

static node *parse_macro(parser *self) {
    node *macro = make(self, (node){NODE_MACRO, .value = expect_name(self)}), **end = &macro->arguments;
    expect(self, "(");
    while (!sees(self, ")")) {
        node *parameter = *end = make(self, (node){NODE_NAME, .keyword = expect_name(self)});
        if (take(self, "=")) parameter->subject = parse_expression(self);
        end = &parameter->next;
        if (!take(self, ",")) break;
    }
    expect(self, ")");
    macro->body = parse_closed_block(self, "endmacro");
    return macro;
}

static node *output(parser *self, node *x) { return make(self, (node){NODE_OUTPUT, .subject = x}); }

// From its first word up to its last "%}".
static node *parse_tag(parser *self) {
    if (take(self, "if")) return parse_if(self);
    if (take(self, "for")) return parse_for(self);
    if (take(self, "set")) return parse_set(self);
    if (take(self, "macro")) return parse_macro(self);
    if (take(self, "filter")) return output(self, parse_capture(self, true, "endfilter"));
    // transformers marks the assistant's text with this, for training.
    if (take(self, "generation")) return output(self, parse_capture(self, false, "endgeneration"));
    if (self->loops && take(self, "break")) return make(self, (node){.kind = NODE_BREAK});
    if (self->loops && take(self, "continue")) return make(self, (node){.kind = NODE_CONTINUE});
    llm_value name = expect_name(self);
    tdi_llm_refuse(self->pool, TD_ERROR_UNSUPPORTED, "line %d: the tag \"%.*s\" is not supported here",
                   self->next->line, (int)name.count, name.text);
    return &self->spare;
}

// Up to the "{%" of a tag that starts with one of `enders`, or to the end.
static node *parse_statements(parser *self, const char *enders) {
    node *first = NULL;
    enter(self);
    for (node **end = &first; self->next->kind != TOKEN_END && !self->pool->error.status;
         end = &(*end)->next) {
        if (self->next->kind == TOKEN_TEXT) {
            *end = output(self, literal(self, self->next++->value));
        } else if (take(self, "{{")) {
            *end = output(self, parse_tuple(self, parse_expression));
            expect(self, "}}");
        } else {
            expect(self, "{%");
            if (sees(self, enders)) break;
            *end = parse_tag(self);
            expect(self, "%}");
        }
    }
    return leave(self, first);
}

const node *tdi_llm_parse_template(llm_pool *pool, td_string source) {
    parser self = {pool, .next = tdi_llm_lex_template(pool, source)};
    const node *first = self.next ? parse_statements(&self, "") : NULL;
    return pool->error.status ? NULL : first;
}
