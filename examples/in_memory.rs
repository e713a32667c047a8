//! Trains on pairs that a program already holds, and asks for recommendations.

use recgraph::data::Dataset;
use recgraph::run::Query;
use recgraph::train::Config;

fn main() -> recgraph::Result<()> {
    // Everyone buys most of the things from one aisle.
    let aisles = [["tea", "milk", "honey", "scones", "jam"], ["tent", "stove", "map", "boots", "torch"]];
    let pairs = (0..60).flat_map(|shopper| {
        let basket = aisles[shopper % 2].into_iter().cycle().skip(shopper).take(4);
        basket.map(move |item| (format!("shopper {shopper}"), item))
    });
    let run =
        recgraph::run::train(&Dataset::from_pairs(pairs)?, &Config { cutoffs: vec![2], ..Config::model("lightgcn") })?;

    for entry in run.recommend_for_history(&["tent", "map"], &Query::top(3))? {
        println!("{:.2} {}", entry.score, entry.item);
    }
    Ok(())
}
