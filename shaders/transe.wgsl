// loss = mean softplus(‖x_h + r − x_t‖₁ − ‖x_h + r − x_t′‖₁)
//
// Switches:
//   RELATIONS  `backward` finds the relations' gradient, and not the nodes'.

#import common

var<storage, read> x: array<StoredOct>;          // [nodes, OCTS]
var<storage, read> relations: array<StoredOct>;  // [relations, whole rows]
var<storage, read> samples: array<vec4u>;  // [B] a Triple each

struct Triple {
    head: u32,        // these three are rows of x
    tail: u32,
    false_tail: u32,
    relation: u32,
}

struct Gaps {
    to_tail: Oct,        // x_h + r − x_t
    to_false_tail: Oct,  // x_h + r − x_t′
}

fn gaps(index: u32, oct: u32) -> Gaps {
    let words = samples[index];
    let triple = Triple(words.x, words.y, words.z, words.w);
    let moved = as_oct(x[triple.head * OCTS + oct]) + as_oct(relations[triple.relation * args.row_octs + args.first_oct + oct]);
    return Gaps(moved - as_oct(x[triple.tail * OCTS + oct]), moved - as_oct(x[triple.false_tail * OCTS + oct]));
}

fn signs(v: Oct) -> Oct {
    return Oct(sign(v[0]), sign(v[1]));
}

#kernel forward
#import margin

fn l1_norm(v: Oct) -> f32 {
    return inner(v, signs(v));
}

fn products(index: u32, oct: u32) -> vec4f {
    let gap = gaps(index, oct);
    return vec4f(l1_norm(gap.to_tail) - l1_norm(gap.to_false_tail), 0.0, 0.0, 0.0);
}

#kernel backward
#import segments
// Sums over each node's or relation's samples. An entry is the rows of h, t and t′, and then the sample's index.
// Adds to the gradient.
var<storage, read> slopes: array<f32>;
var<storage, read_write> gradient: array<StoredOct>;

// An entry: the rows of one sample, and its index.
struct Roles { head: u32, tail: u32, false_tail: u32, sample: u32 }

fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let roles = Roles(entry[0], entry[1], entry[2], entry[3]);
    let gap = gaps(roles.sample, oct);
    // A node may have several roles in one sample. A relation moves the gaps as a head does.
    let as_head = f32(RELATIONS || row == roles.head);
    let as_tail = f32(!RELATIONS && row == roles.tail);
    let as_false_tail = f32(!RELATIONS && row == roles.false_tail);
    let pull = (as_head - as_tail) * signs(gap.to_tail) - (as_head - as_false_tail) * signs(gap.to_false_tail);
    return slopes[roles.sample] * pull;
}

fn finish(task: Task, oct: u32, sum: Oct) {
    gradient[select(task.row * OCTS, task.row * args.row_octs + args.first_oct, RELATIONS) + oct] = plus(gradient[select(task.row * OCTS, task.row * args.row_octs + args.first_oct, RELATIONS) + oct], sum);
}
