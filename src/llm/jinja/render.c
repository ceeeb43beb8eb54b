// Walking the tree.
#include <stdio.h>

#include "runtime.h"

// A template comes with a download, so it may be made to run for ever.
enum { MAX_DEPTH = 300, MAX_STEPS = 10 * 1000 * 1000 };

typedef struct variable {
    llm_value name, value;
    struct variable *next;
} variable;

typedef struct scope {
    variable *variables;
    struct scope *outer;
} scope;

typedef struct {
    const node *definition;
    scope *outer;
} macro;

typedef struct {
    llm_pool *pool;
    llm_value globals;
    int depth, steps;
    int failed_line;
} renderer;

typedef enum { FLOW_ON, FLOW_BREAK, FLOW_CONTINUE } flow;

static llm_value evaluate(renderer *self, scope *inner, const node *x);
static flow run(renderer *self, scope *inner, const node *statement, llm_builder *out);

static bool enter(renderer *self) {
    if (++self->depth > MAX_DEPTH)
        tdi_llm_refuse(self->pool, TD_ERROR_LIMIT, "it nests more than %d deep", MAX_DEPTH);
    if (++self->steps > MAX_STEPS)
        tdi_llm_refuse(self->pool, TD_ERROR_LIMIT, "it takes more than %d steps", MAX_STEPS);
    return !self->pool->error.status;
}

static void leave(renderer *self, const node *x) {
    self->depth--;
    if (self->pool->error.status && !self->failed_line) self->failed_line = x->line;
}

// Scopes are in the pool, since a macro may outlast the one that it was defined in.
static scope *open_scope(renderer *self, scope *outer) {
    scope *inner = tdi_llm_allocate(self->pool, sizeof *inner);
    if (inner) inner->outer = outer;
    return inner;
}

static variable *find_own(scope *inner, llm_value name) {
    variable *found = inner->variables;
    while (found && !tdi_llm_equal(found->name, name)) found = found->next;
    return found;
}

static void define(renderer *self, scope *inner, llm_value name, llm_value value) {
    variable *found = inner ? find_own(inner, name) : NULL;
    if (inner && !found && (found = tdi_llm_allocate(self->pool, sizeof *found))) {
        *found = (variable){.name = name, .next = inner->variables};
        inner->variables = found;
    }
    if (found) found->value = value;
}

static llm_value missing(llm_value name) {
    name.kind = LLM_UNDEFINED;
    return name;
}

static llm_value look_up(const renderer *self, scope *inner, llm_value name) {
    for (const variable *found; inner; inner = inner->outer)
        if ((found = find_own(inner, name))) return found->value;
    llm_value global = tdi_llm_find(self->globals, name);
    if (global.kind) return global;
    // Templates ask whether these are defined.
    bool is_function =
        tdi_llm_is_listed(llm_string_of(name), "range namespace dict raise_exception strftime_now");
    return is_function ? (llm_value){.kind = LLM_MACRO} : missing(name);
}

static void assign(renderer *self, scope *inner, const node *target, llm_value value) {
    llm_value owner = target->kind == NODE_ATTRIBUTE ? evaluate(self, inner, target->subject) : UNDEFINED;
    if (target->kind == NODE_NAME) {
        define(self, inner, target->value, value);
    } else if (owner.kind == LLM_NAMESPACE) {
        tdi_llm_set_pair(self->pool, owner.object, target->value, value);
    } else if (target->kind == NODE_TUPLE) {
        llm_value items = tdi_llm_iterate(self->pool, value);
        size_t count = 0;
        for (const node *each = target->arguments; each; each = each->next)
            assign(self, inner, each, tdi_llm_at(items, count++));
        if (count != items.count)
            tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "%zu values cannot be unpacked into %zu", items.count,
                           count);
    } else {
        tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "only a name or an attribute of a namespace can be set");
    }
}

static call gather(renderer *self, scope *inner, const node *x) {
    call given = {self->pool, x->value,
                  .subject = x->subject ? evaluate(self, inner, x->subject) : UNDEFINED};
    llm_buffer listed = {0}, named = {0};
    for (const node *each = x->arguments; each; each = each->next) {
        llm_value value = evaluate(self, inner, each);
        if (each->keyword.kind)
            tdi_llm_set_pair(self->pool, &named, each->keyword, value);
        else
            tdi_llm_push(self->pool, &listed, value);
    }
    given.listed = tdi_llm_collect(LLM_LIST, listed);
    given.named = tdi_llm_collect(LLM_DICT, named);
    return given;
}

