// The groups and ports of the attention template, which both backends implement.
#pragma once

enum {
    TDI_ATTENTION_BATCH,
    TDI_ATTENTION_ROW,
    TDI_ATTENTION_KEY,
    TDI_ATTENTION_FEATURE,
    TDI_ATTENTION_COLUMN,
    TDI_ATTENTION_PART,
    TDI_ATTENTION_GROUPS,
};

enum {
    TDI_ATTENTION_QUERIES, ///< (batch, row, feature), already scaled.
    TDI_ATTENTION_KEYS,    ///< (batch, key, feature)
    TDI_ATTENTION_VALUES,  ///< (batch, key, column)
    TDI_ATTENTION_MASK,    ///< (batch, row, key), added to the scores.
    TDI_ATTENTION_LIMITS,  ///< (batch, row): how many keys the query sees, as i32.
    /// (batch, row, column). If the keys are dealt into parts, the part is the first coordinate, here and of
    /// two more outputs (batch, row): the total weight, and the greatest score, to which the weights are
    /// relative.
    TDI_ATTENTION_RESULT,
};
