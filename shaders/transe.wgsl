// loss = mean softplus(‖x_h + r − x_t‖₁ − ‖x_h + r − x_t′‖₁)

var<storage, read> x: array<Oct>;          // [nodes, OCTS]
var<storage, read> relations: array<Oct>;  // [relations, whole rows]
var<storage, read> samples: array<vec4u>;  // [B] rows h, t, t′, and the relation

// x_h + r − x_t and x_h + r − x_t′.
fn gaps(index: u32, oct: u32) -> array<Oct, 2> {
    let sample = samples[index];
    let at = sample * OCTS + oct;
    let moved = x[at.x] + relations[sample.w * args.row_octs + args.first_oct + oct];
    return array(moved - x[at.y], moved - x[at.z]);
}

fn signs(v: Oct) -> Oct {
    return Oct(sign(v[0]), sign(v[1]));
}

#kernel forward
// Ends in margin.wgsl.
fn products(index: u32, oct: u32) -> vec4f {
    let gap = gaps(index, oct);
    return vec4f(inner(gap[0], signs(gap[0])) - inner(gap[1], signs(gap[1])), 0.0, 0.0, 0.0);
}

#kernel backward
// Runs under segments.wgsl, over each node's or (RELATIONS) relation's samples (h, t, t′, index). Adds to the gradient.
var<storage, read> slopes: array<f32>;
var<storage, read_write> gradient: array<Oct>;

fn wanted(row: u32) -> bool {
    return true;
}

fn term(sample: vec4u, row: u32, oct: u32) -> Oct {
    let gap = gaps(sample.w, oct);
    let roles = select(vec3f(sample.xyz == vec3u(row)), vec3f(1.0, 0.0, 0.0), RELATIONS);
    return slopes[sample.w] * ((roles.x - roles.y) * signs(gap[0]) - (roles.x - roles.z) * signs(gap[1]));
}

fn finish(task: vec4u, oct: u32, sum: Oct) {
    gradient[select(task.x * OCTS, task.x * args.row_octs + args.first_oct, RELATIONS) + oct] += sum;
}