static llm_value capture(renderer *self, scope *inner, const node *body) {
    llm_builder out = {0};
    run(self, inner, body, &out);
    return tdi_llm_built(&out);
}

static llm_value call_macro(renderer *self, const macro *called, const call *given) {
    scope *inner = open_scope(self, called->outer);
    size_t place = 0, named = 0;
    for (const node *parameter = called->definition->arguments; parameter;
         parameter = parameter->next, place++) {
        llm_value value =
            parameter->subject ? evaluate(self, inner, parameter->subject) : missing(parameter->keyword);
        for (size_t i = 0; i < given->named.count && place >= given->listed.count; i++)
            if (tdi_llm_equal(given->named.items[2 * i], parameter->keyword))
                value = given->named.items[2 * i + 1], named++;
        define(self, inner, parameter->keyword,
               place < given->listed.count ? given->listed.items[place] : value);
    }
    if (given->listed.count > place || given->named.count > named)
        tdi_llm_refuse(self->pool, TD_ERROR_FORMAT, "the macro %.*s does not take these arguments",
                       SHOWN(given->name));
    return capture(self, inner, called->definition->body);
}

static llm_value make_dict(llm_pool *pool, llm_value items) {
    llm_buffer pairs = {0};
    for (size_t i = 0; i + 1 < items.count; i += 2)
        tdi_llm_set_pair(pool, &pairs, items.items[i], items.items[i + 1]);
    return tdi_llm_collect(LLM_DICT, pairs);
}

// In Python these name a dict's methods, even where it has such a key.
static llm_value attribute(llm_pool *pool, llm_value subject, llm_value name) {
    if (subject.kind == LLM_DICT && tdi_llm_is_listed(llm_string_of(name), "items keys values get"))
        return (llm_value){.kind = LLM_MACRO};
    return tdi_llm_item(pool, subject, name);
}

// A node whose subject and arguments are all evaluated first.
static llm_value apply(renderer *self, scope *inner, const node *x) {
    llm_pool *pool = self->pool;
    call given = gather(self, inner, x);
    if (pool->error.status) return UNDEFINED;
    switch (x->kind) {
    case NODE_TUPLE: given.listed.is_tuple = true; return given.listed;
    case NODE_DICT: return make_dict(pool, given.listed);
    case NODE_SLICE: return tdi_llm_slice(pool, given.subject, given.listed.items);
    case NODE_METHOD: return tdi_llm_call_method(&given);
    case NODE_FILTER: return tdi_llm_call_filter(&given);
    case NODE_TEST: return tdi_llm_call_test(&given);
    case NODE_CALL: {
        llm_value called = look_up(self, inner, x->value);
        return called.kind == LLM_MACRO && called.object ? call_macro(self, called.object, &given)
                                                         : tdi_llm_call_function(&given);
    }
    default: return given.listed;
    }
}

static llm_value value_of(renderer *self, scope *inner, const node *x) {
    switch (x->kind) {
    case NODE_LITERAL: return x->value;
    case NODE_NAME: return look_up(self, inner, x->value);
    case NODE_CAPTURE: return capture(self, open_scope(self, inner), x->body);
    case NODE_NOT: return llm_bool(!tdi_llm_is_true(evaluate(self, inner, x->subject)));
    case NODE_ATTRIBUTE: return attribute(self->pool, evaluate(self, inner, x->subject), x->value);
    case NODE_CHOICE:
        return evaluate(self, inner,
                        tdi_llm_is_true(evaluate(self, inner, x->subject)) ? x->body : x->otherwise);
    case NODE_AND:
    case NODE_OR: {
        llm_value first = evaluate(self, inner, x->subject);
        return tdi_llm_is_true(first) == (x->kind == NODE_OR) ? first : evaluate(self, inner, x->arguments);
    }
    case NODE_ITEM:
    case NODE_OPERATOR: {
        llm_value first = evaluate(self, inner, x->subject), second = evaluate(self, inner, x->arguments);
        return x->kind == NODE_ITEM ? tdi_llm_item(self->pool, first, second)
                                    : tdi_llm_operate(self->pool, x->value, first, second);
    }
    default: return apply(self, inner, x);
    }
}

static llm_value evaluate(renderer *self, scope *inner, const node *x) {
    llm_value value = enter(self) ? value_of(self, inner, x) : UNDEFINED;
    leave(self, x);
    return self->pool->error.status ? UNDEFINED : value;
}

