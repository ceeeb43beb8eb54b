// Jinja's filters and tests.
#include <math.h>
#include <string.h>

#include "runtime.h"

enum { MAX_PARAMETERS = 4 };

static bool is_named(const call *given, const char *names) {
    return tdi_llm_is_listed(llm_string_of(given->name), names);
}

static llm_value method(llm_pool *pool, llm_value subject, const char *name) {
    return tdi_llm_call_method(&(call){pool, tdi_llm_text(name), .subject = subject});
}

static llm_value operate(llm_pool *pool, const char *operator, llm_value a, llm_value b) {
    return tdi_llm_operate(pool, tdi_llm_text(operator), a, b);
}

// "a.b" is b within a. Without a path, this is the item itself.
static llm_value follow(llm_pool *pool, llm_value item, llm_value path) {
    if (path.kind != LLM_STRING) return llm_is_given(path) ? tdi_llm_item(pool, item, path) : item;
    const char *dot = memchr(path.text, '.', path.count);
    llm_value key = dot ? tdi_llm_cut(path, 0, dot - path.text) : path;
    size_t digits = 0;
    llm_value index = tdi_llm_parse_number(key.text, key.count, &digits);
    item = tdi_llm_item(pool, item, digits && digits == key.count ? index : key);
    return dot && item.kind ? follow(pool, item, tdi_llm_cut(path, key.count + 1, path.count)) : item;
}

static llm_value keys_of(llm_pool *pool, llm_value items, llm_value path, llm_value keeps_case) {
    llm_buffer keys = {0};
    for (size_t i = 0; i < items.count; i++) {
        llm_value key = follow(pool, items.items[i], path);
        tdi_llm_push(pool, &keys,
                     key.kind == LLM_STRING && !tdi_llm_is_true(keeps_case) ? method(pool, key, "lower")
                                                                            : key);
    }
    return tdi_llm_collect(LLM_LIST, keys);
}

static llm_value as_it_is(const call *given, const llm_value *values) {
    (void)values;
    return tdi_llm_str(given->pool, given->subject);
}

static llm_value by_method(const call *given, const llm_value *values) {
    (void)values;
    call passed = *given;
    passed.subject = tdi_llm_str(given->pool, given->subject);
    if (is_named(given, "trim")) passed.name = tdi_llm_text("strip");
    return tdi_llm_call_method(&passed);
}

static llm_value of_items(const call *given, const llm_value *values) {
    (void)values;
    llm_value items = tdi_llm_iterate(given->pool, given->subject);
    items.is_tuple = false;
    if (is_named(given, "list")) return items;
    if (is_named(given, "first last"))
        return tdi_llm_at(items, is_named(given, "first") ? 0 : items.count - 1);
    if (is_named(given, "length count")) return llm_integer((int64_t)items.count);
    return tdi_llm_slice(given->pool, given->subject.kind == LLM_STRING ? given->subject : items,
                         (llm_value[]){NONE, NONE, llm_integer(-1)});
}

static llm_value pairs(const call *given, const llm_value *values) {
    (void)values;
    return given->subject.kind ? method(given->pool, given->subject, "items") : (llm_value){.kind = LLM_LIST};
}

static llm_value or_default(const call *given, const llm_value *values) {
    bool is_missing = tdi_llm_is_true(values[1]) ? !tdi_llm_is_true(given->subject) : !given->subject.kind;
    return !is_missing                             ? given->subject
           : given->listed.count || values[0].kind ? values[0]
                                                   : tdi_llm_text("");
}

static llm_value join(const call *given, const llm_value *values) {
    llm_value items =
        keys_of(given->pool, tdi_llm_iterate(given->pool, given->subject), values[1], llm_bool(true));
    return tdi_llm_join(given->pool, tdi_llm_str(given->pool, values[0]), items);
}

static llm_value sort(const call *given, const llm_value *values) {
    llm_value items = tdi_llm_iterate(given->pool, given->subject);
    return tdi_llm_sort(given->pool, items, keys_of(given->pool, items, values[2], values[1]),
                        tdi_llm_is_true(values[0]));
}

static llm_value extreme(const call *given, const llm_value *values) {
    return tdi_llm_at(sort(given, (llm_value[]){llm_bool(is_named(given, "max")), values[0], values[1]}), 0);
}

static llm_value sort_pairs(const call *given, const llm_value *values) {
    llm_value items = tdi_llm_iterate(given->pool, method(given->pool, given->subject, "items"));
    llm_value keys = keys_of(given->pool, items, llm_integer(tdi_llm_is_text(values[1], "value")), values[0]);
    return tdi_llm_sort(given->pool, items, keys, tdi_llm_is_true(values[2]));
}

