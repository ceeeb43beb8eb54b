#include "cpu/body.h"

#include <string.h>

#include "base/arith.h"
#include "cpu/lanes.h"
#include "cpu/quant.h"

static size_t size_of(const tdi_value *value) { return tdi_dtypes[value->dtype].size; }
static const void *input(const tdi_cpu_body *body, const tdi_value *value, int which) {
    return body->registers[value->inputs[which]].data;
}

void tdi_cpu_spread(tdi_cpu_body *body, int value, int count) {
    size_t size = size_of(&body->code->values[value]), total = (size_t)count * size;
    char *own = body->registers[value].own;
    for (size_t done = size; done < total; done *= 2)
        memcpy(own + done, own, done < total - done ? done : total - done);
}

static uint32_t groups_of(const tdi_cpu_body *body, const tdi_value *value) {
    if (value->kind == TDI_VALUE_ARGUMENT) return UINT32_MAX;
    if (value->kind == TDI_VALUE_REDUCE) return 1;
    uint32_t groups = 0;
    for (int i = 0; value->index && i < value->index->count; i++) groups |= 1u << value->index->axes[i].group;
    for (int i = 0; i < value->input_count; i++) groups |= body->registers[value->inputs[i]].groups;
    return groups;
}

td_status tdi_cpu_prepare(tdi_cpu_body *body, tdi_arena *arena, td_error *error) {
    body->capacity = 1;
    for (int group = 0; group < TDI_MAX_GROUPS; group++)
        body->capacity = (int)tdi_min(tdi_max(body->capacity, body->kernel->extents[group]), TDI_CPU_BLOCK);
    body->registers = TDI_NEW(arena, tdi_register, body->code->count);
    for (int i = 0; i < body->code->count && !arena->failed; i++) {
        const tdi_value *value = &body->code->values[i];
        tdi_register *held = &body->registers[i];
        if (value->kind == TDI_VALUE_OP && value->op == TDI_OP_EXPRESSION)
            return tdi_fail(error, TD_ERROR_UNSUPPORTED, "expression: the CPU backend cannot run WGSL: %s",
                            value->text);
        held->groups = groups_of(body, value);
        held->data = held->own = tdi_cpu_buffer(arena, value->dtype, body->capacity);
        if (value->kind == TDI_VALUE_LOAD && tdi_is_quantized(value->stored_dtype))
            held->decoded = TDI_NEW(arena, float, TDI_MAX_BLOCK);
        if (value->kind == TDI_VALUE_CONSTANT && held->own) {
            memcpy(held->own, &body->constants[value->constant], size_of(value));
            if (value->dtype == TD_BOOL) *(uint8_t *)held->own = *(uint8_t *)held->own != 0;
            tdi_cpu_spread(body, i, body->capacity);
        }
    }
    return arena->failed ? tdi_fail_memory(error, "eval") : TD_OK;
}

// The positions of a block's points: evenly spaced, or else listed.
typedef struct {
    bool is_listed;
    int64_t first, stride;
    int64_t list[TDI_CPU_BLOCK];
} positions;

// A point that a negative offset leaves out.
static const int64_t ABSENT = INT64_MIN;

static void list_positions(const tdi_index *index, int last, int64_t *digits, int count, positions *found) {
    int64_t position = found->first;
    for (int i = 0; i < count; i++) {
        found->list[i] = position;
        for (int axis = last; axis >= 0 && i + 1 < count; axis--) {
            position += index->axes[axis].stride;
            if (++digits[axis] < index->axes[axis].size) break;
            position -= index->axes[axis].stride * digits[axis];
            digits[axis] = 0;
        }
    }
    found->is_listed = true;
}

static void locate(const tdi_cpu_body *body, const tdi_index *index, const int32_t *offsets, int count,
                   positions *found) {
    int64_t digits[TDI_MAX_AXES], rest = 0;
    int fastest = TDI_NONE;
    found->is_listed = false;
    found->first = index->offset;
    for (int i = index->count - 1; i >= 0; i--) {
        const tdi_axis *axis = &index->axes[i];
        if (i == index->count - 1 || axis[1].group != axis->group) {
            rest = body->at[axis->group];
            if (axis->group == body->along) fastest = i;
        }
        digits[i] = rest < axis->size ? rest : rest % axis->size;
        rest = rest < axis->size ? 0 : rest / axis->size;
        found->first += digits[i] * axis->stride;
    }
    found->stride = fastest == TDI_NONE ? 0 : index->axes[fastest].stride;
    if (fastest != TDI_NONE && digits[fastest] + count > index->axes[fastest].size)
        list_positions(index, fastest, digits, count, found);
    if (!offsets) return;
    for (int i = 0; i < count; i++) {
        int64_t position = found->is_listed ? found->list[i] : found->first + i * found->stride;
        found->list[i] = offsets[i] < 0 ? ABSENT : position + offsets[i];
    }
    found->is_listed = true;
}

