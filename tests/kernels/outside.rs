//! What another crate can do with operations: add its own, and never reach an unchecked shader with a wrong shape.

use std::panic::{AssertUnwindSafe, catch_unwind};

use recgraph::data::Pairs;
use recgraph::gpu::{Buffer, Dispatch, Profile, Shader};
use recgraph::ops::{self, Anchors, Batch, BatchShape, Context, Contrast, FactView, Facts, Graph, Kernel, Layout};
use recgraph::ops::{Negatives, Parameter, Propagation, Start, Step, Table, Tape, gradient_error};

use crate::support::device::gpu;

const SHAPE: BatchShape = BatchShape { users: 5, items: 4, pairs: 3, negatives: 0 };
const DIM: usize = 16;

const SQUARED_ERROR: Shader = Shader {
    name: "squared_error",
    source: "
// loss = mean (x_u · x_i − 1)²
#import samples
#arg factor: f32
var<storage, read> x: array<Oct>;
var<storage, read_write> slopes: array<f32>;

#kernel forward
#import dots
var<storage, read_write> loss: array<f32>;
fn wanted(index: u32) -> bool { return index < step.pairs; }
fn products(index: u32, oct: u32) -> vec4f {
    return vec4f(inner(x[sample_at(index).user * OCTS + oct], x[sample_at(index).item * OCTS + oct]));
}
fn conclude(index: u32, sums: vec4f) {
    if wanted(index) {
        slopes[index] = step.share * args.factor * (sums.x - 1.0);
        loss[index] += step.share * (sums.x - 1.0) * (sums.x - 1.0);
    }
}

#kernel backward
#import segments
var<storage, read_write> gradient: array<Oct>;
fn term(entry: vec4u, row: u32, oct: u32) -> Oct {
    let sample = as_sample(entry);
    let other = select(sample.user, sample.item, row == sample.user);
    return f32(row == sample.user || row == sample.item) * slopes[sample.index] * x[other * OCTS + oct];
}
fn finish(task: Task, oct: u32, sum: Oct) { gradient[task.row * OCTS + oct] += sum; }

#kernel vandal
#import each
var<storage, read_write> list: array<vec4u>;
fn visit(index: u32) { list[index] = vec4u(1u << 30u); }
",
};

/// The gradient is right if `factor` is 2.
fn squared_error(tape: &mut Tape, x: &Table, factor: f32) {
    let (x, pairs) = (x.clone(), tape.context.shape.pairs);
    let (slopes, loss) = (tape.buffer(4 * pairs), tape.loss("squared_error", pairs));
    let kernel = |name| Kernel::new(SQUARED_ERROR, name).arg("factor", factor).table("x", &x).buffer("slopes", &slopes);
    let (forward, backward) = (kernel("forward").buffer("loss", &loss), kernel("backward"));
    tape.for_each_index(forward, pairs);
    tape.later(move |tape| {
        let gradient = tape.gradient(&x, 0..x.rows);
        tape.for_each_batch_row(backward.table("gradient", &gradient));
    });
}

fn tape_for(shape: BatchShape) -> Tape {
    Tape::for_batches(&Context::new(Profile::PORTABLE, shape, 0, DIM))
}

fn table(rows: usize) -> Table {
    Table::zeros("table", rows, Layout::whole(DIM))
}

#[track_caller]
fn assert_refused<T>(reason: &str, call: impl FnOnce(&mut Tape) -> T) {
    let payload = catch_unwind(AssertUnwindSafe(|| call(&mut tape_for(SHAPE)))).err().expect("it was accepted");
    let message = payload.downcast_ref::<String>().map(String::as_str).or(payload.downcast_ref::<&str>().copied());
    assert!(message.unwrap().contains(reason), "expected `{reason}` in {message:?}");
}

#[test]
fn finite_differences_tell_a_right_gradient_from_a_wrong_one() {
    let gpu = gpu();
    let [right, wrong] =
        [2.0, 2.1].map(|factor| gradient_error(&gpu, |tape, x| squared_error(tape, x, factor)).unwrap());
    assert!(right < 1e-3 && wrong > 0.04, "{right} and {wrong}");
    assert!(gradient_error(&gpu, |_, _| ()).unwrap_err().to_string().contains("does not depend"));
}

