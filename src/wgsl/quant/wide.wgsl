// The load of a whole run, from vectors of four words.
alias SOURCE_Codes = vec4<u32>;
const SOURCE_PLACES = vec4(0u, 4u, 8u, 12u);

// Codes from byte number `first` of the field at `start` + `skip`.
fn SOURCE_bytes(start: u32, skip: u32, first: u32) -> SOURCE_Codes { return SOURCE_sixteen(start + first, skip); }

// The scale that opens a block comes with the codes that follow it.
fn SOURCE_scale(block: u32) -> f32 {
    return decode_f16((SOURCE_window(block)[0] >> (8u * (block & 2u))) & 0xffffu);
}

fn SOURCE_load32(block: u32, index: u32) -> array<vec4<f32>, 8> {
    let run = index >> 5u;
    let front = SOURCE_codes(block, run, 0u);
    let back = SOURCE_codes(block, run, 16u);
    let front_factors = SOURCE_factors(block, run, 0u);
    let back_factors = SOURCE_factors(block, run, 1u);
    return array(
        SOURCE_values(front.x, front_factors), SOURCE_values(front.y, front_factors),
        SOURCE_values(front.z, front_factors), SOURCE_values(front.w, front_factors),
        SOURCE_values(back.x, back_factors), SOURCE_values(back.y, back_factors),
        SOURCE_values(back.z, back_factors), SOURCE_values(back.w, back_factors),
    );
}
