#include "wgsl/sweep.h"

#include "base/arith.h"
#include "wgsl/access.h"
#include "wgsl/buffers.h"

static const char *brief(td_dtype dtype) { return tdi_dtypes[dtype].brief; }
static td_dtype compute(td_dtype dtype) { return tdi_dtypes[dtype].compute; }

bool tdi_sweep_begin(tdi_sweep *sweep) {
    sweep->states =
        tdi_arena_alloc(&sweep->writer->scratch, (size_t)sweep->body->count * sizeof *sweep->states);
    if (!sweep->states) return false;
    for (int number = 0; sweep->group != TDI_NONE && number < sweep->body->count; number++) {
        const tdi_value *value = &sweep->body->values[number];
        bool varies = value->kind == TDI_VALUE_ARGUMENT || (value->groups >> sweep->group & 1);
        for (int input = 0; input < value->input_count; input++)
            varies |= sweep->states[value->inputs[input]].varies;
        sweep->states[number].varies = varies && value->kind != TDI_VALUE_REDUCE;
    }
    return true;
}

void tdi_sweep_step(tdi_sweep *sweep, int step, const char *coordinate, const char *inside) {
    tdi_line(&sweep->writer->code, "let inside%d = %s;", step, inside);
    tdi_line(&sweep->writer->code, "let c%d_%d = select(0u, %s, inside%d);", sweep->group, step, coordinate,
             step);
}

static const char *run_start(const tdi_sweep *sweep, int point) {
    return sweep->stepped ? tdi_format(sweep->writer, "c%d_%d", sweep->group, point / sweep->width)
                          : tdi_format(sweep->writer, "c%d", sweep->group);
}

const char *tdi_sweep_coordinate(const tdi_sweep *sweep, int group, int point) {
    tdi_writer *writer = sweep->writer;
    int lane = point % sweep->width;
    if (group != sweep->group) return tdi_format(writer, "c%d", group);
    if (!lane) return run_start(sweep, point);
    if (!tdi_sweep_is_ragged(sweep)) return tdi_format(writer, "(%s + %du)", run_start(sweep, point), lane);
    return tdi_format(writer, "min(%s + %du, %s - 1u)", run_start(sweep, point), lane,
                      tdi_writer_extent(writer, group));
}

const char *tdi_sweep_name(const tdi_sweep *sweep, int value, int point) {
    return tdi_sweep_points(sweep, value) > 1 ? tdi_format(sweep->writer, "v%d_%d", value, point)
                                              : tdi_format(sweep->writer, "v%d", value);
}

void tdi_sweep_effect(const tdi_sweep *sweep, int value, int point, const char *statement) {
    tdi_writer *writer = sweep->writer;
    const char *condition = sweep->once;
    if (sweep->states[value].varies) {
        int lane = point % sweep->width;
        condition = sweep->stepped ? tdi_format(writer, "inside%d", point / sweep->width) : NULL;
        if (lane && tdi_sweep_is_ragged(sweep))
            condition =
                tdi_format(writer, "%s%s%s + %du < %s", condition ? condition : "", condition ? " && " : "",
                           run_start(sweep, point), lane, tdi_writer_extent(writer, sweep->group));
    }
    if (condition)
        tdi_line(&writer->code, "if (%s) { %s }", condition, statement);
    else
        tdi_line(&writer->code, "%s", statement);
}

static const char *narrowed(tdi_writer *writer, td_dtype dtype, const char *value) {
    return compute(dtype) == dtype ? value : tdi_format(writer, "narrow_%s(%s)", brief(dtype), value);
}

// The call of `stem_d` if the library has one for the narrow dtype d itself; else NULL.
static const char *exact_call(tdi_writer *writer, const char *stem, td_dtype dtype, const char *arguments) {
    if (compute(dtype) == dtype) return NULL;
    const char *name = tdi_format(writer, "%s_%s", stem, brief(dtype));
    return tdi_library_has(writer->target->library, name) ? tdi_format(writer, "%s(%s)", name, arguments)
                                                          : NULL;
}

const char *tdi_spell_op(tdi_writer *writer, tdi_op op, td_dtype operand, td_dtype result,
                         const char *arguments) {
    const char *exact = exact_call(writer, tdi_ops[op].name, operand, arguments);
    if (exact) return exact;
    return narrowed(writer, result,
                    tdi_format(writer, "%s_%s(%s)", tdi_ops[op].name, brief(compute(operand)), arguments));
}

static const char *spell_cast(tdi_writer *writer, td_dtype from, td_dtype to, const char *value) {
    if (from == to) return value;
    const char *stem = tdi_format(writer, "cast_%s", brief(compute(from)));
    const char *exact = exact_call(writer, stem, to, value);
    if (exact) return exact;
    if (compute(from) != compute(to))
        value = tdi_format(writer, "%s_%s(%s)", stem, brief(compute(to)), value);
    return narrowed(writer, to, value);
}

static td_dtype input_dtype(const tdi_sweep *sweep, const tdi_value *value, int input) {
    return sweep->body->values[value->inputs[input]].dtype;
}

// The text gets a function and lines of its own, so that it sees only its operands and may end in a comment.
static const char *declare_expression(const tdi_sweep *sweep, int number) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *value = &sweep->body->values[number];
    const char *name = tdi_format(writer, "%sv%d_expression", sweep->prefix, number);
    if (!tdi_writer_first(writer, name)) return name;
    tdi_print(&writer->user, "fn %s(", name);
    for (int input = 0; input < value->input_count; input++)
        tdi_print(&writer->user, "%sx%d: Value_%s", input ? ", " : "", input,
                  brief(input_dtype(sweep, value, input)));
    tdi_print(&writer->user, ") -> Value_%s { return (\n", brief(value->dtype));
    tdi_writer_user_text(writer, value->text);
    tdi_print(&writer->user, "); }\n");
    return name;
}

