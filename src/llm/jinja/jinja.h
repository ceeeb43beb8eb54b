// The part of Jinja that chat templates use, with transformers' settings: trim_blocks, lstrip_blocks, loop
// controls, its tojson, raise_exception and strftime_now. Whatever is left out is refused by name.
#pragma once

#include "../support/value.h"

/// The text that the template gives for a dict of variables. Bytes that come from quoted strings are quoted.
llm_value tdi_llm_render_template(llm_pool *pool, td_string source, llm_value variables);
