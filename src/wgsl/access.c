#include "wgsl/access.h"

#include "base/arith.h"
#include "wgsl/buffers.h"

// Up to here a coordinate times a rounded-up reciprocal fits 32 bits and gives the exact quotient.
enum { SHORT_BITS = 15 };

// The most that is looked at of the work behind a gather's offsets.
enum { MOST_OFFSET_VALUES = 256 };

const tdi_axis *tdi_access_inner_axis(const tdi_value *access, int group) {
    for (int axis = access ? access->index->count - 1 : -1; axis >= 0; axis--)
        if (access->index->axes[axis].group == group) return &access->index->axes[axis];
    return NULL;
}

const tdi_value *tdi_access_largest(const tdi_body *body) {
    const tdi_value *largest = NULL;
    double most = 0;
    for (const tdi_value *value = body->values; value < body->values + body->count; value++) {
        if (value->kind != TDI_VALUE_LOAD && value->kind != TDI_VALUE_STORE) continue;
        double count = 1;
        for (int axis = 0; axis < value->index->count; axis++)
            if (value->index->axes[axis].stride) count *= (double)value->index->axes[axis].size;
        if (count > most) {
            largest = value;
            most = count;
        }
    }
    return largest;
}

// Equal divisors share their uniforms, so the compiler divides once for all accesses.
static const char *quotient(tdi_writer *writer, int group, const char *coordinate, int64_t divisor) {
    bool is_new;
    int number = tdi_writer_number(writer, tdi_format(writer, "%d/%lld", group, (long long)divisor), &is_new);
    if (writer->kernel->extents[group] > 1 << SHORT_BITS)
        return tdi_format(writer, "(%s / %s)", coordinate,
                          tdi_writer_uniform(writer, tdi_format(writer, "divisor%d", number), divisor));
    int shift = SHORT_BITS + __builtin_ctzll((uint64_t)tdi_power_above(divisor));
    const char *reciprocal = tdi_writer_uniform(writer, tdi_format(writer, "reciprocal%d", number),
                                                tdi_ceil_divide((int64_t)1 << shift, divisor));
    return tdi_format(writer, "((%s * %s) >> %s)", coordinate, reciprocal,
                      tdi_writer_uniform(writer, tdi_format(writer, "shift%d", number), shift));
}

static const char *field(const tdi_sweep *sweep, int value, const char *name, int64_t content) {
    return tdi_writer_uniform(sweep->writer,
                              tdi_format(sweep->writer, "%sv%d_%s", sweep->prefix, value, name), content);
}

// Adds the index's axes to `start`. No digit is taken apart: each quotient gets a step that also takes back
// what the faster axis gained over its whole length. Offsets and steps count in `unit` elements.
static const char *add_axes(const tdi_sweep *sweep, int value, int point, const char *start, int unit) {
    tdi_writer *writer = sweep->writer;
    const tdi_index *index = sweep->body->values[value].index;
    int64_t divisor = 1;
    for (int at = index->count - 1; at >= 0; at--) {
        const tdi_axis *axis = &index->axes[at];
        bool is_fastest = at + 1 == index->count || axis[1].group != axis->group;
        divisor = is_fastest ? 1 : divisor * axis[1].size;
        int64_t step = is_fastest ? axis->stride : axis->stride - axis[1].size * axis[1].stride;
        const char *term = tdi_sweep_coordinate(sweep, axis->group, point);
        if (!is_fastest) term = quotient(writer, axis->group, term, divisor);
        if (is_fastest && step == 0) continue;
        if (is_fastest && step == 1)
            start = unit == 1 ? tdi_format(writer, "%s + %s", start, term)
                              : tdi_format(writer, "%s + %s / %du", start, term, unit);
        else
            start = tdi_format(writer, "%s + %s * %s", start, term,
                               field(sweep, value, tdi_format(writer, "step%d_by%d", at, unit), step / unit));
    }
    return start;
}

static const char *position_in(const tdi_sweep *sweep, int value, int point, int unit) {
    const char *name = tdi_format(sweep->writer, "offset_by%d", unit);
    return add_axes(sweep, value, point,
                    field(sweep, value, name, sweep->body->values[value].index->offset / unit), unit);
}

const char *tdi_access_position(const tdi_sweep *sweep, int value, int point) {
    return position_in(sweep, value, point, 1);
}

