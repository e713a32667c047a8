//! Each model's loss and gradients against PyTorch's autograd, from the fixtures that `make.py` wrote.

use std::collections::BTreeMap;

use recgraph::data::{Dataset, Ids, Knowledge, Pairs, Triple};
use recgraph::gpu::Stream;
use recgraph::models::{Model, Network, Value};
use recgraph::ops::{Step, Table, Tape, TripleBatch, transe};
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::support::batches::Draw;
use crate::support::dense::{Dense, assert_close, assert_near};
use crate::support::device::{F32_ERROR, Variant, gpu};
use crate::support::rig::read;

#[derive(Deserialize)]
struct Inputs {
    users: usize,
    items: usize,
    entities: usize,
    relations: usize,
    dim: usize,
    seed: u32,
    epoch_seed: u32,
    pairs: Vec<(u32, u32)>,
    triples: Vec<[u32; 3]>,
    batch: Vec<[usize; 3]>,
    drawn: [Vec<usize>; 2],
    transe_batch: Vec<[u32; 4]>,
    parameters_in_256ths: Vec<Vec<f32>>,
}

#[derive(Deserialize)]
struct Case {
    model: String,
    settings: BTreeMap<String, Value>,
    loss: f64,
    gradients: Vec<Vec<f64>>,
    vectors: Option<Vec<f64>>,
}