#[test]
fn only_the_built_in_operations_are_trusted() {
    let (mut tape, x) = (tape_for(SHAPE), table(SHAPE.nodes()));
    ops::bpr(&mut tape, &x);
    squared_error(&mut tape, &x, 2.0);
    tape.backward();
    for dispatch in tape.dispatches() {
        assert_eq!(dispatch.is_trusted(), !dispatch.label().starts_with("squared_error"), "{}", dispatch.label());
    }
    assert!(!Dispatch::new(SQUARED_ERROR, "forward").is_trusted());

    let built_in = || tape.dispatches()[1].clone();
    assert_refused("cannot be changed", |_| built_in().bind("x", &Buffer::zeros("small", 4)));
    assert_refused("cannot be changed", |_| built_in().arg("count", 1000));
    assert_refused("cannot be changed", |_| built_in().constant("OCTS", 1000));
    assert_refused("cannot be changed", |_| built_in().grid(1000, 1));
    assert_refused("`list` as read-only", |tape| {
        tape.for_each_oct(Kernel::new(SQUARED_ERROR, "vandal").table("x", &x), 1)
    });
}

#[test]
fn tables_of_the_wrong_shape_are_refused() {
    let (nodes, short) = (table(SHAPE.nodes()), table(1));
    let narrow = Table::zeros("narrow", SHAPE.nodes(), Layout::whole(8));
    let pairs = Pairs::new(SHAPE.users, [(0, 0)]);
    for wrong in [&short, &narrow] {
        let graph = |tape: &Tape| Graph::new(&tape.context, &pairs);
        let contrast = |rows: &Table, table: &Table| {
            let anchors = vec![Anchors { name: "contrast", rows: rows.clone(), crossed: false, weights: [1.0; 2] }];
            Contrast { anchors, table: table.clone(), tau: 0.2, negatives: Negatives::Table }
        };
        let with_items = Start { nodes: nodes.clone(), items: Some(wrong.clone()) };
        assert_refused("needs", |tape| ops::bpr(tape, wrong));
        assert_refused("needs", |tape| ops::l2(tape, wrong, 1.0));
        assert_refused("needs", |tape| ops::propagate(tape, &graph(tape), wrong, Propagation::mean(1)));
        assert_refused("needs", |tape| ops::propagate(tape, &graph(tape), with_items, Propagation::mean(1)));
        assert_refused("needs", |tape| ops::info_nce(tape, contrast(wrong, &nodes)));
        assert_refused("needs", |tape| ops::info_nce(tape, contrast(&nodes, wrong)));
        assert_refused("needs", |tape| ops::consistency(tape, &nodes, wrong));
        assert_refused("needs", |tape| ops::project(tape, &nodes, wrong));
        assert_refused("needs", |tape| {
            let facts = Facts::new(SHAPE.users..SHAPE.nodes(), SHAPE.nodes(), 1, &[[0, 6, 0]]);
            ops::aggregate(tape, &facts, &nodes, wrong, FactView::ALL, 0.0)
        });
        let parameter = Parameter { means: wrong.clone(), ..Parameter::new("nodes", nodes.rows, nodes.layout) };
        assert_refused("needs", |tape| ops::adam(tape, &parameter, 0..nodes.rows, 0));
    }
    assert_refused("needs", |tape| ops::transe(tape, &nodes, &narrow, 4));
    assert_refused("needs", |tape| ops::transe(tape, &table(0), &nodes, 4));
    assert_refused("has no rows", |tape| tape.gradient(&short, 0..2));
    assert_refused("multiple of 8", |_| Table::zeros("odd", 3, Layout::whole(12)));
}

#[test]
fn what_was_made_for_other_sizes_is_refused() {
    let larger = BatchShape { users: 50, items: 40, ..SHAPE };
    let (other, nodes, few) = (tape_for(larger), table(SHAPE.nodes()), Buffer::zeros("few", 4));
    let graph = Graph::new(&other.context, &Pairs::new(50, [(49, 39)]));
    assert_refused("other users and items", |tape| ops::propagate(tape, &graph, &nodes, Propagation::mean(1)));
    assert_refused("other users and items", |tape| ops::thin(tape, &graph, &few));
    assert_refused("each item", |_| ops::thin(&mut tape_for(larger), &graph, &few));
    assert_refused("each item", |_| ops::keep_chances(&mut tape_for(larger), &few, 0.9, 0.3, 0.95));
    assert_refused("another context", |tape| {
        tape.context = other.context.clone();
        ops::bpr(tape, &table(larger.nodes()));
    });

    let mut stream = gpu().stream().unwrap();
    let batch = Batch::new(&larger, &[[49, 39, 0]], [&[], &[]]);
    assert_refused("another shape", |tape| batch.write(&mut stream, &tape.context));
    let step = Step { selected: [1000, 0], ..Step::default() };
    assert_refused("more rows", |tape| step.write(&mut stream, &tape.context));
}
