// A step that is a product and nothing else.

fn run(tile: u32) { multiply_tile(tile); }
