// m = β₁m + (1 − β₁)g;  v = β₂v + (1 − β₂)g²;  x −= lr · m̂ / (√v̂ + ε)
// Runs under each.wgsl, a thread for four values.

#kernel update
#arg first: u32
#arg second_clock: u32  // values from here on also move in TransE's steps, so they have had more of them

var<storage, read> gradient: array<vec4f>;
var<storage, read_write> values: array<vec4f>;
var<storage, read_write> means: array<vec4f>;
var<storage, read_write> squares: array<vec4f>;

fn visit(index: u32) {
    let at = args.first + index;
    let clock = select(step.adam, step.second_adam, at >= args.second_clock);
    let g = gradient[at];
    let m = BETA1 * means[at] + REST1 * g;
    let v = BETA2 * squares[at] + REST2 * g * g;
    means[at] = m;
    squares[at] = v;
    values[at] -= clock.x * m / (sqrt(v) * clock.y + 1e-8);
}
