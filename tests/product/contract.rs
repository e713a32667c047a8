//! What every model must do.

use recgraph::data::{Dataset, example, generate};
use recgraph::models::{DataShape, MODELS, Model};
use recgraph::run::{Query, Run, ServedOn};
use recgraph::train::{Config, Preset};

use crate::support::{GPU, PLANTED, assert_near, small, train, train_on};

fn recall(run: &Run) -> f64 {
    run.summary.outcome.test.get("recall@20").unwrap()
}

#[test]
fn every_model_learns_planted_structure() {
    for model in MODELS {
        let run = train(&PLANTED, &small(model.name, 10));
        let popularity = run.summary.outcome.popularity.get("recall@20").unwrap();
        assert!(recall(&run) > 0.9 && popularity < 0.2, "{}: {} against {popularity}", model.name, recall(&run));
    }
}

#[test]
fn every_model_repeats_itself_saves_and_loads() {
    for model in MODELS {
        let config = small(model.name, 2);
        let [first, again] = [(); 2].map(|()| train(&PLANTED, &config));
        assert!(first.weights().unwrap() == again.weights().unwrap(), "{}", model.name);
        assert!(first.weights().unwrap() != train(&PLANTED, &Config { seed: 1, ..config }).weights().unwrap());

        let folder = tempfile::tempdir().unwrap();
        first.save(folder.path(), false).unwrap();
        let loaded = Run::open(folder.path()).unwrap();
        let (user, item) = (first.users().name(3), first.items().name(5));
        assert!(loaded.weights().unwrap() == first.weights().unwrap());
        assert_eq!(loaded.recommend(user, &Query::top(9)).unwrap(), first.recommend(user, &Query::top(9)).unwrap());
        assert_eq!(loaded.explain(user, item).unwrap(), first.explain(user, item).unwrap());
        assert_eq!(loaded.evaluate(&GPU, &[20]).unwrap(), first.summary.outcome);
        assert_eq!(loaded.report().unwrap(), first.report().unwrap());
    }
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
fn the_graph_helps_on_the_example() {
    let [with, without] = [1, 0].map(|graph| recall(&train(&example(), &small("kgcl", 20).set("graph", graph))));
    assert!(with > 1.2 * without, "{with} against {without}");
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
    assert_eq!([&plain, &served].map(|run| run.summary.served_on), [ServedOn::Train, ServedOn::All]);
    assert_eq!(plain.summary.outcome, served.summary.outcome);
    assert!(plain.user_vectors() != served.user_vectors() && served.user_vectors() == both.user_vectors());
    assert!(both.summary.outcome.test != plain.summary.outcome.test);
}

#[test]
fn the_default_model_follows_size_density_and_coverage() {
    for (name, users, items, pairs, coverage, model) in [
        ("Last.fm", 1872, 3846, 21_173, 1.0, "kgcl"),
        ("Last.fm without its graph", 1872, 3846, 21_173, 0.0, "lightgcn"),
        ("MovieLens-100K", 943, 1682, 100_000, 0.95, "lightgcn"),
        ("MovieLens-1M", 6036, 2254, 376_886, 1.0, "xsimgcl"),
        ("Amazon-Book", 70_679, 24_915, 846_434, 0.18, "cgcl"),
        ("Gowalla", 29_858, 40_981, 1_027_370, 0.0, "cgcl"),
        ("MovieLens-1M with every rating", 6040, 3706, 1_000_209, 1.0, "lightgcn"),
    ] {
        assert_eq!(DataShape { users, items, pairs, coverage }.best_model().name, model, "{name}");
    }
}

#[test]
fn default_patience_outlasts_xsimgcls_dip_on_dense_data() {
    // The dip measured up to 200 steps long.
    for pairs in [5000, 65_600, 100_000, 131_100, 249_999, 250_000, 499_999, 1_000_000] {
        let shape = DataShape { users: pairs / 100, items: pairs / 100, pairs, coverage: 0.0 };
        let settings = Model::named("xsimgcl").unwrap().defaults(&shape).unwrap();
        let steps = (pairs * 8 / 10).div_ceil(settings.whole("batch"));
        assert!(steps * settings.whole("patience") >= 300, "{pairs} pairs");
    }
}

#[test]
fn defaults_are_valid_and_keep_the_steps_of_an_epoch_bounded() {
    for model in MODELS {
        for pairs in [2, 1000, 50_000, 800_000, 4_200_000, 42_000_000, 300_000_000] {
            let shape = DataShape { users: pairs / 100 + 1, items: pairs / 400 + 1, pairs, coverage: 1.0 };
            let settings = model.defaults(&shape).unwrap();
            assert!(pairs / settings.whole("batch") <= 200, "{} on {pairs} pairs", model.name);
        }
    }
    let paper = Config { preset: Some(Preset::Paper), ..Config::model("kgcl") }.plan(&PLANTED).unwrap().settings;
    assert_eq!(["dim", "batch", "lr", "negatives"].map(|key| paper.get(key).unwrap()), [64.0, 2048.0, 1e-3, 0.0]);
}