const char *tdi_access_position_value(const tdi_sweep *sweep, int value, int point) {
    const tdi_value *position = &sweep->body->values[value];
    if (position->dtype == TD_I32)
        return tdi_format(sweep->writer, "bitcast<i32>(%s)",
                          tdi_writer_disguised(sweep->writer, tdi_access_position(sweep, value, point)));
    const char *low = field(sweep, value, "low", position->index->offset);
    const char *high = field(sweep, value, "high", (int64_t)((uint64_t)position->index->offset >> 32));
    return tdi_format(sweep->writer, "add_i64(vec2(%s, %s), cast_i32_i64(bitcast<i32>(%s)))", low, high,
                      add_axes(sweep, value, point, "run_time_zero()", 1));
}

// How many elements of a run one vector holds; 0 if there is no such vector.
static int vector_length(td_dtype stored, int width) {
    if (tdi_is_quantized(stored)) return width == 16 ? 8 : width >= 4 ? width : 0;
    int size = tdi_dtypes[stored].size;
    return width * size < 4 ? 0 : (int)tdi_min(width, 16 / size);
}

static bool is_only_store(const tdi_kernel *kernel, const tdi_value *store) {
    for (const tdi_body *body = kernel->bodies; body < kernel->bodies + kernel->body_count; body++)
        for (const tdi_value *value = body->values; value < body->values + body->count; value++)
            if (value != store && value->kind == TDI_VALUE_STORE && value->operand == store->operand)
                return false;
    return true;
}

// Whether a run that ends past the extent may move whole all the same.
static bool may_overshoot(const tdi_kernel *kernel, const tdi_value *access, int width) {
    const tdi_operand *operand = &kernel->operands[access->operand];
    if (!operand->padded || access->kind == TDI_VALUE_LOAD) return operand->padded;
    return operand->replaced && access->index->count == 1 && width * tdi_dtypes[access->dtype].size <= 16 &&
           is_only_store(kernel, access);
}

static int moving_input(const tdi_value *access) {
    int at = access->kind == TDI_VALUE_STORE;
    return access->input_count > at ? access->inputs[at] : TDI_NONE;
}

static td_dtype stored_dtype(const tdi_value *access) {
    return access->kind == TDI_VALUE_LOAD && tdi_is_quantized(access->stored_dtype) ? access->stored_dtype
                                                                                    : access->dtype;
}

static const tdi_body *body_of(const tdi_kernel *kernel, const tdi_value *value) {
    const tdi_body *body = kernel->bodies;
    while ((uintptr_t)value - (uintptr_t)body->values >= (size_t)body->count * sizeof *value) body++;
    return body;
}

// Whether a value is the same at all points of a run. It looks through at most `*budget` values.
// NOLINTNEXTLINE(misc-no-recursion)
static bool is_constant_in_runs(const tdi_body *body, int number, int group, int width, int *budget) {
    const tdi_value *value = &body->values[number];
    if (--*budget < 0 || value->kind == TDI_VALUE_ARGUMENT) return false;
    if (value->kind == TDI_VALUE_LOAD || value->kind == TDI_VALUE_POSITION) {
        const tdi_axis *inner = tdi_access_inner_axis(value, group);
        if (inner && (inner->stride || inner->size % width)) return false;
    }
    for (int input = 0; input < value->input_count; input++)
        if (!is_constant_in_runs(body, value->inputs[input], group, width, budget)) return false;
    return true;
}

// A gather of whole rows moves each run as one.
static bool gathers_runs(const tdi_kernel *kernel, const tdi_value *access, int group, int width,
                         int length) {
    int budget = MOST_OFFSET_VALUES;
    return access->kind == TDI_VALUE_LOAD && access->alignment >= length &&
           !tdi_is_quantized(stored_dtype(access)) &&
           tdi_access_inner_axis(access, group)->size % width == 0 &&
           is_constant_in_runs(body_of(kernel, access), moving_input(access), group, width, &budget);
}

bool tdi_access_is_vector(const tdi_kernel *kernel, const tdi_value *access, int group, int width) {
    const tdi_axis *inner = tdi_access_inner_axis(access, group);
    if (width == 1 || !inner || inner->stride != 1) return false;
    int length = vector_length(stored_dtype(access), width);
    if (!length || access->index->offset % length) return false;
    if (moving_input(access) != TDI_NONE && !gathers_runs(kernel, access, group, width, length)) return false;
    for (const tdi_axis *axis = access->index->axes; axis < access->index->axes + access->index->count;
         axis++)
        if (axis != inner && axis->stride % length) return false;
    return inner->size % width == 0 ||
           (inner->size == kernel->extents[group] && may_overshoot(kernel, access, width));
}

