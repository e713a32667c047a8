//! Recommendations, explanations and new items, against the model's formulas.

use std::sync::LazyLock;

use recgraph::data::{Dataset, Pairs, example};
use recgraph::rank::dot;
use recgraph::run::{Query, Run, Which};
use recgraph::train::Config;

use crate::support::{PLANTED, Shell, assert_near, assert_says, gpu_options, paths, small, train};

static BOOKS: LazyLock<Run> = LazyLock::new(|| train(&example(), &small("kgcl", 15)));

fn row(values: &[f32], index: u32) -> &[f32] {
    &values[16 * index as usize..][..16]
}

/// The item rows of layers 0 to 2, by the naive formula.
fn item_layers(run: &Run) -> Vec<Vec<[f64; 16]>> {
    let (pairs, weights) = (&run.split().train, run.weights().unwrap());
    let rows =
        |name: &str| weights[name].values.as_chunks::<16>().0.iter().map(|row| row.map(f64::from)).collect::<Vec<_>>();
    let (mut users, mut layers, degrees) = (rows("users"), vec![rows("items")], pairs.item_degrees(run.items().len()));
    for layer in 0..2 {
        let (mut next_users, mut next_items) = (vec![[0.0; 16]; users.len()], vec![[0.0; 16]; degrees.len()]);
        for (user, item) in pairs.iter() {
            let weight = (pairs.of(user).len() as f64 * f64::from(degrees[item as usize])).sqrt().recip();
            for column in 0..16 {
                next_users[user as usize][column] += weight * layers[layer][item as usize][column];
                next_items[item as usize][column] += weight * users[user as usize][column];
            }
        }
        users = next_users;
        layers.push(next_items);
    }
    layers
}

#[test]
fn a_history_and_an_explanation_follow_the_formula() {
    let run = train(&PLANTED, &small("lightgcn", 3).set("layers", 3));
    let (layers, degrees) = (item_layers(&run), run.split().train.item_degrees(run.items().len()));
    let (user, past) = (run.users().name(4), run.split().train.of(4));
    let history: Vec<_> = past.iter().map(|&item| run.items().name(item)).collect();
    let part = |item: u32, target: &str| {
        let target = row(run.item_vectors(), run.items().index(target).unwrap());
        let products =
            layers.iter().flat_map(|layer| layer[item as usize].iter().zip(target).map(|(a, &b)| a * f64::from(b)));
        products.sum::<f64>() / (4.0 * (past.len() as f64 * f64::from(degrees[item as usize])).sqrt())
    };

    let list = run.recommend_for_history(&history, &Query::top(5)).unwrap();
    assert_eq!(list.len(), 5);
    for entry in &list {
        assert!(!history.contains(&entry.item));
        assert_near(entry.score, past.iter().map(|&item| part(item, entry.item)).sum::<f64>(), 1e-5);
    }

    let why = run.explain(user, list[0].item).unwrap();
    assert_eq!(why.contributions.len(), past.len());
    for contribution in &why.contributions {
        assert_near(contribution.score, part(run.items().index(&contribution.item).unwrap(), &why.item), 1e-5);
    }
    let target = row(run.item_vectors(), run.items().index(&why.item).unwrap());
    assert_near(why.own, dot(run.weights().unwrap()["users"].row(4), target) / 4.0, 1e-5);
}

/// Each (relation, value)'s attention for an item with this own vector, and its entity's vector.
fn attention<'a>(run: &'a Run, own: &[f32], facts: &[(&str, &str)]) -> Vec<(f64, &'a [f32])> {
    let (graph, weights) = (example().knowledge, run.weights().unwrap());
    let scored = facts.iter().map(|(relation, value)| {
        let entity = weights["entities"].row(graph.entities.index(&format!("{relation}={value}")).unwrap() as usize);
        let relation = weights["relations"].row(graph.relations.index(relation).unwrap() as usize);
        let logit: f32 = (0..16)
            .map(|k| relation[k] * (dot(weights["w"].row(k), entity) + dot(weights["w"].row(16 + k), own)))
            .sum();
        (f64::from(logit.max(0.2 * logit)).exp(), entity)
    });
    let scored: Vec<_> = scored.collect();
    scored
        .iter()
        .map(|&(weight, entity)| (weight / scored.iter().map(|(weight, _)| weight).sum::<f64>(), entity))
        .collect()
}

#[test]
fn attended_facts_are_the_aggregators() {
    let why = BOOKS.explain("ada", "B001").unwrap();
    let facts: Vec<_> = why.facts.iter().map(|fact| (&*fact.relation, &*fact.entity)).collect();
    let own = BOOKS.weights().unwrap()["items"].row(BOOKS.items().index("B001").unwrap() as usize);
    assert_eq!(facts.len(), 3);
    for (fact, (expected, _)) in why.facts.iter().zip(attention(&BOOKS, own, &facts)) {
        assert_near(fact.attention, expected, 1e-5);
    }
}

