//! Whole models through the training loop: judges, starts, losses, and what a model declares.

use std::assert_matches;

use recgraph::data::{Dataset, Fact, Pairs, generate};
use recgraph::gpu::Profile;
use recgraph::models::{Declaration, Learner, MODELS, Model, Net, Pass, Value};
use recgraph::ops::{Propagated, Propagation, bpr};
use recgraph::rank::{Metrics, Tally, best_on_host, dot};
use recgraph::train::{Fit, Fitted, Judge};
use recgraph::{Error, Tensor};

use crate::support::dense::assert_near;
use crate::support::device::gpu;

const USERS: usize = 90;
const ITEMS: usize = 50;
const DIM: usize = 8;

fn data() -> Dataset {
    generate(USERS, ITEMS, 900, 2, 0)
}

fn learner(model: &'static Model) -> Learner {
    let mut settings = model.paper();
    for (key, value) in [("dim", DIM as f64), ("batch", 256.0), ("lr", 0.02), ("l2", 0.01), ("patience", 2.0)] {
        settings.set(key, Value::Real(value)).unwrap();
    }
    Learner { model, settings, seed: 1 }
}

fn named(name: &str) -> Learner {
    learner(Model::named(name).unwrap())
}

fn start<'a>(learner: &Learner, pairs: &Pairs, judge: Judge<'a>, epochs: usize) -> Fit<'a> {
    Fit::new(&gpu(), learner, &data(), pairs.clone().into(), judge, epochs).unwrap()
}

fn complete(mut fit: Fit) -> Fitted {
    while !fit.is_done() {
        fit.advance(|_| Ok(())).unwrap();
    }
    fit.finish().unwrap()
}

#[test]
fn every_model_trains_beside_users_and_items_without_pairs_and_names_its_losses() {
    let pairs =
        Pairs::new(USERS, data().train.iter().filter(|&(user, item)| user % 3 != 2 && user > 0 && item % 7 != 0));
    for model in MODELS {
        let mut fit = start(&learner(model), &pairs, Judge::Nobody, 3);
        let mut shares = Vec::new();
        let epochs = [(); 3].map(|()| {
            shares.clear();
            let watch = |share| {
                shares.push(share);
                Ok(())
            };
            fit.advance(watch).unwrap()
        });
        assert!(shares.is_sorted() && shares.last() == Some(&1.0), "{}: {shares:?}", model.name);
        assert!(epochs[2].loss < epochs[0].loss, "{}", model.name);

        let terms = &epochs[2].losses.0;
        let mut names: Vec<_> = terms.iter().map(|(name, _)| name.as_str()).collect();
        names.sort_unstable();
        let expected: &[_] = match model.name {
            "kgcl" => &["bpr", "contrast", "l2", "transe"],
            "cgcl" => &["bpr", "candidate", "candidate_structure", "l2", "structure"],
            "sgl" | "xsimgcl" => &["bpr", "contrast", "l2"],
            _ => &["bpr", "l2"],
        };
        assert_eq!(names, expected);
        let main_terms = terms.iter().filter(|(name, _)| name != "transe").map(|(_, term)| term);
        assert_near(model.name, main_terms.sum(), epochs[2].loss, 1e-9);
        assert!(terms.iter().all(|&(_, term)| term > 0.0), "{terms:?}");

        let fitted = fit.finish().unwrap();
        assert!(fitted.vectors.is_finite() && fitted.messages.is_finite());
        assert_eq!(fitted.messages.row(7), [0.0; DIM]);
        assert_ne!(fitted.messages.row(1), [0.0; DIM]);
    }
}

#[test]
fn ranking_some_users_on_the_device_equals_ranking_them_on_the_host() {
    let all = data().train;
    let is_held_out = |&(user, item): &(u32, u32)| user % 4 == 1 && item % 3 == 0;
    let held_out = Pairs::new(USERS, all.iter().filter(is_held_out));
    let pairs = Pairs::new(USERS, all.iter().filter(|pair| !is_held_out(pair)));
    let on_host = |vectors: &Tensor| {
        let mut tally = Tally::new(&held_out, &[5]);
        for user in 0..USERS {
            let allowed: Vec<_> = (0..ITEMS as u32).map(|item| !pairs.contains(user as u32, item)).collect();
            let scores = (USERS..USERS + ITEMS).map(|item| dot(vectors.row(user), vectors.row(item)));
            tally.add_user(user, &best_on_host(scores, &allowed, 5));
        }
        Ok(tally.metrics())
    };
    let judges = [Judge::Ranking { held_out: &held_out, cutoffs: &[5] }, Judge::Host(Box::new(on_host))];
    let [device, host] = judges.map(|judge| start(&named("lightgcn"), &pairs, judge, 1).advance(|_| Ok(())).unwrap());
    assert!(device.score().unwrap() > 0.0);
    assert_eq!(device.validation, host.validation);
}