static int64_t position_of(const positions *found, int point) {
    return found->is_listed ? found->list[point] : found->first + point * found->stride;
}

static inline void move_each(size_t size, char *storage, char *values, const int64_t *list, int count,
                             bool store) {
    for (int i = 0; i < count; i++, values += size) {
        if (list[i] == ABSENT) {
            if (!store) memset(values, 0, size);
            continue;
        }
        char *element = storage + list[i] * (int64_t)size;
        memcpy(store ? element : values, store ? values : element, size);
    }
}

static void move(size_t size, char *storage, void *values, const positions *found, int count, bool store) {
    if (!found->is_listed) {
        char *first = storage + found->first * (int64_t)size;
        if (store) tdi_cpu_copy(size, first, found->stride, values, 1, count);
        if (!store) tdi_cpu_copy(size, values, 1, first, found->stride, count);
    } else if (size == 4) {
        move_each(4, storage, values, found->list, count, store);
    } else if (size == 8) {
        move_each(8, storage, values, found->list, count, store);
    } else {
        move_each(size, storage, values, found->list, count, store);
    }
}

static void read_quantized(const tdi_value *value, tdi_register *held, const char *storage,
                           const positions *found, int count, float *values) {
    const tdi_dtype_row *format = &tdi_dtypes[value->stored_dtype];
    int shift = __builtin_ctz(format->block);
    bool is_run = !found->is_listed && found->stride == 1;
    for (int i = 0, taken = 1; i < count; i += taken) {
        int64_t position = position_of(found, i);
        if (position == ABSENT) {
            values[i] = 0;
            continue;
        }
        const char *block = storage + value->block_base + (position >> shift) * format->size;
        if (block != held->block) tdi_cpu_dequantize(value->stored_dtype, block, held->decoded);
        held->block = block;
        int64_t within = position & (format->block - 1);
        if (is_run) taken = (int)tdi_min(count - i, format->block - within);
        memcpy(values + i, held->decoded + within, (size_t)taken * sizeof(float));
    }
}

static void read_found(tdi_cpu_body *body, int number, const positions *found, int count, void *values) {
    const tdi_value *value = &body->code->values[number];
    char *storage = body->operands[value->operand];
    if (body->registers[number].decoded) {
        read_quantized(value, &body->registers[number], storage, found, count, values);
        return;
    }
    move(size_of(value), storage, values, found, count, false);
    for (int i = 0; value->dtype == TD_BOOL && i < count; i++)
        ((uint8_t *)values)[i] = ((uint8_t *)values)[i] != 0;
}

void tdi_cpu_read(tdi_cpu_body *body, int value, int count, void *values) {
    positions found;
    locate(body, body->code->values[value].index, NULL, count, &found);
    read_found(body, value, &found, count, values);
}

static void load(tdi_cpu_body *body, int number, int count) {
    const tdi_value *value = &body->code->values[number];
    tdi_register *held = &body->registers[number];
    positions found;
    locate(body, value->index, value->input_count ? input(body, value, 0) : NULL, count, &found);
    bool is_usable_in_place = !found.is_listed && found.stride == 1 && count % TDI_CPU_LANES == 0 &&
                              !held->decoded && value->dtype != TD_BOOL &&
                              !body->kernel->operands[value->operand].written;
    if (is_usable_in_place)
        held->data = (const char *)body->operands[value->operand] + found.first * (int64_t)size_of(value);
    else
        read_found(body, number, &found, count, held->own);
}

static void store(tdi_cpu_body *body, const tdi_value *value, int count) {
    positions found;
    locate(body, value->index, value->input_count > 1 ? input(body, value, 1) : NULL, count, &found);
    move(size_of(&body->code->values[value->inputs[0]]), body->operands[value->operand],
         (void *)input(body, value, 0), &found, count, true);
}

