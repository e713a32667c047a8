// loss = weight · mean (‖x_u‖² + ‖x_i‖² + ‖x_j‖²) / 2
// Runs under each.wgsl, over the selected rows' octs. Adds to the loss and to the gradient.

#kernel both
#arg weight: f32

var<storage, read> x: array<Oct>;               // [N, OCTS]
var<storage, read_write> gradient: array<Oct>;  // [N, OCTS]
var<storage, read_write> loss: array<f32>;      // [selected, OCTS]

fn visit(index: u32) {
    if index / OCTS < step.selected.x + step.selected.y {
        let row = selected[index / OCTS];
        let at = row.x * OCTS + index % OCTS;
        let weight = args.weight * step.share * f32(row.z);
        gradient[at] += weight * x[at];
        loss[index] += 0.5 * weight * inner(x[at], x[at]);
    }
}
