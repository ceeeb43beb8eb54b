// Operators, subscripts, iteration and order, as in Python.
#include <math.h>
#include <string.h>

#include "../support/utf8.h"
#include "runtime.h"

llm_value tdi_llm_refuse_value(llm_pool *pool, llm_value action, llm_value value) {
    if (!value.kind && value.count)
        tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "%.*s is undefined", SHOWN(value));
    tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "\"%.*s\" does not take %s here", SHOWN(action),
                   tdi_llm_type_name(value));
    return UNDEFINED;
}

static bool is_whole(llm_value value) { return value.kind == LLM_INTEGER || value.kind == LLM_BOOL; }

static llm_value compute(llm_pool *pool, llm_value operator, llm_value a, llm_value b) {
    double x = llm_number(a), y = llm_number(b), result;
    bool is_real = !is_whole(a) || !is_whole(b);
    if (y == 0 && strchr("/%", operator.text[0])) tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "division by zero");
    if (tdi_llm_is_text(operator, "//"))
        result = floor(x / y);
    else if (tdi_llm_is_text(operator, "**"))
        result = pow(x, y), is_real |= y < 0;
    else if (operator.text[0] == '/')
        result = x / y, is_real = true;
    else if (operator.text[0] == '%')
        result = fmod(x, y) + (fmod(x, y) * y < 0 ? y : 0);
    else if (operator.text[0] == '*')
        result = x * y;
    else
        result = operator.text[0] == '+' ? x + y : x - y;
    if (is_real) return llm_real(result);
    if (fabs(x) < 0x1p53 && fabs(y) < 0x1p53 && fabs(result) < 0x1p53) return llm_integer((int64_t)result);
    tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED, "arithmetic on integers past 2^53 is not supported");
    return UNDEFINED;
}

// `a`, so many times, and then `b`.
static llm_value chain(llm_pool *pool, llm_value a, int64_t times, llm_value b) {
    enum { MAX_REPEATS = 1 << 20 };
    llm_builder joined = {0};
    if (a.count == 0 || times < 0) times = 0;
    if (times > MAX_REPEATS)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "it repeats something more than %d times", MAX_REPEATS);
    for (int64_t i = 0; i <= times && !pool->error.status; i++) {
        llm_value part = i < times ? a : b;
        if (part.kind == LLM_STRING) tdi_llm_add(pool, &joined, part);
        if (part.kind == LLM_LIST)
            tdi_llm_append(pool, &joined.text, part.items, part.count * sizeof *part.items);
    }
    llm_value result = a.kind == LLM_STRING ? tdi_llm_built(&joined) : tdi_llm_collect(LLM_LIST, joined.text);
    result.is_tuple = a.is_tuple;
    return result;
}

// Negative if `a` comes first; NaN if neither does and they differ.
static double compare(llm_pool *pool, llm_value a, llm_value b) {
    if (llm_is_number(a) && llm_is_number(b)) return tdi_llm_equal(a, b) ? 0 : llm_number(a) - llm_number(b);
    size_t shared = a.count < b.count ? a.count : b.count;
    double order = 0;
    if (a.kind == LLM_STRING && b.kind == LLM_STRING)
        order = memcmp(a.text, b.text, shared);
    else if (a.kind == LLM_LIST && b.kind == LLM_LIST)
        for (size_t i = 0; i < shared && order == 0; i++)
            order = tdi_llm_equal(a.items[i], b.items[i]) ? 0 : compare(pool, a.items[i], b.items[i]);
    else
        tdi_llm_refuse_value(pool, tdi_llm_text("<"), llm_is_given(a) ? b : a);
    return order != 0 ? order : (double)a.count - (double)b.count;
}

static llm_value contains(llm_pool *pool, llm_value whole, llm_value part) {
    if (whole.kind == LLM_STRING)
        return part.kind == LLM_STRING
                   ? llm_bool(tdi_llm_find_text(llm_string_of(whole), 0, llm_string_of(part)) != SIZE_MAX)
                   : tdi_llm_refuse_value(pool, tdi_llm_text("in"), part);
    llm_value items = tdi_llm_iterate(pool, whole);
    for (size_t i = 0; i < items.count; i++)
        if (tdi_llm_equal(items.items[i], part)) return llm_bool(true);
    return llm_bool(false);
}

llm_value tdi_llm_operate(llm_pool *pool, llm_value operator, llm_value a, llm_value b) {
    char symbol = operator.text[0];
    if (symbol == '=' || symbol == '!') return llm_bool(tdi_llm_equal(a, b) == (symbol == '='));
    if (symbol == 'i') return contains(pool, b, a);
    if (symbol == '~') return chain(pool, tdi_llm_str(pool, a), 1, tdi_llm_str(pool, b));
    if (symbol == '<' || symbol == '>') {
        double order = compare(pool, a, b);
        return llm_bool((symbol == '<' ? order < 0 : order > 0) || (operator.count == 2 && order == 0));
    }
    if (llm_is_number(a) && llm_is_number(b)) return compute(pool, operator, a, b);
    bool is_repeated = tdi_llm_is_text(operator, "*");
    if (is_repeated && is_whole(a)) return tdi_llm_operate(pool, operator, b, a);
    bool is_sequence = a.kind == LLM_STRING || a.kind == LLM_LIST;
    if (is_sequence && symbol == '+' && a.kind == b.kind) return chain(pool, a, 1, b);
    if (is_sequence && is_repeated && is_whole(b)) return chain(pool, a, b.integer, UNDEFINED);
    if (a.kind == LLM_STRING && symbol == '%')
        tdi_llm_refuse(pool, TD_ERROR_UNSUPPORTED, "formatting a string with \"%%\" is not supported");
    return tdi_llm_refuse_value(pool, operator, llm_is_given(a) ? b : a);
}