fn fixture<T: DeserializeOwned>(name: &str) -> T {
    let path = format!("{}/tests/fixtures/autograd/{name}.json", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap()
}

impl Inputs {
    fn dataset(&self) -> Dataset {
        let [users, items, entities, relations] = [self.users, self.items, self.entities, self.relations]
            .map(|count| (0..count).map(|index| index.to_string()).collect::<Ids>());
        let triples = self.triples.iter().map(|&[head, relation, tail]| Triple { head, relation, tail }).collect();
        let (train, knowledge) =
            (Pairs::new(self.users, self.pairs.clone()), Knowledge { entities, relations, triples });
        Dataset { users, items, train, knowledge, ..Dataset::default() }
    }

    /// Adam's clocks are 0, so the step moves nothing.
    fn draw(&self, sampled: bool) -> Draw {
        let drawn =
            |side: usize| self.drawn[side].iter().filter(|_| sampled).map(|at| side * self.users + at).collect();
        Draw {
            samples: self.batch.iter().map(|&[u, i, j]| [u, self.users + i, self.users + j]).collect(),
            drawn: [0, 1].map(drawn),
            step: Step { seed: self.seed, epoch_seed: self.epoch_seed, stamp: 5, ..Step::default() },
        }
    }
}

/// A case's model on the device, with the fixture's parameters.
struct Trial {
    what: String,
    inputs: Inputs,
    case: Case,
    network: Network,
    stream: Stream,
}

impl Trial {
    /// `checked` is off in release builds.
    fn new(name: &str, variant: Variant, checked: bool) -> Trial {
        let (inputs, case): (Inputs, Case) = (fixture("inputs"), fixture(name));
        let (model, data, mut gpu) = (Model::named(&case.model).unwrap(), inputs.dataset(), gpu());
        let mut settings = model.paper();
        settings.set("dim", Value::Whole(inputs.dim as i64)).unwrap();
        case.settings.iter().for_each(|(key, &value)| settings.set(key, value).unwrap());
        // Only the layout is cut: a batch of triples is larger than these tables.
        let profile = variant.profile_for(inputs.users + inputs.items + inputs.entities);
        let network = Network::new(profile, model, &settings, &data, &data.train, 0).unwrap();
        gpu.checked = checked;
        let mut stream = gpu.stream().unwrap();
        for (weight, numerators) in network.weights.iter().zip(&inputs.parameters_in_256ths) {
            let table = &weight.parameter.values;
            let values: Vec<_> = numerators[..table.rows * inputs.dim].iter().map(|value| value / 256.0).collect();
            table.write(&mut stream, &values).unwrap();
        }
        Trial { what: format!("{name}, {variant:?}"), inputs, case, network, stream }
    }

    fn assert_table(&mut self, what: &str, table: &Table, values: Vec<f64>, tolerance: f64) {
        let (found, expected) = (read(&mut self.stream, table), Dense { width: self.inputs.dim, values });
        assert_close(&format!("{}: {what}", self.what), &found, &expected, tolerance);
    }

    fn assert_step(&mut self, loss: f64, gradients: &[Table], tolerance: f64) {
        assert_near(&format!("{}: loss", self.what), loss, self.case.loss, 0.1 * tolerance * self.case.loss);
        assert_eq!(gradients.len(), self.case.gradients.len());
        for (at, gradient) in gradients.iter().enumerate() {
            self.assert_table(&format!("gradient {at}"), gradient, self.case.gradients[at].clone(), tolerance);
        }
    }
}

/// Returns the tape's loss.
fn run(stream: &mut Stream, tape: &Tape) -> f64 {
    stream.run(&stream.gpu().compile(tape.dispatches()).unwrap()).unwrap();
    tape.take_losses(stream).unwrap().total
}

/// Another step and the other tapes, which share the step's memory, run first and leave their values behind.
fn check(name: &str, variant: Variant, checked: bool) {
    let mut trial = Trial::new(name, variant, checked);
    let (network, stream) = (&trial.network, &mut trial.stream);
    let (context, mut loss) = (&network.context, f64::NAN);
    let [earlier, _] = Draw::full_then_short(&context.shape);
    for draw in [earlier, trial.inputs.draw(context.shape.negatives > 0)] {
        run(stream, &network.finals.0);
        draw.write(stream, context);
        run(stream, &network.epoch);
        loss = run(stream, &network.step);
    }
    let gradients: Vec<_> = network.weights.iter().map(|weight| weight.gradient.clone()).collect();
    trial.assert_step(loss, &gradients, variant.tolerance());

    if let Some(vectors) = trial.case.vectors.take() {
        run(&mut trial.stream, &trial.network.finals.0);
        trial.assert_table("final vectors", &trial.network.finals.1.clone(), vectors, F32_ERROR);
    }
}

fn check_in_f32(name: &str) {
    check(name, Variant::SOFTWARE, true);
    check(name, Variant::CUT, true);
}

/// What a release build runs on a GPU: 16 bits, matrices where there are any, and no runtime checks.
fn check_fastest(name: &str) {
    let variant = Variant::HARDWARE.wide(Variant::CUT.dim).half();
    check(name, variant.on_matrices().unwrap_or(variant), false);
}

#[test]
fn lightgcn() {
    check_in_f32("lightgcn");
    check("lightgcn", Variant::SOFTWARE.half(), false);
}

#[test]
fn sgl() {
    check_in_f32("sgl");
    check_fastest("sgl");
    check("sgl_sampled", Variant::CUT, true);
}

#[test]
fn kgcl() {
    check_in_f32("kgcl");
    check_fastest("kgcl");
}

#[test]
fn kgcl_ablations() {
    for name in ["kgcl_unaugmented", "kgcl_unguided", "kgcl_without_graph"] {
        check(name, Variant::CUT, true);
    }
    assert!(Trial::new("kgcl_unguided", Variant::CUT, true).network.auxiliary.is_none());
}

#[test]
fn kgcl_transe_step() {
    for variant in [Variant::SOFTWARE, Variant::CUT] {
        let mut trial = Trial::new("transe", variant, true);
        let [nodes, relations] = [0, 1].map(|at| trial.network.weights[at].parameter.values.clone());
        let mut tape = Tape::new(&trial.network.context);
        let buffers = transe(&mut tape, &nodes, &relations, trial.inputs.transe_batch.len());
        tape.backward();
        let gradients = [nodes, relations].map(|table| tape.gradient(&table, 0..table.rows));
        let row = |node: u32| trial.inputs.users as u32 + node;
        let samples = trial.inputs.transe_batch.iter().map(|&[h, t, other, r]| [row(h), row(t), row(other), r]);
        let batch = TripleBatch::new(samples.collect());
        batch.write(&mut trial.stream, &tape.context, &buffers).unwrap();
        let loss = run(&mut trial.stream, &tape);
        trial.assert_step(loss, &gradients, F32_ERROR);
    }
}

#[test]
fn cgcl() {
    check_in_f32("cgcl");
    check_fastest("cgcl");
}

#[test]
fn cgcl_sampled_and_ablated() {
    check("cgcl_sampled", Variant::CUT, true);
    check("cgcl_ablated", Variant::CUT, true);
}

#[test]
fn xsimgcl() {
    check_in_f32("xsimgcl");
}
