// loss = mean softplus(x_u · (x_j − x_i))

#import common
#import samples

var<storage, read> x: array<Oct>;  // [N, OCTS]

// x_j − x_i
fn gap(sample: Sample, oct: u32) -> Oct {
    return x[sample.negative * OCTS + oct] - x[sample.item * OCTS + oct];
}

#kernel forward
#import margin

fn products(index: u32, oct: u32) -> vec4f {
    let sample = sample_at(index);
    return vec4f(inner(x[sample.user * OCTS + oct], gap(sample, oct)), 0.0, 0.0, 0.0);
}

#kernel backward
#import segments
// Sums over each selected row's samples. Adds to the gradient.
var<storage, read> slopes: array<f32>;
var<storage, read_write> gradient: array<Oct>;

fn wanted(row: u32) -> bool {
    return true;
}

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let sample = as_sample(entry);
    let slope = slopes[sample.index];
    if row == sample.user {
        return slope * gap(sample, oct);
    }
    return slope * (f32(row == sample.negative) - f32(row == sample.item)) * x[sample.user * OCTS + oct];
}

fn finish(task: Task, oct: u32, sum: Oct) {
    gradient[task.row * OCTS + oct] += sum;
}
