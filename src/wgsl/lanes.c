#include "wgsl/lanes.h"

#include "base/arith.h"
#include "wgsl/expand.h"
#include "wgsl/sweep.h"

enum { LARGEST_SUBGROUP = 128 };

void tdi_lanes_declare(tdi_writer *writer, const char *name, tdi_op op, td_dtype dtype, tdi_lanes lanes) {
    if (!tdi_writer_first(writer, name)) return;
    td_dtype compute = tdi_dtypes[dtype].compute;
    int words = tdi_word_count(compute);
    const char *exchange = tdi_format(writer, "lane_exchange%d", words);
    if (tdi_writer_first(writer, exchange))
        tdi_line(&writer->helpers, "var<workgroup> %s: array<%s, %d>;", exchange, tdi_words_type(words),
                 lanes.invocations);

    size_t outer_symbols = writer->symbols.count;
    tdi_define(writer, "name", name);
    tdi_define(writer, "T", tdi_dtypes[compute].brief);
    tdi_define(writer, "exchange", exchange);
    tdi_define(writer, "combined", tdi_spell_op(writer, op, dtype, dtype, "value, other"));
    tdi_define_number(writer, "lanes", lanes.lanes);
    tdi_define_number(writer, "spacing", lanes.spacing);
    tdi_define_number(writer, "shuffles", writer->subgroups && lanes.spacing == 1);
    tdi_define_number(writer, "levels", __builtin_ctzll((uint64_t)tdi_min(lanes.lanes, LARGEST_SUBGROUP)));
    tdi_define_number(writer, "partLevels", __builtin_ctzll((uint64_t)lanes.lanes) / 2);
    tdi_expand(writer, &writer->helpers, tdi_wgsl_source("lanes.wgsl"));
    writer->symbols.count = outer_symbols;
}
