//! Runs operations on the device, and holds their results and gradients to an f64 reference.

use std::rc::Rc;

use recgraph::gpu::{Buffer, Dispatch, Profile, Stream};
use recgraph::ops::{BatchShape, Context, Layout, Rows, Table, Tape};

use super::batches::Draw;
use super::dense::{Dense, add, assert_close, assert_near, dot, length};
use super::device::{Variant, gpu};

/// The step of a central difference.
const NUDGE: f64 = 1e-6;

/// What a reference computes: the loss, and each table given to [`Rig::watch`] or [`Rig::probe`], in that order.
pub type Outcome = (f64, Vec<Dense>);

struct Output {
    table: Table,
    rows: Rows,
    /// The gradient that the test supplies for it.
    probe: Option<Dense>,
}

/// A tape on the device. Everything that the tape should write starts each run as NaN.
pub struct Rig {
    pub context: Rc<Context>,
    pub tape: Tape,
    pub stream: Stream,
    pub tolerance: f64,
    variant: Variant,
    inputs: Vec<(Table, Dense)>,
    outputs: Vec<Output>,
    /// Gradients that are uploaded, and the places of the dispatches that would zero them.
    supplied: Vec<(Table, Dense, std::ops::Range<usize>)>,
}

impl Rig {
    pub fn new(variant: Variant, shape: BatchShape, entities: usize) -> Rig {
        let mut gpu = gpu();
        gpu.profile = match variant.profile_for(shape.nodes() + entities) {
            // The shapes for a CPU use whatever the adapter's driver is good at.
            cpu if cpu.software => Profile { long_words: gpu.profile.long_words, gathers: gpu.profile.gathers, ..cpu },
            other => other,
        };
        let context = Context::new(gpu.profile, shape, entities, variant.dim);
        assert_eq!(context.layout != Layout::whole(variant.dim), variant.cut);
        let (tape, stream, tolerance) = (Tape::for_batches(&context), gpu.stream().unwrap(), variant.tolerance());
        Rig { context, tape, stream, tolerance, variant, inputs: vec![], outputs: vec![], supplied: vec![] }
    }

    /// Random rows of the variant's width, different for each input.
    pub fn random(&self, rows: usize) -> Dense {
        Dense::random(rows, self.variant.dim, self.inputs.len() as u64)
    }

    /// A table whose gradient is checked. The reference gets the inputs in the order in which they are made.
    pub fn input(&mut self, values: Dense, layout: Layout) -> Table {
        let table = Table::zeros("input", values.rows(), layout);
        self.write(&table, &values);
        self.inputs.push((table.clone(), values));
        table
    }

    /// A random input, cut as tables of nodes are.
    pub fn random_input(&mut self, rows: usize) -> Table {
        self.input(self.random(rows), self.context.layout)
    }

    /// Checks these rows of a result.
    pub fn watch(&mut self, table: &Table, rows: Rows) {
        self.outputs.push(Output { table: table.clone(), rows, probe: None });
    }

    /// Checks a result, and gives all of it a random gradient: its dot product with that joins the objective.
    pub fn probe(&mut self, table: &Table) {
        let probe = Dense::random(table.rows, table.layout.dim, 100 + self.outputs.len() as u64);
        // As small as the gradient of a mean, so that it hides no loss's.
        let probe = probe.map(|value| value / 256.0);
        self.supply_gradient(table, probe.clone());
        self.outputs.push(Output { table: table.clone(), rows: Rows::All, probe: Some(probe) });
    }

    /// Makes every run start with this gradient for `table`.
    pub fn supply_gradient(&mut self, table: &Table, values: Dense) {
        let first = self.tape.dispatches().len();
        let gradient = self.tape.gradient(table, 0..table.rows);
        self.supplied.push((gradient, values, first..self.tape.dispatches().len()));
    }

    /// How many dispatches have a label that starts with `prefix`.
    pub fn count(&self, prefix: &str) -> usize {
        self.tape.dispatches().iter().filter(|dispatch| dispatch.label().starts_with(prefix)).count()
    }

    pub fn write(&mut self, table: &Table, values: &Dense) {
        table.write(&mut self.stream, &values.to_f32()).unwrap();
    }

    pub fn read(&mut self, table: &Table) -> Dense {
        read(&mut self.stream, table)
    }

    /// The first `count` values of a buffer, as a column.
    pub fn read_column(&mut self, buffer: &Buffer, count: usize) -> Dense {
        Dense::from_f32(1, &self.stream.read(buffer, 0..count).unwrap())
    }

    /// Runs the tape as it stands.
    pub fn run(&mut self) {
        let is_kept = |(at, _): &(usize, &Dispatch)| !self.supplied.iter().any(|(.., zeroing)| zeroing.contains(at));
        let kept: Vec<_> = self.tape.dispatches().iter().enumerate().filter(is_kept).map(|(_, d)| d.clone()).collect();
        let program = self.stream.gpu().compile(&kept).unwrap();
        for (gradient, values, _) in self.supplied.clone() {
            self.write(&gradient, &values);
        }
        self.stream.run(&program).unwrap();
    }

