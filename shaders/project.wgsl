// keys[2r] = rᵀ W_e and keys[2r + 1] = rᵀ W_i, where W = [W_e ‖ W_i] is stored with W_e above W_i. With these, an
// edge's attention logit is two dot products. The tables are small and never cut into slabs.
// In each kernel a thread owns a value of the result, which it overwrites or, with `add`, adds to.

#import common
#import each

#arg dim: u32
#arg relations: u32
#arg add: u32

var<storage, read> relations: array<f32>;  // [R, d]
var<storage, read> w: array<f32>;          // [2, d, d]
var<storage, read> d_keys: array<f32>;     // [R, 2, d]
var<storage, read_write> out: array<f32>;

fn store(index: u32, sum: f32) {
    out[index] = select(sum, out[index] + sum, args.add != 0u);
}

#kernel forward
fn visit(index: u32) {
    let d = args.dim;
    let key = index / d;
    var sum = 0.0;
    for (var k = 0u; k < d; k++) {
        sum += relations[key / 2u * d + k] * w[(key % 2u * d + k) * d + index % d];
    }
    store(index, sum);
}

#kernel backward_relations
fn visit(index: u32) {
    let d = args.dim;
    var sum = 0.0;
    for (var c = 0u; c < d; c++) {
        sum += d_keys[index / d * 2u * d + c] * w[index % d * d + c];
        sum += d_keys[(index / d * 2u + 1u) * d + c] * w[(d + index % d) * d + c];
    }
    store(index, sum);
}

#kernel backward_w
fn visit(index: u32) {
    let d = args.dim;
    var sum = 0.0;
    for (var r = 0u; r < args.relations; r++) {
        sum += relations[r * d + index / d % d] * d_keys[(2u * r + index / (d * d)) * d + index % d];
    }
    store(index, sum);
}