static void fill_positions(const tdi_cpu_body *body, const tdi_value *value, int count, void *values) {
    positions found;
    locate(body, value->index, NULL, count, &found);
    for (int i = 0; i < count; i++) {
        if (size_of(value) == 8)
            ((int64_t *)values)[i] = position_of(&found, i);
        else
            ((uint32_t *)values)[i] = (uint32_t)position_of(&found, i);
    }
}

static inline void choose_each(size_t size, char *result, const uint8_t *condition, const char *a,
                               const char *b, size_t count) {
    for (size_t i = 0; i < count; i++) memcpy(result + i * size, (condition[i] ? a : b) + i * size, size);
}

static void choose(size_t size, void *result, const uint8_t *condition, const void *a, const void *b,
                   int count) {
    if (size == 4)
        choose_each(4, result, condition, a, b, (size_t)count);
    else if (size == 8)
        choose_each(8, result, condition, a, b, (size_t)count);
    else
        choose_each(size, result, condition, a, b, (size_t)count);
}

static void report_fault(const tdi_cpu_body *body, const tdi_value *value, int count) {
    const uint8_t *ok = input(body, value, 1), *failed = memchr(ok, 0, (size_t)count);
    if (!failed || body->kernel->fault_operand == TDI_NONE) return;
    const uint32_t *words = body->constants[value->constant].words;
    uint32_t *report = (uint32_t *)body->operands[body->kernel->fault_operand] + words[0];
    if (report[0] == words[1]) return;
    report[0] = words[1];
    report[1] = words[2];
    memcpy(report + 2, (const int64_t *)input(body, value, 2) + (failed - ok), sizeof(int64_t));
    memcpy(report + 4, (const int64_t *)input(body, value, 3) + (failed - ok), sizeof(int64_t));
}

static void operate(const tdi_cpu_body *body, const tdi_value *value, int count, void *result) {
    const void *first = input(body, value, 0);
    td_dtype dtype = body->code->values[value->inputs[0]].dtype;
    switch (value->op) {
    case TDI_OP_CAST: tdi_cpu_convert(dtype, value->dtype, result, first, count); break;
    case TDI_OP_BITCAST: tdi_cpu_convert(value->dtype, value->dtype, result, first, count); break;
    case TDI_OP_WHERE:
        choose(size_of(value), result, first, input(body, value, 1), input(body, value, 2), count);
        break;
    case TDI_OP_REQUIRE:
        report_fault(body, value, count);
        memcpy(result, first, (size_t)count * size_of(value));
        break;
    default:
        tdi_cpu_apply(value->op, dtype, result, first, value->input_count > 1 ? input(body, value, 1) : NULL,
                      count);
    }
}

void tdi_cpu_evaluate(tdi_cpu_body *body, int number) {
    const tdi_value *value = &body->code->values[number];
    tdi_register *held = &body->registers[number];
    bool varies = held->groups >> body->along & 1;
    int count = varies ? body->count : 1;
    held->data = held->own;
    switch (value->kind) {
    case TDI_VALUE_POSITION: fill_positions(body, value, count, held->own); break;
    case TDI_VALUE_LOAD: load(body, number, count); break;
    case TDI_VALUE_OP: operate(body, value, count, held->own); break;
    case TDI_VALUE_STORE: store(body, value, count); return;
    default: return;
    }
    if (!varies) tdi_cpu_spread(body, number, body->count);
}

void tdi_cpu_evaluate_all(tdi_cpu_body *body) {
    for (int value = 0; value < body->code->count; value++) tdi_cpu_evaluate(body, value);
}

int64_t tdi_cpu_walk_cost(const tdi_body *code, int group) {
    enum { CACHE_LINE_ELEMENTS = 16 };
    int64_t cost = 0;
    for (int i = 0; i < code->count; i++) {
        const tdi_value *value = &code->values[i];
        if (value->kind != TDI_VALUE_LOAD && value->kind != TDI_VALUE_STORE) continue;
        int64_t stride = 0;
        for (int axis = 0; axis < value->index->count; axis++)
            if (value->index->axes[axis].group == group) stride = value->index->axes[axis].stride;
        cost += tdi_min(tdi_abs(stride), CACHE_LINE_ELEMENTS);
    }
    return cost;
}