static bool moves_vectors(const tdi_sweep *sweep, int value) {
    return tdi_access_is_vector(sweep->writer->kernel, &sweep->body->values[value], sweep->group,
                                sweep->width);
}

static void bind(const tdi_sweep *sweep, int value, int point, const char *spelling) {
    tdi_line(&sweep->writer->code, "let %s = %s;", tdi_sweep_name(sweep, value, point), spelling);
}

// Names a point's position, with what its input adds. Within a run that crosses no axis, a point lies a
// fixed stride from the first, which spares it the divisions.
static const char *locate(const tdi_sweep *sweep, int value, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *access = &sweep->body->values[value];
    const tdi_axis *inner = tdi_access_inner_axis(access, sweep->group);
    int lane = point % sweep->width, moving = moving_input(access);
    const char *position;
    if (lane && inner && inner->size % sweep->width == 0) {
        position = tdi_format(writer, "%s_at", tdi_sweep_name(sweep, value, point - lane));
        if (inner->stride == 1) position = tdi_format(writer, "%s + %du", position, lane);
        if (inner->stride != 1 && inner->stride != 0)
            position =
                tdi_format(writer, "%s + %du * %s", position, lane,
                           field(sweep, value, tdi_format(writer, "stride%d", sweep->group), inner->stride));
    } else {
        position = tdi_access_position(sweep, value, point);
    }
    const char *name = tdi_format(writer, "%s_at", tdi_sweep_name(sweep, value, point));
    tdi_line(&writer->code, "let %s = %s;", name, position);
    if (moving == TDI_NONE) return name;
    tdi_line(&writer->code, "let %s_moved = %s + u32(max(%s, 0));", name, name,
             tdi_sweep_name(sweep, moving, point));
    return tdi_format(writer, "%s_moved", name);
}

static const char *quantized_load(const tdi_sweep *sweep, int value, const char *position, int length) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *load = &sweep->body->values[value];
    const tdi_dtype_row *format = &tdi_dtypes[load->stored_dtype];
    const char *name = tdi_buffer_quantized(writer, load->operand, load->stored_dtype, length == 32);
    return tdi_format(writer, "%s_load%s(%s + %s / %du * %du, %s %% %du)", name,
                      length > 1 ? tdi_format(writer, "%d", length) : "",
                      field(sweep, value, "blocks", load->block_base), position, format->block, format->size,
                      position, format->block);
}

static void load_point(const tdi_sweep *sweep, int value, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *load = &sweep->body->values[value];
    const char *position = locate(sweep, value, point), *loaded;
    bool quantized = tdi_is_quantized(stored_dtype(load));
    int size = tdi_dtypes[load->dtype].size, words = tdi_word_count(load->dtype);
    if (quantized)
        loaded = quantized_load(sweep, value, position, 1);
    else if (size >= 4)
        loaded = tdi_buffer_read(writer, load->operand, words, position);
    else
        loaded = tdi_format(
            writer, "(%s >> (%s %% %du * %du)) & %s",
            tdi_buffer_read(writer, load->operand, 1, tdi_format(writer, "%s / %du", position, 4 / size)),
            position, 4 / size, 8 * size, size == 1 ? "0xffu" : "0xffffu");
    if (load->input_count)
        loaded = tdi_format(writer, "select(%s(), %s, %s >= 0)", quantized ? "f32" : tdi_words_type(words),
                            loaded, tdi_sweep_name(sweep, load->inputs[0], point));
    bind(sweep, value, point,
         quantized ? loaded : tdi_format(writer, "decode_%s(%s)", tdi_dtypes[load->dtype].brief, loaded));
}

// The bits of element `at` of a vector of `words` words.
static const char *element_bits(tdi_writer *writer, const char *vector, int words, int size, int at) {
    if (size == 4 * words) return vector;
    if (size == 8) return tdi_format(writer, "%s.%s", vector, at ? "zw" : "xy");
    const char *word = words == 1 ? vector : tdi_format(writer, "%s.%c", vector, "xyzw"[at * size / 4]);
    if (size == 4) return word;
    return tdi_format(writer, "(%s >> %du) & %s", word, at * size % 4 * 8, size == 1 ? "0xffu" : "0xffffu");
}

// The index of the vector that starts at `point`, counting in `unit` elements.
static const char *vector_index(const tdi_sweep *sweep, int value, int point, int unit) {
    int lane = point % sweep->width;
    const char *first = position_in(sweep, value, point - lane, unit);
    return lane ? tdi_format(sweep->writer, "%s + %du", first, lane / unit) : first;
}

