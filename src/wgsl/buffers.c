#include "wgsl/buffers.h"

#include "wgsl/quant.h"

const char *tdi_buffer_read(tdi_writer *writer, int operand, int words, const char *index) {
    writer->uses[operand].reads |= (uint8_t)words;
    return tdi_format(writer, "buffer%d_read%d(%s)", operand, words, index);
}

const char *tdi_buffer_write(tdi_writer *writer, int operand, int words, const char *index,
                             const char *bits) {
    writer->uses[operand].writes |= (uint8_t)words;
    return tdi_format(writer, "buffer%d_write%d(%s, %s);", operand, words, index, bits);
}

const char *tdi_buffer_write_part(tdi_writer *writer, int operand, int bytes, const char *index,
                                  const char *bits) {
    writer->uses[operand].part_writes = writer->uses[operand].atomic = true;
    return tdi_format(writer, "buffer%d_write_part((%s) / %du, (%s) %% %du * %du, %s, %s);", operand, index,
                      4 / bytes, index, 4 / bytes, 8 * bytes, bytes == 1 ? "0xffu" : "0xffffu", bits);
}

// Writes `before`, the element at `index` of an array of `words` words each, and `after`. Storage of
// several segments gets a case for each.
static void at_element(tdi_writer *writer, tdi_text *text, int operand, int words, const char *index,
                       const char *before, const char *after) {
    const tdi_operand *storage = &writer->kernel->operands[operand];
    if (storage->segment_count == 1) {
        tdi_line(text, "%sbuffer%d[%s]%s", before, operand, index, after);
        return;
    }
    long long length = storage->segment_bytes / 4 / words;
    tdi_line(text, "switch ((%s) / %lldu) {", index, length);
    for (int segment = 0; segment < storage->segment_count; segment++)
        tdi_line(text, "%s: { %sbuffer%d_%d[(%s) %% %lldu]%s }",
                 segment + 1 < storage->segment_count ? tdi_format(writer, "case %du", segment) : "default",
                 before, operand, segment, index, length, after);
    tdi_line(text, "}");
}

const char *tdi_buffer_atomic(tdi_writer *writer, int operand, const char *op) {
    const char *name = tdi_format(writer, "buffer%d_atomic%s", operand, op);
    writer->uses[operand].atomic = true;
    if (tdi_writer_first(writer, name)) {
        tdi_line(&writer->helpers, "fn %s(index: u32, bits: u32) -> u32 {", name);
        at_element(writer, &writer->helpers, operand, 1, "index", tdi_format(writer, "return atomic%s(&", op),
                   ", bits);");
        tdi_line(&writer->helpers, "}");
    }
    return name;
}

const char *tdi_buffer_quantized(tdi_writer *writer, int operand, td_dtype dtype, bool wide) {
    const char *name =
        tdi_format(writer, "buffer%d_%s%s", operand, tdi_dtypes[dtype].brief, wide ? "_wide" : "");
    if (tdi_writer_first(writer, name)) {
        tdi_line(&writer->helpers, "fn %s_word(index: u32) -> u32 { return %s; }", name,
                 tdi_buffer_read(writer, operand, 1, "index"));
        tdi_line(&writer->helpers, "fn %s_words(index: u32) -> vec4<u32> { return %s; }", name,
                 tdi_buffer_read(writer, operand, 4, "index"));
        tdi_wgsl_quant_loads(&writer->helpers, dtype, wide, name);
    }
    return name;
}

static int narrowest(unsigned sizes) { return sizes & 1 ? 1 : sizes & 2 ? 2 : 4; }
static int widest(unsigned sizes) { return sizes & 4 ? 4 : sizes & 2 ? 2 : 1; }

// A store to part of a vector may write all of it, and an array of vectors ends at its last whole one.
static int element_words(const tdi_operand *operand, tdi_buffer_use use) {
    unsigned all = use.reads | use.writes;
    if (use.atomic || !all) return 1;
    if (!operand->padded) return narrowest(all);
    return use.writes ? narrowest(use.writes) : widest(all);
}

static const char *component(int words, int first) {
    static const char *const names[] = {"x", "y", "z", "w"};
    return words == 1 ? names[first] : first ? "zw" : "xy";
}

static void declare_read(tdi_writer *writer, tdi_text *text, int operand, int element, int words) {
    bool atomic = writer->uses[operand].atomic;
    tdi_line(text, "fn buffer%d_read%d(index: u32) -> %s {", operand, words, tdi_words_type(words));
    if (words == element) {
        at_element(writer, text, operand, element, "index", atomic ? "return atomicLoad(&" : "return ",
                   atomic ? ");" : ";");
    } else if (words == 1) {
        at_element(writer, text, operand, element, tdi_format(writer, "index / %du", element), "return ",
                   tdi_format(writer, "[index %% %du];", element));
    } else if (words < element) {
        tdi_line(text, "let both = buffer%d_read4(index / 2u);", operand);
        tdi_line(text, "return select(both.xy, both.zw, index %% 2u == 1u);");
    } else {
        const char *parts = "";
        for (int part = 0; part < words / element; part++)
            parts = tdi_format(writer, "%s%sbuffer%d_read%d(%du * index + %du)", parts, part ? ", " : "",
                               operand, element, words / element, part);
        tdi_line(text, "return vec%d(%s);", words, parts);
    }
    tdi_line(text, "}");
}

static void declare_write(tdi_writer *writer, tdi_text *text, int operand, int element, int words) {
    bool atomic = writer->uses[operand].atomic;
    tdi_line(text, "fn buffer%d_write%d(index: u32, bits: %s) {", operand, words, tdi_words_type(words));
    if (words == element)
        at_element(writer, text, operand, element, "index", atomic ? "atomicStore(&" : "",
                   atomic ? ", bits);" : " = bits;");
    else
        for (int part = 0; part < words / element; part++)
            tdi_line(text, "buffer%d_write%d(%du * index + %du, bits.%s);", operand, element, words / element,
                     part, component(element, part));
    tdi_line(text, "}");
}

static void declare_functions(tdi_writer *writer, tdi_text *text, int operand, int element) {
    tdi_buffer_use use = writer->uses[operand];
    for (int words = 1; words <= 4; words *= 2) {
        if (use.reads & words || (words == element && use.reads))
            declare_read(writer, text, operand, element, words);
        if (use.writes & words || (words == element && use.writes))
            declare_write(writer, text, operand, element, words);
    }
    if (!use.part_writes) return;
    tdi_line(text, "fn buffer%d_write_part(index: u32, shift: u32, mask: u32, bits: u32) {", operand);
    at_element(writer, text, operand, 1, "index", "atomicAnd(&", ", ~(mask << shift));");
    at_element(writer, text, operand, 1, "index", "atomicOr(&", ", bits << shift);");
    tdi_line(text, "}");
}

void tdi_buffers_declare(tdi_writer *writer, tdi_text *text) {
    int binding = 1;
    for (int operand = 0; operand < writer->kernel->operand_count; operand++) {
        const tdi_operand *storage = &writer->kernel->operands[operand];
        tdi_buffer_use use = writer->uses[operand];
        int element = element_words(storage, use);
        tdi_print(text, "\n");
        for (int segment = 0; segment < storage->segment_count; segment++)
            tdi_line(text, "@group(0) @binding(%d) var<storage, %s> buffer%d%s: array<%s>;", binding++,
                     storage->written ? "read_write" : "read", operand,
                     storage->segment_count > 1 ? tdi_format(writer, "_%d", segment) : "",
                     use.atomic ? "atomic<u32>" : tdi_words_type(element));
        declare_functions(writer, text, operand, element);
    }
}
