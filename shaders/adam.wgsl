// m = β₁m + (1 − β₁)g;  v = β₂v + (1 − β₂)g²;  x −= lr · m̂ / (√v̂ + ε)
// A thread owns four values. REST1 and REST2 are 1 − β₁ and 1 − β₂.

#import common
#import each

const EPSILON = 1e-8;

#kernel update
#arg first: u32
#arg second_clock: u32  // values from here on also move in an auxiliary pass's steps, so they have had more of them

var<storage, read> gradient: array<vec4f>;
var<storage, read_write> values: array<vec4f>;
var<storage, read_write> means: array<vec4f>;
var<storage, read_write> squares: array<vec4f>;

fn visit(index: u32) {
    let at = args.first + index;
    let clock = select(step.adam, step.second_adam, at >= args.second_clock);
    let step_size = clock.x;
    let correction = clock.y;
    let g = gradient[at];
    let m = BETA1 * means[at] + REST1 * g;
    let v = BETA2 * squares[at] + REST2 * g * g;
    means[at] = m;
    squares[at] = v;
    values[at] -= step_size * m / (sqrt(v) * correction + EPSILON);
}
