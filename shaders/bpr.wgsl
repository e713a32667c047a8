// loss = mean softplus(x_u · (x_j − x_i))

var<storage, read> x: array<Oct>;  // [N, OCTS]

#kernel forward
// Ends in margin.wgsl.
var<storage, read> samples: array<vec4u>;  // [B] rows u, i, j

fn products(index: u32, oct: u32) -> vec4f {
    let at = samples[index] * OCTS + oct;
    return vec4f(inner(x[at.x], x[at.z] - x[at.y]), 0.0, 0.0, 0.0);
}

#kernel backward
// Runs under segments.wgsl, over each selected row's samples (u, i, j, index). Adds to the gradient.
var<storage, read> slopes: array<f32>;
var<storage, read_write> gradient: array<Oct>;

fn wanted(row: u32) -> bool {
    return true;
}

fn term(sample: vec4u, row: u32, oct: u32) -> Oct {
    let at = sample * OCTS + oct;
    if row == sample.x {
        return slopes[sample.w] * (x[at.z] - x[at.y]);
    }
    return slopes[sample.w] * (f32(row == sample.z) - f32(row == sample.y)) * x[at.x];
}

fn finish(task: vec4u, oct: u32, sum: Oct) {
    gradient[task.x * OCTS + oct] += sum;
}
