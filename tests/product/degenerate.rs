//! Data at the edges of what makes sense.

use recgraph::data::Dataset;
use recgraph::run::{Query, Run};
use recgraph::train::Config;

use crate::support::{GPU, assert_says, every_scorer, small, train, train_on};

fn pairs(pairs: impl IntoIterator<Item = (u64, u64)>) -> Dataset {
    Dataset::from_pairs(pairs.into_iter().map(|(user, item)| (user.to_string(), item.to_string()))).unwrap()
}

fn listed(run: &Run, user: &str) -> usize {
    run.recommend(user, &Query::top(1000)).unwrap().len()
}

#[test]
fn every_scorer_copes_with_tiny_and_saturated_data() {
    // No graph, and a batch and a cut-off far above the data, throughout.
    let one_user = pairs((0..12).map(|item| (4_000_000_000, item)));
    let one_has_all =
        pairs((0..12).map(|item| (0, item)).chain((1..9).flat_map(|user| [(user, user), (user, user + 1)])));
    for config in every_scorer(2) {
        let config = if config.may_learn() { config.set("batch", 1_000_000) } else { config };
        let config = Config { cutoffs: vec![5000], refit: None, ..config };
        assert_eq!(listed(&train(&one_user, &config), "4000000000"), 0);
        let run = train(&one_has_all, &config);
        assert_eq!([listed(&run, "0"), listed(&run, "1")], [0, 10]);
        assert_eq!(run.summary.outcome.test.get("recall@5000"), Some(1.0));
    }
}

#[test]
fn nothing_to_hold_out_is_refused_by_name() {
    assert_says(train_on(&GPU, &pairs([(1, 1), (2, 2)]), &small("lightgcn", 1)).err().unwrap(), &["test"]);
}

#[test]
fn a_hub_with_100_000_edges_trains() {
    let data = pairs((0..125_000).flat_map(|user| [(user, 0), (user, 1 + user % 7)]));
    let run =
        train(&data, &Config { validation: Some(0.0), ..small("lightgcn", 2).set("batch", 65_536).set("dim", 8) });
    assert!(run.split().train.item_degrees(8)[0] > 100_000);
    let [first, second] = [0, 1].map(|epoch| run.summary.history.0[epoch].loss);
    assert!(second < first, "{first} to {second}");
}