const char *tdi_access_bits(const tdi_sweep *sweep, int value) {
    const tdi_value *load = &sweep->body->values[value];
    return tdi_buffer_read(sweep->writer, load->operand, 4,
                           vector_index(sweep, value, 0, 16 / tdi_dtypes[load->dtype].size));
}

static void load_vector(const tdi_sweep *sweep, int value, int point, int length) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *load = &sweep->body->values[value];
    const char *vector = tdi_format(writer, "%s_vector", tdi_sweep_name(sweep, value, point));
    if (tdi_is_quantized(stored_dtype(load))) {
        tdi_line(&writer->code, "let %s_at = %s;", vector, vector_index(sweep, value, point, 1));
        tdi_line(&writer->code, "let %s = %s;", vector,
                 quantized_load(sweep, value, tdi_format(writer, "%s_at", vector), length));
        for (int at = 0; at < length; at++)
            bind(sweep, value, point + at,
                 length == 4 ? tdi_format(writer, "%s[%d]", vector, at)
                             : tdi_format(writer, "%s[%d][%d]", vector, at / 4, at % 4));
        return;
    }
    int size = tdi_dtypes[load->dtype].size, words = length * size / 4;
    const char *index = vector_index(sweep, value, point, length);
    const char *offset = load->input_count ? tdi_sweep_name(sweep, load->inputs[0], point) : NULL;
    if (offset) index = tdi_format(writer, "%s + u32(max(%s, 0)) / %du", index, offset, length);
    const char *loaded = tdi_buffer_read(writer, load->operand, words, index);
    if (offset)
        loaded = tdi_format(writer, "select(%s(), %s, %s >= 0)", tdi_words_type(words), loaded, offset);
    tdi_line(&writer->code, "let %s = %s;", vector, loaded);
    for (int at = 0; at < length; at++)
        bind(sweep, value, point + at,
             tdi_format(writer, "decode_%s(%s)", tdi_dtypes[load->dtype].brief,
                        element_bits(writer, vector, words, size, at)));
}

static const char *encoded(const tdi_sweep *sweep, const tdi_value *store, int point) {
    return tdi_format(sweep->writer, "encode_%s(%s)", tdi_dtypes[store->dtype].brief,
                      tdi_sweep_name(sweep, store->inputs[0], point));
}

static void store_point(const tdi_sweep *sweep, int value, int point) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *store = &sweep->body->values[value];
    const char *position = locate(sweep, value, point), *bits = encoded(sweep, store, point);
    int size = tdi_dtypes[store->dtype].size;
    const char *statement = size < 4 ? tdi_buffer_write_part(writer, store->operand, size, position, bits)
                                     : tdi_buffer_write(writer, store->operand, size / 4, position, bits);
    if (store->input_count > 1)
        statement = tdi_format(writer, "if (%s >= 0) { %s }", tdi_sweep_name(sweep, store->inputs[1], point),
                               statement);
    tdi_sweep_effect(sweep, value, point, statement);
}

static void store_vector(const tdi_sweep *sweep, int value, int point, int length) {
    tdi_writer *writer = sweep->writer;
    const tdi_value *store = &sweep->body->values[value];
    int size = tdi_dtypes[store->dtype].size, words = length * size / 4;
    const char *bits = encoded(sweep, store, point);
    for (int at = 1; at < length; at++) {
        const char *next = encoded(sweep, store, point + at);
        int shift = at * size % 4 * 8;
        bits = shift ? tdi_format(writer, "%s | (%s << %du)", bits, next, shift)
                     : tdi_format(writer, "%s, %s", bits, next);
    }
    if (words > 1) bits = tdi_format(writer, "vec%d(%s)", words, bits);
    tdi_sweep_effect(
        sweep, value, point,
        tdi_buffer_write(writer, store->operand, words, vector_index(sweep, value, point, length), bits));
}

static void move_all(const tdi_sweep *sweep, int value, void (*move_point)(const tdi_sweep *, int, int),
                     void (*move_vector)(const tdi_sweep *, int, int, int)) {
    int points = tdi_sweep_points(sweep, value);
    if (!moves_vectors(sweep, value)) {
        for (int point = 0; point < points; point++) move_point(sweep, value, point);
        return;
    }
    int length = vector_length(stored_dtype(&sweep->body->values[value]), sweep->width);
    for (int point = 0; point < points; point += length) move_vector(sweep, value, point, length);
}

void tdi_access_load(const tdi_sweep *sweep, int value) { move_all(sweep, value, load_point, load_vector); }
void tdi_access_store(const tdi_sweep *sweep, int value) {
    move_all(sweep, value, store_point, store_vector);
}