#[test]
fn new_items_are_placed_by_their_facts() {
    let known = BOOKS.explain("ada", "B001").unwrap().facts;
    let facts =
        ["author", "genre"].map(|name| (name, &*known.iter().find(|fact| fact.relation == name).unwrap().entity));
    let shell = Shell::new();
    shell.write(
        "new.csv",
        &format!("item,title,author,genre\nN1,Sequel,{},{}\nN2,Other,Nobody,Travel\n", facts[0].1, facts[1].1),
    );
    let (new, notes) = BOOKS.new_items(shell.path("new.csv"), &gpu_options()).unwrap();
    assert_eq!(notes.len(), 1, "{notes:?}");
    let weighted = attention(&BOOKS, &[0.0; 16], &facts);
    for (column, &found) in row(new.vectors(), new.ids().index("N1").unwrap()).iter().enumerate() {
        assert_near(found, weighted.iter().map(|(alpha, entity)| alpha * f64::from(entity[column])).sum::<f64>(), 1e-5);
    }
    let list = BOOKS.similar("B001", &Query { new_items: Some(&new), ..Query::top(5) }).unwrap();
    assert_eq!(list.iter().map(|entry| entry.title).collect::<Vec<_>>(), ["Sequel", "Other"]);

    let plain = train(&example(), &small("lightgcn", 1));
    assert_says(
        plain.new_items(shell.path("new.csv"), &gpu_options()).err().unwrap(),
        &["no knowledge graph", "model = kgcl"],
    );
}

#[test]
fn lists_hide_and_allow_what_they_should() {
    let split = PLANTED.split(&Default::default()).unwrap();
    let user = (0..).find(|&user| !split.test.of(user).is_empty()).unwrap();
    let disliked = (0..).find(|&item| !PLANTED.train.contains(user, item)).unwrap();
    let single = Dataset { disliked: Pairs::new(PLANTED.users.len(), [(user, disliked)]), ..PLANTED.clone() };
    let supplied = Dataset { train: split.train.union(&split.validation), test: Some(split.test), ..single.clone() };

    for data in [&single, &supplied] {
        let run = train(data, &small("lightgcn", 1));
        let listed = |query: Query| {
            let list = run.recommend(run.users().name(user), &query).unwrap();
            assert!(list.is_sorted_by(|a, b| a.score >= b.score));
            list.iter().map(|entry| run.items().index(entry.item).unwrap()).collect::<Vec<_>>()
        };
        let (all, hidden) = (listed(Query::top(usize::MAX)), [data.train.of(user), &[disliked]].concat());
        assert_eq!(all.len() + hidden.len(), run.items().len());
        assert!(all.iter().all(|item| !hidden.contains(item)));
        assert_eq!(listed(Query { include_seen: true, ..Query::top(1000) }).len(), run.items().len());
        let names = |items: &[u32]| items.iter().map(|&item| run.items().name(item).to_owned()).collect();
        assert_eq!(
            listed(Query { allow: Some(names(&all[2..6])), deny: names(&all[..3]), ..Query::top(9) }),
            all[3..6]
        );
    }
}

#[test]
fn a_batch_lists_what_single_queries_do() {
    for config in [small("lightgcn", 2), paths()] {
        let run = train(&PLANTED, &Config { refit: None, ..config });
        let (query, mut users) = (Query { test_split: true, ..Query::top(20) }, 0);
        let listed = run.recommend_many(Which::All, &query, |user, list| {
            assert_eq!(list.items, run.recommend(user, &query).unwrap());
            users += 1;
            Ok(())
        });
        assert!(listed.is_ok() && users > 200);

        let mut items = 0;
        let listed = run.similar_all(&query, |item, list| {
            assert_eq!(list, run.similar(item, &query).unwrap());
            items += 1;
            Ok(())
        });
        assert!(listed.is_ok() && items == 200);
    }
}

#[test]
fn paths_place_new_items_by_their_facts_too() {
    let (run, shell) = (train(&PLANTED, &paths()), Shell::new());
    shell.write("new.csv", "item,kind,colour\nnew3,kind3,colour1\nnew4,kind4,colour1\n");
    let (new, _) = run.new_items(shell.path("new.csv"), &gpu_options()).unwrap();
    for (user, expected) in [("u3", ["new3", "new4"]), ("u4", ["new4", "new3"])] {
        let list = run.recommend(user, &Query { new_items: Some(&new), ..Query::top(5) }).unwrap();
        assert_eq!(list.iter().map(|entry| entry.item).collect::<Vec<_>>(), expected);
    }
}

#[test]
fn similar_items_are_the_nearest_by_cosine() {
    let vector = |id: &str| row(BOOKS.item_vectors(), BOOKS.items().index(id).unwrap());
    let cosine = |id: &str| {
        dot(vector("B001"), vector(id)) / (dot(vector("B001"), vector("B001")) * dot(vector(id), vector(id))).sqrt()
    };
    let list = BOOKS.similar("B001", &Query::top(3)).unwrap();
    list.iter().for_each(|entry| assert_near(entry.score, cosine(entry.item), 1e-6));
    assert_eq!(BOOKS.items().iter().filter(|id| cosine(id) >= list[2].score - 1e-6).count(), 4);
    assert_says(BOOKS.similar("B0001", &Query::top(3)).unwrap_err(), &["unknown item `B0001`"]);
}
