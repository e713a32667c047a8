//! What every scorer must do.

use rand::RngExt;
use rand::seq::SliceRandom;
use recgraph::data::{Dataset, Stage, Triple, example, generate, rng};
use recgraph::gpu::Profile;
use recgraph::models::{DataShape, MODELS};
use recgraph::run::{Control, Query, Run, Trainer};
use recgraph::train::{Config, Event, Phase, Preset};

use crate::support::{GPU, PLANTED, assert_near, every_scorer, paths, small, train, train_on};

fn recall(run: &Run) -> f64 {
    run.summary.outcome.test.get("recall@20").unwrap()
}

#[test]
fn every_scorer_learns_planted_structure() {
    for config in every_scorer(10) {
        let run = train(&PLANTED, &config);
        let popularity = run.summary.outcome.popularity.get("recall@20").unwrap();
        assert!(recall(&run) > 0.9 && popularity < 0.2, "{}: {} against {popularity}", config.name(), recall(&run));
    }
}

#[test]
fn every_scorer_repeats_itself_saves_and_loads() {
    for config in every_scorer(2) {
        let [first, again] = [(); 2].map(|()| train(&PLANTED, &config));
        assert!(first.weights().unwrap() == again.weights().unwrap(), "{}", config.name());
        assert!(first.user_vectors() == again.user_vectors() && first.summary.outcome == again.summary.outcome);
        assert!(first.user_vectors() != train(&PLANTED, &Config { seed: 1, ..config }).user_vectors());

        let folder = tempfile::tempdir().unwrap();
        first.save(folder.path(), false).unwrap();
        let loaded = Run::open(folder.path()).unwrap();
        let (user, item) = (first.users().name(3), first.items().name(5));
        assert!(loaded.weights().unwrap() == first.weights().unwrap());
        assert_eq!(loaded.recommend(user, &Query::top(9)).unwrap(), first.recommend(user, &Query::top(9)).unwrap());
        assert_eq!(loaded.explain(user, item).unwrap(), first.explain(user, item).unwrap());
        assert_eq!(loaded.evaluate(&[20]).unwrap(), first.summary.outcome);
        assert_eq!(loaded.report().unwrap(), first.report().unwrap());
    }
}

#[test]
fn every_scorer_answers_every_question() {
    let cluster = |id: &str| id[1..].parse::<u32>().unwrap() % 10;
    for config in every_scorer(10) {
        let (run, name) = (train(&PLANTED, &config), config.name());
        let for_history = run.recommend_for_history(&["i3", "i13", "i23"], &Query::top(5)).unwrap();
        let similar = run.similar("i3", &Query::top(5)).unwrap();
        assert!(for_history.iter().chain(&similar).all(|entry| cluster(entry.item) == 3), "{name}");

        let second = run.recommend("u3", &Query::top(2)).unwrap()[1];
        let why = run.explain("u3", second.item).unwrap();
        assert_eq!(why.rank, Some(2), "{name}");
        let tolerance = 1e-4 * f64::from(second.score.abs());
        assert_near(why.score, second.score, tolerance);
        assert_near(why.own + why.contributions.iter().map(|part| part.score).sum::<f32>(), why.score, tolerance);
        assert_near(why.kinds.iter().map(|kind| kind.score).sum::<f32>(), why.score, tolerance);
        assert_eq!(why.contributions.is_empty(), name == "bpr", "{name}");
    }
}

#[test]
fn a_whole_training_in_the_hardware_shapes_ends_where_the_software_ones_do() {
    let [software, hardware] = [true, false].map(|software| {
        let mut gpu = GPU.clone();
        gpu.profile = Profile { software, ..gpu.profile };
        train_on(&gpu, &PLANTED, &Config { refit: None, ..small("kgcl", 4) }).unwrap()
    });
    assert_near(hardware.summary.history.0[3].loss, software.summary.history.0[3].loss, 1e-3);
    assert_near(recall(&hardware), recall(&software), 0.01);
    assert!(recall(&hardware) > 0.5);
}

#[test]
fn tables_larger_than_a_binding_train_alike() {
    let data = generate(700, 300, 6000, 1, 3);
    let config = small("kgcl", 1).set("dim", 24).set("batch", 512);
    let mut cramped = GPU.clone();
    cramped.profile.binding = 72 << 10;
    assert!(4 * 24 * 1000 > cramped.profile.binding);
    let [whole, cut] = [&*GPU, &cramped].map(|gpu| train_on(gpu, &data, &config.clone().set("transe", 0)).unwrap());
    assert_near(cut.summary.history.0[0].loss, whole.summary.history.0[0].loss, 1e-4);
    assert_near(recall(&cut), recall(&whole), 0.005);
}

#[test]
fn sampled_negatives_learn_as_well_as_all() {
    let [all, sampled] = [0, 64].map(|negatives| train(&PLANTED, &small("sgl", 10).set("negatives", negatives)));
    assert_near(recall(&sampled), recall(&all), 0.04);
    assert_near(sampled.summary.history.0[9].loss, all.summary.history.0[9].loss, 0.05);
}

