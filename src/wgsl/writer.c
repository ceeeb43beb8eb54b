#include "wgsl/writer.h"

#include <stdio.h>
#include <string.h>

#include "base/arith.h"
#include "wgsl/buffers.h"
#include "wgsl/probes.h"

const char *tdi_format(tdi_writer *writer, const char *format, ...) {
    va_list arguments, again;
    va_start(arguments, format);
    va_copy(again, arguments);
    char brief[256];
    size_t size = (size_t)vsnprintf(brief, sizeof brief, format, arguments) + 1;
    char *text = tdi_arena_alloc(&writer->scratch, size);
    if (text && size <= sizeof brief)
        memcpy(text, brief, size);
    else if (text)
        vsnprintf(text, size, format, again);
    va_end(again);
    va_end(arguments);
    return text ? text : "";
}

int tdi_writer_number(tdi_writer *writer, const char *name, bool *is_new) {
    size_t number = 0;
    while (number < writer->declared.count && strcmp(writer->declared.items[number], name) != 0) number++;
    *is_new = number == writer->declared.count;
    if (*is_new) TDI_WRITER_PUSH(writer, declared, name);
    return (int)number;
}

bool tdi_writer_first(tdi_writer *writer, const char *name) {
    bool is_new;
    tdi_writer_number(writer, name, &is_new);
    return is_new;
}

const char *tdi_writer_uniform(tdi_writer *writer, const char *name, int64_t value) {
    size_t at = 0;
    while (at < writer->uniforms.count && strcmp(writer->uniforms.items[at].name, name) != 0) at++;
    if (at == writer->uniforms.count)
        TDI_WRITER_PUSH(writer, uniforms, ((tdi_uniform){tdi_format(writer, "%s", name), (uint32_t)value}));
    return tdi_format(writer, "parameters.%s", name);
}

static const char *join_words(tdi_writer *writer, const char *const *words, int count) {
    if (count == 1) return words[0];
    if (count == 2) return tdi_format(writer, "vec2(%s, %s)", words[0], words[1]);
    return tdi_format(writer, "vec4(%s, %s, %s, %s)", words[0], words[1], words[2], words[3]);
}

// Mesa 22 takes exponential time over a branch whose condition comes from uniforms alone, as in an emulated
// f64 function of a constant. It gives up at the first thing that is not one.
const char *tdi_writer_disguised(tdi_writer *writer, const char *word) {
    return writer->target->caps_loops ? tdi_format(writer, "(run_time_zero() | (%s))", word) : word;
}

const char *tdi_writer_constant(tdi_writer *writer, const char *name, int32_t constant, int count) {
    tdi_patch patch = {constant, (uint32_t)writer->uniforms.count, (uint32_t)count};
    const char *words[4] = {0};
    for (int word = 0; word < count; word++)
        words[word] = tdi_writer_disguised(
            writer,
            tdi_writer_uniform(writer, count == 1 ? name : tdi_format(writer, "%s_%d", name, word), 0));
    if (writer->uniforms.count > patch.at) TDI_WRITER_PUSH(writer, patches, patch);
    return join_words(writer, words, count);
}

const char *tdi_writer_extent(tdi_writer *writer, int group) {
    return tdi_writer_uniform(writer, tdi_format(writer, "extent%d", group), writer->kernel->extents[group]);
}

// The run-time zero keeps an infinity or a NaN out of the constant evaluator, which refuses them.
const char *tdi_writer_literal(tdi_writer *writer, td_dtype dtype, tdi_scalar value) {
    const char *words[4] = {0};
    for (int word = 0; word < tdi_word_count(dtype); word++)
        words[word] = tdi_format(writer, "0x%xu | run_time_zero()", (unsigned)value.words[word]);
    return tdi_format(writer, "decode_%s(%s)", tdi_dtypes[dtype].brief,
                      join_words(writer, words, tdi_word_count(dtype)));
}

const char *tdi_words_type(int count) { return count == 1 ? "u32" : count == 2 ? "vec2<u32>" : "vec4<u32>"; }

static const char user_text_begins[] = "// The caller's text:\n", user_text_ends[] = TDI_USER_TEXT_ENDS;

void tdi_writer_user_text(tdi_writer *writer, const char *wgsl) {
    tdi_print(&writer->user, "%s%s\n%s", user_text_begins, wgsl, user_text_ends);
}

uint32_t tdi_wgsl_user_line(const char *text, uint32_t line) {
    uint32_t user_line = 0;
    for (; line > 1 && strchr(text, '\n'); line--, text = strchr(text, '\n') + 1) {
        if (user_line)
            user_line = strncmp(text, user_text_ends, strlen(user_text_ends)) == 0 ? 0 : user_line + 1;
        else if (strncmp(text, user_text_begins, strlen(user_text_begins)) == 0)
            user_line = 1;
    }
    return user_line;
}

bool tdi_writer_subgroups(tdi_writer *writer) {
    writer->subgroups = tdi_probe_passes(writer->target, TD_PROBE_SUBGROUPS);
    return writer->subgroups;
}

void tdi_writer_workgroups(tdi_writer *writer, int64_t count) {
    int64_t height = tdi_ceil_divide(count, writer->target->device->limits.workgroups_per_axis);
    int64_t width = tdi_ceil_divide(count, height);
    memcpy(writer->shader->grid, (uint32_t[]){(uint32_t)width, (uint32_t)height, 1},
           sizeof writer->shader->grid);
    tdi_writer_uniform(writer, "workgroups", count);
    tdi_print(&writer->helpers, "fn workgroup_number(id: vec3<u32>) -> u32 { return id.y * %s + id.x; }\n",
              tdi_writer_uniform(writer, "grid_width", width));
}