static void write_check(const tdi_sweep *sweep, int number, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *value = &sweep->body->values[number];
    if (tdi_writer_first(writer, "require")) {
        int faults = writer->kernel->fault_operand;
        static const char *const report[] = {"site.z", "detail.x", "detail.y", "bound.x", "bound.y"};
        const char *exchange = tdi_buffer_atomic(writer, faults, "Exchange");
        tdi_line(&writer->helpers, "fn check_fault(ok: bool, site: vec4<u32>, %s) {",
                 "detail: vec2<u32>, bound: vec2<u32>");
        // naga 27 evaluates both sides of &&.
        tdi_line(&writer->helpers, "if (ok) { return; }");
        tdi_line(&writer->helpers, "if (%s(site.x, site.y) != site.y) {", exchange);
        for (int word = 0; word < (int)TDI_COUNT(report); word++)
            tdi_line(&writer->helpers, "%s",
                     tdi_buffer_write(writer, faults, 1, tdi_format(writer, "site.x + %du", word + 1),
                                      report[word]));
        tdi_line(&writer->helpers, "}");
        tdi_line(&writer->helpers, "}");
    }
    const char *site = tdi_writer_constant(writer, tdi_format(writer, "%sv%d_site", sweep->prefix, number),
                                           value->constant, 4);
    tdi_sweep_effect(sweep, number, point,
                     tdi_format(writer, "check_fault(%s, %s, %s, %s);",
                                tdi_sweep_name(sweep, value->inputs[1], point), site,
                                tdi_sweep_name(sweep, value->inputs[2], point),
                                tdi_sweep_name(sweep, value->inputs[3], point)));
}

static const char *spell_operation(const tdi_sweep *sweep, int number, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *value = &sweep->body->values[number];
    const char *arguments = "";
    for (int input = 0; input < value->input_count; input++)
        arguments = tdi_format(writer, "%s%s%s", arguments, input ? ", " : "",
                               tdi_sweep_name(sweep, value->inputs[input], point));
    switch (value->op) {
    case TDI_OP_CAST: return spell_cast(writer, input_dtype(sweep, value, 0), value->dtype, arguments);
    case TDI_OP_BITCAST:
        return tdi_format(writer, "decode_%s(encode_%s(%s))", brief(value->dtype),
                          brief(input_dtype(sweep, value, 0)), arguments);
    case TDI_OP_WHERE: return tdi_format(writer, "where_%s(%s)", brief(compute(value->dtype)), arguments);
    case TDI_OP_REQUIRE:
        write_check(sweep, number, point);
        return tdi_sweep_name(sweep, value->inputs[0], point);
    case TDI_OP_EXPRESSION:
        return narrowed(writer, value->dtype,
                        tdi_format(writer, "%s(%s)", declare_expression(sweep, number), arguments));
    default: return tdi_spell_op(writer, value->op, input_dtype(sweep, value, 0), value->dtype, arguments);
    }
}

static const char *spell_value(const tdi_sweep *sweep, int number, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *value = &sweep->body->values[number];
    switch (value->kind) {
    case TDI_VALUE_CONSTANT:
        return tdi_format(writer, "decode_%s(%s)", brief(value->dtype),
                          tdi_writer_constant(writer, tdi_format(writer, "%sv%d_bits", sweep->prefix, number),
                                              value->constant, tdi_word_count(value->dtype)));
    case TDI_VALUE_POSITION: return tdi_access_position_value(sweep, number, point);
    case TDI_VALUE_ARGUMENT: return sweep->listed ? tdi_format(writer, "given[%d]", point) : "given";
    default: return spell_operation(sweep, number, point);
    }
}

static void write_value(const tdi_sweep *sweep, int number) {
    switch (sweep->body->values[number].kind) {
    case TDI_VALUE_LOAD: tdi_access_load(sweep, number); break;
    case TDI_VALUE_STORE: tdi_access_store(sweep, number); break;
    default:
        for (int point = 0; point < tdi_sweep_points(sweep, number); point++) {
            const char *spelling = spell_value(sweep, number, point);
            tdi_line(&sweep->writer->code, "let %s = %s;", tdi_sweep_name(sweep, number, point), spelling);
        }
    }
}

void tdi_sweep_write(tdi_sweep *sweep) {
    for (int number = sweep->body->count - 1; number >= 0; number--) {
        const tdi_value *value = &sweep->body->values[number];
        if (!sweep->states[number].wanted || sweep->states[number].written) continue;
        for (int input = 0; input < value->input_count; input++)
            sweep->states[value->inputs[input]].wanted = true;
    }
    for (int number = 0; number < sweep->body->count; number++) {
        if (sweep->states[number].wanted && !sweep->states[number].written) {
            write_value(sweep, number);
            sweep->states[number].written = true;
        }
        sweep->states[number].wanted = false;
    }
}

int tdi_copy_limit(const tdi_writer *writer, const tdi_body *body) {
    int64_t cost = 1;
    for (int number = 0; number < body->count; number++) {
        const tdi_value *value = &body->values[number];
        bool computes = value->kind == TDI_VALUE_OP || value->kind == TDI_VALUE_REDUCE;
        td_dtype dtype = computes && value->input_count ? body->values[value->inputs[0]].dtype : value->dtype;
        cost += computes ? tdi_ops[value->op].cost * tdi_dtype_cost(writer->target, dtype) : 2;
    }
    return (int)tdi_power_below(writer->target->tuning.unrolled_cost / cost);
}
