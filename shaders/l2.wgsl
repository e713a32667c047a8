// loss = weight · mean (‖x_u‖² + ‖x_i‖² + ‖x_j‖²) / 2
// A thread owns an oct of a selected row. Adds to the loss and to the gradient.

#import common
#import each

#kernel both
#arg weight: f32

var<storage, read> x: array<StoredOct>;               // [N, OCTS]
var<storage, read_write> gradient: array<StoredOct>;  // [N, OCTS]
var<storage, read_write> loss: array<f32>;      // [selected, OCTS]

fn visit(index: u32) {
    if index / OCTS < selected_rows() {
        let chosen = selection(index / OCTS);
        let at = chosen.row * OCTS + index % OCTS;
        let weight = args.weight * step.share * f32(chosen.uses);
        gradient[at] = plus(gradient[at], weight * as_oct(x[at]));
        loss[index] += 0.5 * weight * inner(as_oct(x[at]), as_oct(x[at]));
    }
}
