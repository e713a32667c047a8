// keys[2r] = rᵀ W_e and keys[2r + 1] = rᵀ W_i, where W = [W_e ‖ W_i] is stored with W_e above W_i. With these, an
// edge's attention logit is two dot products. The tables are small and never cut into slabs.
// In each kernel a thread owns an oct of the result, which it overwrites or, with `add`, adds to.

#import common
#import each

#arg relations: u32
#arg add: u32

const DIM = OCT * OCTS;

var<storage, read> w: array<StoredOct>;       // [2, d, OCTS]
var<storage, read> d_keys: array<StoredOct>;  // [R, 2, OCTS]
var<storage, read_write> out: array<StoredOct>;

fn write_out(index: u32, sum: Oct) {
    if args.add == 0u {
        out[index] = as_stored(sum);
    } else {
        out[index] = plus(out[index], sum);
    }
}

#kernel forward
var<storage, read> relations: array<StoredOct>;  // [R, OCTS]

fn visit(index: u32) {
    let key = index / OCTS;
    var sum = Oct();
    for (var oct = 0u; oct < OCTS; oct++) {
        let r = as_oct(relations[key / 2u * OCTS + oct]);
        #unroll k OCT
            sum += r[k / 4u][k % 4u] * as_oct(w[(key % 2u * DIM + oct * OCT + k) * OCTS + index % OCTS]);
        #end
    }
    write_out(index, sum);
}

#kernel backward_relations
fn visit(index: u32) {
    var sum = Oct();
    // A relation's two keys lie side by side.
    for (var oct = 0u; oct < 2u * OCTS; oct++) {
        let d_key = as_oct(d_keys[index / OCTS * 2u * OCTS + oct]);
        let first_row = oct / OCTS * DIM + index % OCTS * OCT;
        #unroll k OCT
            sum[k / 4u][k % 4u] += inner(d_key, as_oct(w[(first_row + k) * OCTS + oct % OCTS]));
        #end
    }
    write_out(index, sum);
}

#kernel backward_w
var<storage, read> relations: array<f32>;  // [R, d]

fn visit(index: u32) {
    let row = index / OCTS;
    var sum = Oct();
    for (var r = 0u; r < args.relations; r++) {
        sum += relations[r * DIM + row % DIM] * as_oct(d_keys[(2u * r + row / DIM) * OCTS + index % OCTS]);
    }
    write_out(index, sum);
}