static void describe_loop(llm_pool *pool, llm_buffer *pairs, llm_value items, size_t place) {
    int64_t index = (int64_t)place, length = (int64_t)items.count;
    const struct {
        const char *name;
        llm_value value;
    } fields[] = {
        {"index0", llm_integer(index)},
        {"index", llm_integer(index + 1)},
        {"first", llm_bool(index == 0)},
        {"last", llm_bool(index == length - 1)},
        {"length", llm_integer(length)},
        {"revindex", llm_integer(length - index)},
        {"previtem", tdi_llm_at(items, place - 1)},
        {"revindex0", llm_integer(length - index - 1)},
        {"nextitem", tdi_llm_at(items, place + 1)},
        {"depth", llm_integer(1)},
        {"depth0", llm_integer(0)},
    };
    pairs->size = 0;
    for (size_t i = 0; i < LLM_COUNT(fields); i++) {
        tdi_llm_push(pool, pairs, tdi_llm_text(fields[i].name));
        tdi_llm_push(pool, pairs, fields[i].value);
    }
}

static llm_value loop_items(renderer *self, scope *outer, const node *loop) {
    llm_value items = tdi_llm_iterate(self->pool, evaluate(self, outer, loop->subject));
    if (!loop->arguments) return items;
    llm_buffer kept = {0};
    scope *inner = open_scope(self, outer);
    for (size_t i = 0; i < items.count && !self->pool->error.status; i++) {
        assign(self, inner, loop->target, items.items[i]);
        if (tdi_llm_is_true(evaluate(self, inner, loop->arguments)))
            tdi_llm_push(self->pool, &kept, items.items[i]);
    }
    return tdi_llm_collect(LLM_LIST, kept);
}

static flow run_loop(renderer *self, scope *outer, const node *loop, llm_builder *out) {
    llm_value items = loop_items(self, outer, loop);
    llm_buffer *state = tdi_llm_allocate(self->pool, sizeof *state);
    for (size_t i = 0; i < items.count && !self->pool->error.status; i++) {
        scope *inner = open_scope(self, outer);
        describe_loop(self->pool, state, items, i);
        define(self, inner, tdi_llm_text("loop"), (llm_value){.kind = LLM_NAMESPACE, .object = state});
        assign(self, inner, loop->target, items.items[i]);
        if (run(self, inner, loop->body, out) == FLOW_BREAK) break;
    }
    return items.count ? FLOW_ON : run(self, open_scope(self, outer), loop->otherwise, out);
}

static flow run_one(renderer *self, scope *inner, const node *statement, llm_builder *out) {
    switch (statement->kind) {
    case NODE_BREAK: return FLOW_BREAK;
    case NODE_CONTINUE: return FLOW_CONTINUE;
    case NODE_FOR: return run_loop(self, inner, statement, out);
    case NODE_IF: {
        bool holds = tdi_llm_is_true(evaluate(self, inner, statement->subject));
        return run(self, inner, holds ? statement->body : statement->otherwise, out);
    }
    case NODE_SET: assign(self, inner, statement->target, evaluate(self, inner, statement->subject)); break;
    case NODE_MACRO: {
        macro *made = tdi_llm_allocate(self->pool, sizeof *made);
        if (made) *made = (macro){statement, inner};
        define(self, inner, statement->value, (llm_value){.kind = LLM_MACRO, .object = made});
        break;
    }
    default: tdi_llm_add(self->pool, out, tdi_llm_str(self->pool, evaluate(self, inner, statement->subject)));
    }
    return FLOW_ON;
}

static flow run(renderer *self, scope *inner, const node *statement, llm_builder *out) {
    flow result = FLOW_ON;
    for (; statement && result == FLOW_ON && !self->pool->error.status; statement = statement->next) {
        if (enter(self)) result = run_one(self, inner, statement, out);
        leave(self, statement);
    }
    return result;
}

llm_value tdi_llm_render_template(llm_pool *pool, td_string source, llm_value variables) {
    renderer self = {pool, .globals = variables};
    llm_value text = capture(&self, open_scope(&self, NULL), tdi_llm_parse_template(pool, source));
    char place[32];
    snprintf(place, sizeof place, "line %d", self.failed_line);
    if (self.failed_line) tdi_llm_within(place, pool->error.status, &pool->error);
    return text;
}