int tdi_writer_invocations(const tdi_writer *writer, int64_t wanted) {
    // A reduction may take 28 bytes of workgroup memory for each invocation.
    const td_limits *limits = &writer->target->device->limits;
    int64_t most = tdi_min(limits->workgroup_invocations, limits->workgroup_bytes / 32);
    return (int)tdi_power_below(tdi_min(wanted, most));
}

void tdi_writer_begin_main(tdi_writer *writer, int invocations, int64_t workgroups) {
    tdi_writer_workgroups(writer, workgroups);
    tdi_line(&writer->code, "@compute @workgroup_size(%d)", invocations);
    tdi_line(&writer->code, "fn main(@builtin(workgroup_id) id: vec3<u32>, %s%s) {",
             "@builtin(local_invocation_index) local: u32",
             writer->subgroups ? ", @builtin(subgroup_size) subgroup_size: u32" : "");
    tdi_line(&writer->code, "let number = workgroup_number(id);");
    tdi_line(&writer->code, "if (number >= parameters.workgroups) { return; }");
}

// Once a loop has read a uniform, and the invocations leave it at different times, FXC takes that uniform to
// vary, and refuses the barriers of any loop that it bounds. It has no such trouble with a copy, but Tint
// has. Returns the start of main's body, if the kernel is to make a copy there.
static const char *place_to_copy_parameters(const tdi_writer *writer) {
    const char *code = tdi_string(&writer->code), *entry = strstr(code, "fn main(");
    bool has_barriers = strstr(code, "Barrier(") || strstr(tdi_string(&writer->helpers), "Barrier(");
    const char *brace = entry && has_barriers && writer->target->may_be_fxc ? strchr(entry, '{') : NULL;
    return brace && !writer->user.length ? brace + 1 : NULL;
}

// Lavapipe may compile a kernel again with the values of some uniforms, which would undo all that a uniform
// zero hides. It cannot know a buffer's length.
static void declare_zero(const tdi_writer *writer, tdi_text *text) {
    tdi_print(text, "fn run_time_zero() -> u32 { return parameters.zero");
    if (writer->target->caps_loops)
        tdi_print(text, " | u32(arrayLength(&buffer0%s) == 0u)",
                  writer->kernel->operands[0].segment_count > 1 ? "_0" : "");
    tdi_line(text, "; }");
}

static void assemble(tdi_writer *writer, tdi_text *text) {
    const td_dialect *dialect = writer->target->dialect;
    writer->shader->is_trusted = !writer->user.length;
    if (writer->subgroups && dialect->subgroup_directive)
        tdi_print(text, "%s\n", dialect->subgroup_directive);
    if (writer->target->has_native_f64 && dialect->f64_directive)
        tdi_print(text, "%s\n", dialect->f64_directive);
    if (writer->directives) tdi_print(text, "%s", writer->directives);
    tdi_append(text, writer->user.bytes, writer->user.length);
    tdi_line(text, "struct Parameters {");
    for (size_t at = 0; at < writer->uniforms.count; at++)
        tdi_line(text, "%s: u32,", writer->uniforms.items[at].name);
    tdi_line(text, "}");
    const char *code = tdi_string(&writer->code), *body = place_to_copy_parameters(writer);
    tdi_line(text, "@group(0) @binding(0) var<uniform> %sparameters: Parameters;", body ? "bound_" : "");
    if (body) tdi_line(text, "var<private> parameters: Parameters;");
    tdi_buffers_declare(writer, text);
    declare_zero(writer, text);
    tdi_print(text, "\n%s\n", tdi_string(&writer->helpers));
    if (body) tdi_print(text, "%.*s\n    parameters = bound_parameters;", (int)(body - code), code);
    tdi_print(text, "%s\n", body ? body : code);
}

td_status tdi_writer_finish(tdi_writer *writer, tdi_arena *arena, tdi_text *text, td_error *error) {
    tdi_shader *shader = writer->shader;
    assemble(writer, text);
    shader->uniform_bytes = (uint32_t)tdi_round_up((int64_t)writer->uniforms.count * 4, 16);
    shader->uniforms = tdi_arena_alloc(arena, shader->uniform_bytes);
    shader->patch_count = (uint32_t)writer->patches.count;
    shader->patches = tdi_arena_copy(arena, writer->patches.items, shader->patch_count * sizeof(tdi_patch));
    if (!shader->uniforms || !shader->patches || writer->out_of_memory || writer->scratch.failed ||
        writer->user.failed || writer->helpers.failed || writer->code.failed || text->failed)
        return tdi_fail_memory(error, shader->name);
    if (writer->mistake) return tdi_fail(error, TD_ERROR_COMPILE, "%s: %s", shader->name, writer->mistake);
    if (shader->uniform_bytes > TDI_MAX_UNIFORM_BYTES)
        return tdi_fail(error, TD_ERROR_LIMIT, "%s: the kernel needs %u bytes of uniforms; the limit is %d",
                        shader->name, (unsigned)shader->uniform_bytes, TDI_MAX_UNIFORM_BYTES);
    for (size_t at = 0; at < writer->uniforms.count; at++)
        shader->uniforms[at] = writer->uniforms.items[at].value;
    return TD_OK;
}

void tdi_writer_free(tdi_writer *writer) {
    const td_allocator *allocator = writer->scratch.allocator;
    tdi_text_free(&writer->user);
    tdi_text_free(&writer->helpers);
    tdi_text_free(&writer->code);
    tdi_free(allocator, writer->uniforms.items);
    tdi_free(allocator, writer->patches.items);
    tdi_free(allocator, writer->symbols.items);
    tdi_free(allocator, writer->declared.items);
    tdi_arena_free(&writer->scratch);
}