    /// Adds the backward pass, and checks a full batch and then a short one.
    pub fn check(&mut self, reference: impl Fn(&[Dense], &Draw) -> Outcome) {
        self.check_up_to(self.context.shape.pairs, reference);
    }

    /// [`Rig::check`] with batches of at most this many pairs.
    pub fn check_up_to(&mut self, pairs: usize, reference: impl Fn(&[Dense], &Draw) -> Outcome) {
        self.tape.backward();
        for draw in Draw::full_then_short(&BatchShape { pairs, ..self.context.shape }) {
            draw.write(&mut self.stream, &self.context);
            self.check_step(&Vec::from_iter(draw.selected()), |inputs| reference(inputs, &draw));
        }
    }

    /// Runs the uploaded step, which touches the rows `selected`, and checks its loss, results and gradients.
    pub fn check_step(&mut self, selected: &[usize], reference: impl Fn(&[Dense]) -> Outcome) {
        let (tables, values): (Vec<_>, Vec<_>) = self.inputs.iter().cloned().unzip();
        let gradients: Vec<_> = tables.iter().map(|table| self.tape.gradient(table, 0..table.rows)).collect();
        for table in gradients.iter().chain(self.outputs.iter().map(|output| &output.table)) {
            table.write(&mut self.stream, &vec![f32::NAN; table.rows * table.layout.dim]).unwrap();
        }
        self.run();

        let case = format!("{:?}, {} rows selected", self.variant, selected.len());
        let (loss, results) = reference(&values);
        let found = self.tape.take_losses(&mut self.stream).unwrap().total;
        assert_near(&format!("{case}: loss"), found, loss, 0.1 * self.tolerance * loss.abs());
        assert_eq!(results.len(), self.outputs.len());
        for (at, (output, expected)) in self.outputs.iter().zip(results).enumerate() {
            let valid = |all: Dense| if output.rows == Rows::All { all } else { all.pick(selected.iter().copied()) };
            let found = valid(read(&mut self.stream, &output.table));
            assert_close(&format!("{case}: result {at}"), &found, &valid(expected), self.tolerance);
        }

        let users = self.context.shape.users;
        for (at, gradient) in gradients.iter().enumerate() {
            let gradient = self.read(gradient);
            let objective = |direction: &Dense, step: f64| {
                let mut nudged = values.clone();
                add(&mut nudged[at].values, step, &direction.values);
                let (loss, results) = reference(&nudged);
                let probed =
                    |(output, result): (&Output, Dense)| Some(dot(&output.probe.as_ref()?.values, &result.values));
                loss + self.outputs.iter().zip(results).filter_map(probed).sum::<f64>()
            };
            let singled_out = [1, users, selected[selected.len() / 2], gradient.rows() - 1];
            let what = format!("{case}: gradient {at}");
            assert_gradient(&what, &gradient, &singled_out, self.tolerance, objective);
        }
    }
}

pub fn read(stream: &mut Stream, table: &Table) -> Dense {
    Dense::from_f32(table.layout.dim, &table.read(stream, 0..table.rows).unwrap())
}

/// Holds a gradient to central differences of `objective(direction, step)`. Along a direction of random signs the
/// slopes differ by about the length of the gradient's error, so one difference tests every value that it spans. Two
/// directions span the whole table, and one each of `rows`.
fn assert_gradient(
    what: &str,
    gradient: &Dense,
    rows: &[usize],
    tolerance: f64,
    objective: impl Fn(&Dense, f64) -> f64,
) {
    let (height, width) = (gradient.rows(), gradient.width);
    let single = rows.iter().filter(|&&row| row < height).map(|&row| row..row + 1);
    for (seed, span) in (200..).zip([0..height, 0..height].into_iter().chain(single)) {
        let (mut direction, places) = (Dense::zeros(height, width), span.start * width..span.end * width);
        direction.values[places.clone()]
            .copy_from_slice(&Dense::random(span.len(), width, seed).map(f64::signum).values);
        let [ahead, behind] = [NUDGE, -NUDGE].map(|step| objective(&direction, step));
        let rounding = 1e-14 * ahead.abs() / NUDGE;
        let allowed = tolerance * (length(&gradient.values[places]) + gradient.typical_length()) + rounding;
        let (found, expected) = (dot(&gradient.values, &direction.values), (ahead - behind) / (2.0 * NUDGE));
        assert_near(&format!("{what} along rows {span:?}"), found, expected, allowed);
    }
}

#[test]
#[should_panic(expected = "along rows 0..500")]
fn one_wrong_value_fails_the_finite_differences() {
    let slopes = Dense::random(500, 24, 0);
    let mut gradient = slopes.clone();
    gradient[250][3] += 0.02;
    let objective = |direction: &Dense, step: f64| step * dot(&slopes.values, &direction.values);
    assert_gradient("gradient", &gradient, &[], super::device::F32_ERROR, objective);
}