#[test]
fn the_real_graph_helps_more_than_a_shuffled_one() {
    let real = example();
    let mut order: Vec<u32> = (0..real.items.len() as u32).collect();
    order.shuffle(&mut rng(1, &[]));
    let mut shuffled = real.clone();
    shuffled
        .knowledge
        .triples
        .iter_mut()
        .for_each(|triple| *triple = Triple { head: order[triple.head as usize], ..*triple });
    shuffled.knowledge.triples.sort();
    for config in [small("kgcl", 20), paths()] {
        let [real, shuffled] = [&real, &shuffled].map(|data| recall(&train(data, &config)));
        assert!(real > 1.2 * shuffled, "{}: {real} against {shuffled}", config.name());
    }
}

#[test]
fn stopping_keeps_the_best_epoch_and_never_sees_the_test_pairs() {
    let split = PLANTED.split(&Default::default()).unwrap();
    let supplied =
        Dataset { train: split.train, validation: Some(split.validation), test: Some(split.test), ..PLANTED.clone() };
    let config = small("lightgcn", 100).set("patience", 2).set("lr", 0.2);
    let run = train(&supplied, &config);
    let (best, history) = (run.summary.outcome.best_epoch, &run.summary.history.0);
    assert_eq!(history.len(), best + 2);
    assert!(history.iter().all(|epoch| epoch.score() <= history[best - 1].score()));
    assert!(train(&supplied, &config.clone().set("epochs", best as u32)).weights().unwrap() == run.weights().unwrap());

    let test = recgraph::data::Pairs::new(supplied.users.len(), supplied.test.as_ref().unwrap().iter().step_by(2));
    assert!(train(&Dataset { test: Some(test), ..supplied }, &config).weights().unwrap() == run.weights().unwrap());
}

#[test]
fn refitting_changes_only_what_it_should() {
    let [plain, served, both] =
        [Some(false), None, Some(true)].map(|refit| train(&PLANTED, &Config { refit, ..small("lightgcn", 3) }));
    assert_eq!([&plain, &served].map(|run| run.summary.served_on), [Stage::Train, Stage::All]);
    assert_eq!(plain.summary.outcome, served.summary.outcome);
    assert!(plain.user_vectors() != served.user_vectors());
    assert!(both.summary.outcome.test != plain.summary.outcome.test);
}

#[test]
fn a_later_fit_goes_on_from_the_first_unless_a_refit_is_asked_for() {
    let losses = |refit| {
        let config = Config { refit, validation: Some(0.0), ..small("lightgcn", 10) };
        let (mut first, mut served) = (Vec::new(), Vec::new());
        let observe = |event: &Event| {
            match event {
                Event::Epoch(epoch) => first.push(epoch.loss),
                Event::Refit { phase: Phase::Serve, epoch } => served.push(epoch.loss),
                _ => {}
            }
            Control::Continue
        };
        Trainer::new(&PLANTED, config.plan(&PLANTED).unwrap()).run(&*GPU, observe).unwrap();
        (first, served)
    };
    let ((first, continued), (_, afresh)) = (losses(None), losses(Some(true)));
    assert_eq!([first.len(), continued.len(), afresh.len()], [10, 2, 10]);
    assert!(continued[0] < first[0] / 2.0 && afresh[0] > first[0] / 2.0, "{first:?} {continued:?} {afresh:?}");
}

#[test]
fn default_patience_outlasts_xsimgcls_early_dip() {
    // Popularity gives a good first epoch. Contrast then undoes that, before the five tastes are learnt.
    let mut rng = rng(1, &[]);
    let chance = |user: u32, item: u32| (if item % 5 == user % 5 { 36.0 } else { 6.0 } / f64::from(25 + item)).min(1.0);
    let all = (0..300).flat_map(|user| (0..200).map(move |item| (user, item)));
    let pairs = all.filter(|&(user, item)| rng.random_bool(chance(user, item)));
    let data = Dataset::from_pairs(pairs.map(|(user, item)| (user.to_string(), item.to_string()))).unwrap();
    let run = train(&data, &Config { refit: Some(false), ..Config::model("xsimgcl").set("dim", 16) });
    let scores: Vec<_> = run.summary.history.0.iter().map(|epoch| epoch.score().unwrap()).collect();
    let (first, last) = (scores[0], scores[scores.len() - 1]);
    let in_the_dip = scores.iter().filter(|&&score| score < 0.9 * first).count();
    assert!(in_the_dip >= 8 && last > 0.97 * first, "it must dip, and still be training when it is back: {scores:?}");
}

#[test]
fn defaults_are_valid_and_keep_the_steps_of_an_epoch_bounded() {
    for model in MODELS {
        for pairs in [2, 1000, 50_000, 800_000, 4_200_000, 42_000_000, 300_000_000] {
            let shape = DataShape { users: pairs / 100 + 1, items: pairs / 400 + 1, pairs, coverage: 1.0 };
            let settings = model.defaults(&shape).unwrap();
            assert!(pairs / settings.common().batch <= 200, "{} on {pairs} pairs", model.name);
        }
    }
    let paper = Config { preset: Some(Preset::Paper), ..Config::model("kgcl") }.plan(&PLANTED).unwrap().config.settings;
    assert_eq!(["dim", "batch", "lr", "negatives"].map(|key| paper[key].number()), [64.0, 2048.0, 1e-3, 0.0]);
}