static llm_value unique(const call *given, const llm_value *values) {
    llm_value items = tdi_llm_iterate(given->pool, given->subject),
              keys = keys_of(given->pool, items, values[1], values[0]);
    llm_buffer kept = {0};
    for (size_t i = 0; i < keys.count; i++) {
        llm_value earlier = {LLM_LIST, .count = i, .items = keys.items};
        if (!tdi_llm_is_true(operate(given->pool, "in", keys.items[i], earlier)))
            tdi_llm_push(given->pool, &kept, items.items[i]);
    }
    return tdi_llm_collect(LLM_LIST, kept);
}

static llm_value to_number(const call *given, const llm_value *values) {
    llm_value value = given->subject;
    if (!value.kind) return tdi_llm_refuse_value(given->pool, given->name, value);
    if (value.kind == LLM_STRING) {
        llm_value text = tdi_llm_strip(value, UNDEFINED, true, true);
        size_t sign = text.count && (text.text[0] == '-' || text.text[0] == '+'), used;
        value = tdi_llm_parse_number(text.text + sign, text.count - sign, &used);
        if (sign && text.text[0] == '-') value = llm_real(-llm_number(value));
        if (!used || sign + used < text.count) value = NONE;
    }
    bool is_real = is_named(given, "float");
    if (!llm_is_number(value)) return values[0].kind ? values[0] : is_real ? llm_real(0) : llm_integer(0);
    if (is_real) return llm_real(llm_number(value));
    if (value.kind != LLM_REAL) return llm_integer(value.integer);
    return fabs(value.real) < 0x1p63 ? llm_integer((int64_t)value.real)
                                     : tdi_llm_refuse_value(given->pool, given->name, value);
}

static llm_value absolute(const call *given, const llm_value *values) {
    (void)values;
    bool is_negative = tdi_llm_is_true(operate(given->pool, "<", given->subject, llm_integer(0)));
    return operate(given->pool, "*", given->subject, llm_integer(is_negative ? -1 : 1));
}

static llm_value spaces(llm_pool *pool, llm_value width) {
    return width.kind == LLM_STRING ? width : operate(pool, "*", tdi_llm_text(" "), width);
}

static llm_value indent(const call *given, const llm_value *values) {
    llm_pool *pool = given->pool;
    llm_value margin = spaces(pool, values[0].kind ? values[0] : llm_integer(4)),
              line_end = tdi_llm_text("\n");
    llm_value lines = tdi_llm_call_method(&(call){pool, tdi_llm_text("split"), given->subject,
                                                  .listed = {LLM_LIST, .count = 1, .items = &line_end}});
    for (size_t i = 0; i < tdi_llm_length(lines); i++)
        if (i == 0 ? tdi_llm_is_true(values[1]) : lines.items[i].count || tdi_llm_is_true(values[2]))
            lines.items[i] = operate(pool, "+", margin, lines.items[i]);
    return tdi_llm_join(pool, line_end, lines);
}

static llm_value to_json(const call *given, const llm_value *values) {
    bool breaks = llm_is_given(values[1]), has_separators = llm_is_given(values[2]);
    json_style style = {
        .indent = breaks ? spaces(given->pool, values[1]) : UNDEFINED,
        .comma = has_separators ? tdi_llm_str(given->pool, tdi_llm_at(values[2], 0))
                                : tdi_llm_text(breaks ? "," : ", "),
        .colon = has_separators ? tdi_llm_str(given->pool, tdi_llm_at(values[2], 1)) : tdi_llm_text(": "),
        .sorts_keys = tdi_llm_is_true(values[3]),
        .is_ascii = tdi_llm_is_true(values[0]),
    };
    return tdi_llm_json(given->pool, given->subject, &style);
}

// The filter or test that argument number `place` names, with the arguments after it.
static call inner_call(const call *given, size_t place, llm_value subject) {
    llm_value rest = {LLM_LIST, .count = given->listed.count - place - 1,
                      .items = given->listed.items + place + 1};
    return (call){given->pool, tdi_llm_str(given->pool, given->listed.items[place]), subject, rest,
                  given->named};
}

static llm_value map(const call *given) {
    llm_value items = tdi_llm_iterate(given->pool, given->subject), values[2];
    if (!given->listed.count) tdi_llm_bind(given, "attribute default", values);
    llm_buffer mapped = {0};
    for (size_t i = 0; i < items.count && !given->pool->error.status; i++) {
        call inner = given->listed.count ? inner_call(given, 0, items.items[i]) : *given;
        llm_value value = given->listed.count ? tdi_llm_call_filter(&inner)
                                              : follow(given->pool, items.items[i], values[0]);
        tdi_llm_push(given->pool, &mapped, value.kind || given->listed.count ? value : values[1]);
    }
    return tdi_llm_collect(LLM_LIST, mapped);
}