llm_value tdi_llm_iterate(llm_pool *pool, llm_value value) {
    if (value.kind == LLM_LIST) return value;
    llm_buffer items = {0};
    if (value.kind == LLM_DICT) {
        for (size_t i = 0; i < value.count; i++) tdi_llm_push(pool, &items, value.items[2 * i]);
    } else if (value.kind == LLM_STRING) {
        for (size_t at = 0, size; at < value.count; at += size) {
            size = tdi_llm_first_character(value.text + at, value.count - at).size;
            tdi_llm_push(pool, &items, tdi_llm_cut(value, at, at + size));
        }
    } else if (value.kind != LLM_UNDEFINED) {
        tdi_llm_refuse(pool, TD_ERROR_ARGUMENT, "%s is not iterable", tdi_llm_type_name(value));
    }
    return tdi_llm_collect(LLM_LIST, items);
}

llm_value tdi_llm_item(llm_pool *pool, llm_value subject, llm_value key) {
    if (!subject.kind) return tdi_llm_refuse_value(pool, tdi_llm_text("[]"), subject);
    if (subject.kind == LLM_NAMESPACE) subject = tdi_llm_collect(LLM_DICT, *(llm_buffer *)subject.object);
    if (is_whole(key) && (subject.kind == LLM_LIST || subject.kind == LLM_STRING)) {
        llm_value items = tdi_llm_iterate(pool, subject);
        int64_t count = (int64_t)items.count, index = key.integer + (key.integer < 0 ? count : 0);
        return index >= 0 && index < count ? items.items[index] : UNDEFINED;
    }
    llm_value found = tdi_llm_find(subject, key);
    if (found.kind || key.kind != LLM_STRING) return found;
    key.kind = LLM_UNDEFINED;
    return key;
}

static int64_t bound(llm_value given, int64_t otherwise, int64_t count, bool backwards) {
    if (!is_whole(given)) return otherwise;
    int64_t place = given.integer + (given.integer < 0 ? count : 0);
    return place < 0 ? -backwards : place >= count ? count - backwards : place;
}

llm_value tdi_llm_slice(llm_pool *pool, llm_value subject, const llm_value bounds[3]) {
    if (subject.kind != LLM_LIST && subject.kind != LLM_STRING)
        return tdi_llm_refuse_value(pool, tdi_llm_text("[:]"), subject);
    for (int i = 0; i < 3; i++)
        if ((bounds[i].kind != LLM_NONE && !is_whole(bounds[i])) || tdi_llm_equal(bounds[2], llm_integer(0)))
            return tdi_llm_refuse_value(pool, tdi_llm_text("[:]"), bounds[i]);
    llm_value items = tdi_llm_iterate(pool, subject);
    int64_t count = (int64_t)items.count;
    int64_t step =
        is_whole(bounds[2]) ? (int64_t)fmax(fmin(llm_number(bounds[2]), INT32_MAX), -INT32_MAX) : 1;
    int64_t stop = bound(bounds[1], step < 0 ? -1 : count, count, step < 0);
    llm_buffer kept = {0};
    for (int64_t i = bound(bounds[0], step < 0 ? count - 1 : 0, count, step < 0);
         step < 0 ? i > stop : i < stop; i += step)
        tdi_llm_push(pool, &kept, items.items[i]);
    llm_value result = tdi_llm_collect(LLM_LIST, kept);
    result.is_tuple = subject.is_tuple;
    return subject.kind == LLM_STRING ? tdi_llm_join(pool, tdi_llm_text(""), result) : result;
}

void tdi_llm_set_pair(llm_pool *pool, llm_buffer *pairs, llm_value key, llm_value value) {
    llm_value dict = tdi_llm_collect(LLM_DICT, *pairs);
    size_t place = 0;
    while (place < dict.count && !tdi_llm_equal(dict.items[2 * place], key)) place++;
    if (place < dict.count)
        dict.items[2 * place + 1] = value;
    else
        tdi_llm_append(pool, pairs, (llm_value[]){key, value}, 2 * sizeof key);
}

// By insertion, since templates sort no more than a tool's parameters.
llm_value tdi_llm_sort(llm_pool *pool, llm_value list, llm_value keys, bool reverse) {
    enum { MAX_SORTED = 4096 };
    if (list.count > MAX_SORTED)
        tdi_llm_refuse(pool, TD_ERROR_LIMIT, "it sorts more than %d items", MAX_SORTED);
    size_t *order = tdi_llm_allocate(pool, list.count * sizeof *order);
    for (size_t i = 0; i < list.count && !pool->error.status; i++) {
        size_t place = i;
        for (;
             place > 0 && compare(pool, keys.items[i], keys.items[order[place - 1]]) * (reverse ? -1 : 1) < 0;
             place--)
            order[place] = order[place - 1];
        order[place] = i;
    }
    llm_buffer sorted = {0};
    for (size_t i = 0; i < list.count && !pool->error.status; i++)
        tdi_llm_push(pool, &sorted, list.items[order[i]]);
    return tdi_llm_collect(LLM_LIST, sorted);
}
