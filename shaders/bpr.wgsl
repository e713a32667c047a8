// loss = mean softplus(x_u · (x_j − x_i))

#import common
#import samples

var<storage, read> x: array<StoredOct>;  // [N, OCTS]

// x_j − x_i
fn gap(sample: Sample, oct: u32) -> Oct {
    return as_oct(x[sample.negative * OCTS + oct]) - as_oct(x[sample.item * OCTS + oct]);
}

#kernel forward
#import margin

fn products(index: u32, oct: u32) -> vec4f {
    let sample = sample_at(index);
    return vec4f(inner(as_oct(x[sample.user * OCTS + oct]), gap(sample, oct)), 0.0, 0.0, 0.0);
}

#kernel backward
#import segments
// Sums over each selected row's samples. Adds to the gradient.
var<storage, read> slopes: array<f32>;
var<storage, read_write> gradient: array<StoredOct>;

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let sample = as_sample(entry);
    let slope = slopes[sample.index];
    if row == sample.user {
        return slope * gap(sample, oct);
    }
    return slope * (f32(row == sample.negative) - f32(row == sample.item)) * as_oct(x[sample.user * OCTS + oct]);
}

fn finish(task: Task, oct: u32, sum: Oct) {
    gradient[task.row * OCTS + oct] = plus(gradient[task.row * OCTS + oct], sum);
}
