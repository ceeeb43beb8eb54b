// Loads from one buffer of quantized blocks; wgsl/quant.h has the contract. SOURCE stands for the buffer's
// name. A block is one or eight runs of 32 values. A format's file opens with its fields and their bytes,
// and gives
//
//   SOURCE_codes(block, run, first)   the codes from number `first` of a run on, one to a byte
//   SOURCE_BIAS                       the code that stands for zero
//   SOURCE_factors(block, run, half)  the scale and the offset that turn half of a run into values
//
// It is written on SOURCE_Codes, which is one word in narrow.wgsl and four in wide.wgsl.

// Five words, from the one that holds `address`. A GPU's cache serves a few wide loads much faster than many
// narrow ones, and whatever is not used, or is ruled out by the alignment, costs nothing.
fn SOURCE_window(address: u32) -> array<u32, 5> {
    let low = SOURCE_words(address >> 4u);
    let high = SOURCE_words((address >> 4u) + 1u);
    let within = address & (16u - SOURCE_ALIGNMENT);
    let front = select(low, vec4(low.zw, high.xy), (within & 8u) != 0u);
    let back = select(high.xy, high.zw, (within & 8u) != 0u);
    let words = select(front, vec4(front.yzw, back.x), (within & 4u) != 0u);
    return array(words.x, words.y, words.z, words.w, select(back.x, back.y, (within & 4u) != 0u));
}

// The 16 bytes from `address` + `skip`. The address has the blocks' alignment, and `skip` is 0, or 2 if that is even.
fn SOURCE_sixteen(address: u32, skip: u32) -> vec4<u32> {
    let words = SOURCE_window(address);
    let low = vec4(words[0], words[1], words[2], words[3]);
    let high = vec4(words[1], words[2], words[3], words[4]);
    if (SOURCE_ALIGNMENT == 1u) {
        let shift = 8u * (address & 3u);
        return (low >> vec4(shift)) | ((high << vec4(8u)) << vec4(24u - shift));
    }
    let offset = (address & (16u - SOURCE_ALIGNMENT) & 2u) + skip;
    return select(select(low, high, offset == 4u), (low >> vec4(16u)) | (high << vec4(16u)), offset == 2u);
}

// The four bytes at an even address, or at any if blocks have an odd size.
fn SOURCE_four(address: u32) -> u32 {
    let low = SOURCE_word(address >> 2u);
    if (SOURCE_ALIGNMENT == 1u) {
        let shift = 8u * (address & 3u);
        return (low >> shift) | ((SOURCE_word((address >> 2u) + 1u) << 8u) << (24u - shift));
    }
    return select(low, (low >> 16u) | (SOURCE_word((address >> 2u) + 1u) << 16u), (address & 2u) != 0u);
}

fn SOURCE_half(address: u32) -> f32 {
    return decode_f16((SOURCE_word(address >> 2u) >> (8u * (address & 2u))) & 0xffffu);
}

fn SOURCE_byte(address: u32) -> u32 {
    return (SOURCE_word(address >> 2u) >> (8u * (address & 3u))) & 0xffu;
}

// Field number `plane`, of `bits` bits, of each byte, moved up by `place` bits.
fn SOURCE_plane(bytes: SOURCE_Codes, bits: u32, plane: u32, place: u32) -> SOURCE_Codes {
    let mask = SOURCE_Codes(((1u << bits) - 1u) * 0x01010101u);
    return ((bytes >> SOURCE_Codes(bits * plane)) & mask) << SOURCE_Codes(place);
}

// The bits from number `first` on, as the fifth bit of each byte.
fn SOURCE_fifth_bits(bits: u32, first: u32) -> SOURCE_Codes {
    let nibbles = (SOURCE_Codes(bits >> first) >> SOURCE_PLACES) & SOURCE_Codes(15u);
    return (nibbles * 0x02040810u) & SOURCE_Codes(0x10101010u);
}

// The byte of `table` that the low four bits of `index` choose.
fn SOURCE_entry(index: SOURCE_Codes, table: vec4<u32>) -> SOURCE_Codes {
    let is_odd_word = (index & SOURCE_Codes(4u)) != SOURCE_Codes(0u);
    let word = select(select(SOURCE_Codes(table.x), SOURCE_Codes(table.y), is_odd_word),
                      select(SOURCE_Codes(table.z), SOURCE_Codes(table.w), is_odd_word),
                      (index & SOURCE_Codes(8u)) != SOURCE_Codes(0u));
    return (word >> ((index & SOURCE_Codes(3u)) * 8u)) & SOURCE_Codes(0xffu);
}

// That for each byte of `indices`.
fn SOURCE_look_up(indices: SOURCE_Codes, table: vec4<u32>) -> SOURCE_Codes {
    return SOURCE_entry(indices, table) | (SOURCE_entry(indices >> SOURCE_Codes(8u), table) << SOURCE_Codes(8u)) |
           (SOURCE_entry(indices >> SOURCE_Codes(16u), table) << SOURCE_Codes(16u)) |
           (SOURCE_entry(indices >> SOURCE_Codes(24u), table) << SOURCE_Codes(24u));
}

fn SOURCE_values(codes: u32, factors: vec2<f32>) -> vec4<f32> {
    return quant_values(codes, SOURCE_BIAS) * factors.x + factors.y;
}
