// Adds the streamed rows of a port, times their weights, to the sums; added once for each such port.
const $name_QUADS = COLUMN_QUADS * ACROSS;

fn $name_fetch(lane: Lane, batch: u32, streamed: Span, first_column: u32) -> WeighFetch {
    var fetched: WeighFetch;
#unroll f WEIGH_FETCHES
    {
        let number = (lane.index + $f * INVOCATIONS) % (STAGED * $name_QUADS);
        let column = min(first_column + 4u * (number % $name_QUADS), (parameters.$width - 1u) & ~3u);
        fetched[$f] = as_quad(load4_$right(batch, min(streamed.first + number / $name_QUADS, streamed.last), column));
    }
#end
    return fetched;
}

// `fetched` has the first stage.
fn $name(lane: Lane, batch: u32, streamed: Span, first_column: u32, given: Scores,
         fetched: ptr<function, WeighFetch>, sums: ptr<function, Sums>) {
    var weights = given;
    for (var start = 0u; start < STREAMED; start += STAGED) {
        let stage = start % SLAB / STAGED;
        if (stage == 0u) {
#unroll r ROW_QUADS
#unroll j 4
            put_left(lane, own_streamed(lane, $j), $r, weights[$r][$j]);
            weights[$r][$j] = weights[$r][OWN_STREAMED - 4 + $j];
#end
#end
        }
#unroll f WEIGH_FETCHES
        let number_$f = lane.index + $f * INVOCATIONS;
        // What lies past the last row, even NaN, has no effect.
        let inside_$f = streamed.first + start + number_$f / $name_QUADS <= streamed.last;
        if (number_$f < STAGED * $name_QUADS) {
            right_pane[number_$f / $name_QUADS][number_$f % $name_QUADS] = select(vec4<f32>(), (*fetched)[$f], inside_$f);
        }
#end
        workgroupBarrier();
        *fetched = $name_fetch(lane, batch, Span(streamed.first + min(start + STAGED, STREAMED - STAGED), streamed.last), first_column);
#unroll k STAGED
        {
#unroll r ROW_QUADS
            let left_$r = left_pane[stage][$k][lane.down + $r * DOWN];
#end
#unroll c COLUMN_QUADS
            let right_$c = right_pane[$k][lane.across + $c * ACROSS];
#unroll j 4
#unroll r ROW_QUADS
            (*sums)[$r][4 * $c + $j] = fma(left_$r, vec4(right_$c[$j]), (*sums)[$r][4 * $c + $j]);
#end
#end
#end
        }
#end
        workgroupBarrier();
    }
}
