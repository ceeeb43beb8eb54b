// The dot products of a tile's rows of one port with its streamed rows of another; added once for each such pair.
// Blocks of four rows by four depths are fetched a stage ahead, and transposed on their way into the panes.
const $name_ROW_BLOCKS = ROWS / 4u * STAGED_QUADS;
const $name_BLOCKS = $name_ROW_BLOCKS + STREAMED / 4u * STAGED_QUADS;

fn $name_block(batch: u32, rows: Span, streamed: Span, start: u32, block: u32) -> mat4x4<f32> {
    let k = min(start + 4u * (block % STAGED_QUADS), (parameters.$depth - 1u) & ~3u);
    let quad = block / STAGED_QUADS;
    var fetched = mat4x4<f32>();
    if (block < $name_ROW_BLOCKS) {
#unroll i 4
        fetched[$i] = as_quad(load4_$left(batch, min(rows.first + 4u * quad + $i, rows.last), k));
#end
    } else if (block < $name_BLOCKS) {
        let first = streamed.first + (quad - ROWS / 4u) / ACROSS * SLAB + (quad - ROWS / 4u) % ACROSS;
#unroll i 4
        fetched[$i] = as_quad(load4_$right(batch, min(first + $i * ACROSS, streamed.last), k));
#end
    }
    return fetched;
}

// The order of the depths in a stage does not matter, and this one spreads the stores over the memory's banks.
fn $name_stash(start: u32, block: u32, fetched: mat4x4<f32>) {
    let quad = block / STAGED_QUADS;
#unroll i 4
    let depth_$i = select(vec4<f32>(), vec4(fetched[0][$i], fetched[1][$i], fetched[2][$i], fetched[3][$i]),
                          start + 4u * (block % STAGED_QUADS) + $i < parameters.$depth);
#end
    if (block < $name_ROW_BLOCKS) {
#unroll i 4
        left_pane[0][$i * STAGED_QUADS + block % STAGED_QUADS][quad] = depth_$i;
#end
    } else if (block < $name_BLOCKS) {
#unroll i 4
        right_pane[$i * STAGED_QUADS + block % STAGED_QUADS][quad - ROWS / 4u] = depth_$i;
#end
    }
}

fn $name_fetch(lane: Lane, batch: u32, rows: Span, streamed: Span, start: u32) -> ScoreFetch {
    return ScoreFetch(
#unroll f SCORE_FETCHES
        $name_block(batch, rows, streamed, start, lane.index + $f * INVOCATIONS),
#end
    );
}

// `fetched` has the first stage, and gets that of the tile which is `ahead` rows further on.
fn $name(lane: Lane, batch: u32, rows: Span, streamed: Span, ahead: u32, fetched: ptr<function, ScoreFetch>) -> Scores {
    var scores = Scores();
    for (var start = 0u; start < parameters.$depth; start += STAGED) {
#unroll f SCORE_FETCHES
        $name_stash(start, lane.index + $f * INVOCATIONS, (*fetched)[$f]);
#end
        workgroupBarrier();
        let is_last = start + STAGED >= parameters.$depth;
        *fetched = $name_fetch(lane, batch, rows, Span(streamed.first + select(0u, ahead, is_last), streamed.last),
                               select(start + STAGED, 0u, is_last));
#unroll k STAGED
        {
#unroll r ROW_QUADS
            let left_$r = left_pane[0][$k][lane.down + $r * DOWN];
#end
#unroll c STREAMED_QUADS
            let right_$c = right_pane[$k][lane.across + $c * ACROSS];
#unroll j 4
#unroll r ROW_QUADS
            scores[$r][4 * $c + $j] = fma(left_$r, vec4(right_$c[$j]), scores[$r][4 * $c + $j]);
#end
#end
#end
        }
#end
        workgroupBarrier();
    }
    return scores;
}