#[test]
fn a_host_judge_chooses_the_epoch_and_stops_training() {
    let (learner, pairs) = (named("bpr"), data().train);
    let mut scores = [0.1, 0.5, 0.4, 0.5].into_iter();
    let judge = Judge::Host(Box::new(|_| Ok(Metrics(vec![("score".into(), scores.next().unwrap())]))));
    let judged = complete(start(&learner, &pairs, judge, 100));
    assert_eq!(scores.len(), 0);
    assert!(judged == complete(start(&learner, &pairs, Judge::Nobody, 2)));
}

#[test]
fn a_given_start_replaces_only_the_users_and_items() {
    let mut fit = start(&named("kgcl"), &data().train, Judge::Nobody, 1);
    let mut expected = fit.snapshot().unwrap();
    let [users, items] =
        [(USERS, 0.25), (ITEMS, -0.5)].map(|(rows, value)| Tensor { width: DIM, values: vec![value; rows * DIM] });
    assert!(fit.start_from(&items, &users).unwrap_err().to_string().contains("90 rows of 8"));
    fit.start_from(&users, &items).unwrap();
    expected.extend([("users".into(), users), ("items".into(), items)]);
    assert!(fit.snapshot().unwrap() == expected);
}

#[test]
fn a_new_item_with_one_fact_gets_that_nodes_vector() {
    let (gpu, learner) = (gpu(), named("kgcl"));
    let mut weights = complete(start(&learner, &data().train, Judge::Nobody, 1)).weights;
    let about = |node| vec![vec![Fact { relation: 0, inverse: false, node }]];
    let placed = learner.place_new_items(&gpu, &weights, about(ITEMS as u32 + 1)).unwrap();
    assert_eq!(placed.values, weights["entities"].row(1));

    assert_matches!(named("sgl").place_new_items(&gpu, &weights, about(0)), Err(Error::Setting(_)));
    assert_matches!(learner.place_new_items(&gpu, &weights, about(1 << 20)), Err(Error::Run(_)));
    weights.get_mut("w").unwrap().values.truncate(DIM);
    assert_matches!(learner.place_new_items(&gpu, &weights, about(0)), Err(Error::Run(_)));
}

#[test]
fn work_is_counted_and_settings_are_checked_without_a_device() {
    let data = data();
    let [plain, light, contrastive] = ["bpr", "lightgcn", "kgcl"]
        .map(|name| named(name).network(Profile::PORTABLE, &data, &data.train).unwrap().work());
    assert_eq!(plain.steps, data.train.len().div_ceil(256));
    assert!(plain.bytes < light.bytes && light.flops < contrastive.flops && plain.memory < contrastive.memory);
    assert!(named("bpr").network(Profile::PORTABLE, &data, &Pairs::empty(USERS)).is_err());

    let mut shallow = named("cgcl");
    shallow.settings.set("layers", Value::Whole(1)).unwrap();
    assert!(shallow.check().unwrap_err().to_string().contains("at least 2"));
    assert!(named("bpr").settings.set("layers", Value::Whole(1)).is_err());
    assert_eq!(named("bpr").settings.common().layers, 0);
}

recgraph::settings! {
    struct FirstLayer {}
}

/// Its encoder returns a layer rather than the propagation's total, so it does not sum messages.
impl Declaration for FirstLayer {
    const NAME: &'static str = "first_layer";
    type Parts = ();

    fn parts(&self, _: &mut Net) {}

    fn encode(&self, (): &(), pass: &mut Pass) -> Propagated {
        pass.propagate(pass.nodes, Propagation { layers: vec![1], ..Propagation::mean(1) }).layers.remove(0).into()
    }

    fn losses(&self, (): &(), net: &mut Net, encoded: Propagated) {
        bpr(&mut net.step, &encoded.total);
    }
}

#[test]
fn a_model_is_served_by_its_own_encoder() {
    static FIRST_LAYER: Model = Model::of::<FirstLayer>();
    let pairs = data().train;
    let Fitted { weights, vectors, .. } = complete(start(&learner(&FIRST_LAYER), &pairs, Judge::Nobody, 1));
    let (own, degrees) = (pairs.of(0), pairs.item_degrees(ITEMS));
    for (column, &found) in vectors.row(0).iter().enumerate() {
        let term = |&item: &u32| {
            let scale = (own.len() as f64 * f64::from(degrees[item as usize])).sqrt();
            f64::from(weights["items"].row(item as usize)[column]) / scale
        };
        assert_near("the first user's vector", found.into(), own.iter().map(term).sum(), 1e-6);
    }
}
