// Loads of up to eight values, from single words.
alias SOURCE_Codes = u32;
const SOURCE_PLACES = 0u;

// Codes from byte number `first` of the field at `start` + `skip`.
fn SOURCE_bytes(start: u32, skip: u32, first: u32) -> SOURCE_Codes {
    if (SOURCE_ALIGNMENT >= 4u) { return SOURCE_word((start + skip + first) >> 2u); }
    return SOURCE_four(start + skip + first);
}

fn SOURCE_scale(block: u32) -> f32 { return SOURCE_half(block); }

fn SOURCE_load4(block: u32, index: u32) -> vec4<f32> {
    let factors = SOURCE_factors(block, index >> 5u, (index >> 4u) & 1u);
    return SOURCE_values(SOURCE_codes(block, index >> 5u, index & 28u), factors);
}

fn SOURCE_load(block: u32, index: u32) -> f32 {
    let values = SOURCE_load4(block, index);
    let pair = select(values.xy, values.zw, (index & 2u) != 0u);
    return select(pair.x, pair.y, (index & 1u) != 0u);
}

fn SOURCE_load8(block: u32, index: u32) -> array<vec4<f32>, 2> {
    let factors = SOURCE_factors(block, index >> 5u, (index >> 4u) & 1u);
    return array(SOURCE_values(SOURCE_codes(block, index >> 5u, index & 24u), factors),
                 SOURCE_values(SOURCE_codes(block, index >> 5u, (index & 24u) + 4u), factors));
}
