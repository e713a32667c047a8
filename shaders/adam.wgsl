// m = β₁m + (1 − β₁)g;  v = β₂v + (1 − β₂)g²;  x −= lr · m̂ / (√v̂ + ε)
// An index is an oct. REST1 and REST2 are 1 − β₁ and 1 − β₂.

#import common
#import each

const EPSILON = 1e-8;

#kernel update
#arg first: u32
#arg second_clock: u32  // octs from here on also move in an auxiliary pass's steps, so they have had more of them

var<storage, read> gradient: array<StoredOct>;
var<storage, read_write> values: array<StoredOct>;
var<storage, read_write> means: array<StoredOct>;
var<storage, read_write> squares: array<StoredOct>;

fn touch(index: u32) -> u32 {
    let at = args.first + index;
    return first_word(gradient[at]) ^ first_word(values[at]) ^ first_word(means[at]) ^ first_word(squares[at]);
}

fn visit(index: u32) {
    let at = args.first + index;
    let clock = select(step.adam, step.second_adam, at >= args.second_clock);
    let step_size = clock.x;
    let correction = clock.y;
    let g = as_oct(gradient[at]);
    let m = BETA1 * as_oct(means[at]) + REST1 * g;
    let v = BETA2 * as_oct(squares[at]) + times(REST2 * g, g);
    means[at] = as_stored(m);
    squares[at] = as_stored(v);
    let spread = Oct(sqrt(v[0]) * correction + EPSILON, sqrt(v[1]) * correction + EPSILON);
    values[at] = plus(values[at], Oct(-step_size * m[0] / spread[0], -step_size * m[1] / spread[1]));
}