static llm_value choose(const call *given) {
    size_t paths = is_named(given, "selectattr rejectattr");
    llm_value items =
        tdi_llm_iterate(given->pool, tdi_llm_is_true(given->subject) ? given->subject : UNDEFINED);
    llm_buffer kept = {0};
    for (size_t i = 0; i < items.count && !given->pool->error.status; i++) {
        llm_value tested =
            follow(given->pool, items.items[i], paths ? tdi_llm_at(given->listed, 0) : UNDEFINED);
        if (given->listed.count > paths) {
            call inner = inner_call(given, paths, tested);
            tested = tdi_llm_call_test(&inner);
        }
        if (tdi_llm_is_true(tested) == is_named(given, "select selectattr"))
            tdi_llm_push(given->pool, &kept, items.items[i]);
    }
    return tdi_llm_collect(LLM_LIST, kept);
}

static const struct {
    const char *names, *parameters;
    llm_value (*apply)(const call *given, const llm_value *values);
} filters[] = {
    {"string safe", "", as_it_is},
    {"upper lower capitalize title", "", by_method},
    {"trim", "chars", by_method},
    {"replace", "old new count", by_method},
    {"indent", "width first blank", indent},
    {"length count list first last reverse", "", of_items},
    {"items", "", pairs},
    {"default d", "default_value boolean", or_default},
    {"join", "d attribute", join},
    {"sort", "reverse case_sensitive attribute", sort},
    {"min max", "case_sensitive attribute", extreme},
    {"dictsort", "case_sensitive by reverse", sort_pairs},
    {"unique", "case_sensitive attribute", unique},
    {"int float", "default", to_number},
    {"abs", "", absolute},
    {"tojson", "ensure_ascii indent separators sort_keys", to_json},
};

llm_value tdi_llm_call_filter(const call *given) {
    if (is_named(given, "map")) return map(given);
    if (is_named(given, "select reject selectattr rejectattr")) return choose(given);
    llm_value values[MAX_PARAMETERS];
    for (size_t i = 0; i < LLM_COUNT(filters); i++)
        if (is_named(given, filters[i].names) && tdi_llm_bind(given, filters[i].parameters, values))
            return filters[i].apply(given, values);
    tdi_llm_refuse(given->pool, TD_ERROR_UNSUPPORTED, "the filter \"%.*s\" is not supported",
                   SHOWN(given->name));
    return UNDEFINED;
}

#define KIND(name) (1u << LLM_##name)
static const struct {
    const char *names;
    unsigned kinds;
} kind_tests[] = {
    {"defined", ~KIND(UNDEFINED)},
    {"undefined", KIND(UNDEFINED)},
    {"none", KIND(NONE)},
    {"boolean", KIND(BOOL)},
    {"integer", KIND(INTEGER)},
    {"float", KIND(REAL)},
    {"number", KIND(BOOL) | KIND(INTEGER) | KIND(REAL)},
    {"string", KIND(STRING)},
    {"mapping", KIND(DICT)},
    {"iterable sequence", KIND(UNDEFINED) | KIND(STRING) | KIND(LIST) | KIND(DICT)},
    {"callable", KIND(UNDEFINED) | KIND(MACRO)},
};

// Each starts with its operator.
static const char *const comparisons[] = {
    "== eq equalto", "!= ne", "< lt lessthan", "<= le", "> gt greaterthan", ">= ge", "in"};

llm_value tdi_llm_call_test(const call *given) {
    llm_pool *pool = given->pool;
    llm_value subject = given->subject, other;
    for (size_t i = 0; i < LLM_COUNT(kind_tests); i++)
        if (is_named(given, kind_tests[i].names) && tdi_llm_bind(given, "", NULL))
            return llm_bool(kind_tests[i].kinds >> subject.kind & 1);
    for (size_t i = 0; i < LLM_COUNT(comparisons); i++)
        if (is_named(given, comparisons[i]) && tdi_llm_bind(given, "other", &other))
            return tdi_llm_operate(pool, llm_bytes(comparisons[i], strcspn(comparisons[i], " ")), subject,
                                   other);
    if (is_named(given, "true false") && tdi_llm_bind(given, "", NULL))
        return llm_bool(subject.kind == LLM_BOOL && subject.integer == is_named(given, "true"));
    if (is_named(given, "odd even") && tdi_llm_bind(given, "", NULL))
        return llm_bool(
            tdi_llm_equal(operate(pool, "%", subject, llm_integer(2)), llm_integer(is_named(given, "odd"))));
    if (is_named(given, "divisibleby") && tdi_llm_bind(given, "num", &other))
        return llm_bool(!tdi_llm_is_true(operate(pool, "%", subject, other)));
    // Only None, True and False have an identity that does not depend on Python's implementation.
    if (is_named(given, "sameas") && tdi_llm_bind(given, "other", &other) && other.kind <= LLM_BOOL)
        return llm_bool(other.kind && subject.kind == other.kind && tdi_llm_equal(subject, other));
    tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED, "the test \"%.*s\" is not supported here", SHOWN(given->name));
    return UNDEFINED;
}
