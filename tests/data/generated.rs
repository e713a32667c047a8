//! Generated data and the bundled example.

use recgraph::data::{DataOptions, Dataset, SplitOptions, example, generate};

/// Test Recall@20 of ranking items by how many training items they share a rare fact with, and of popularity.
fn recalls(data: &Dataset) -> [f64; 2] {
    let (split, items) = (data.split(&SplitOptions::default()).unwrap(), data.items.len());
    let (popularity, triples) = (split.train.item_degrees(items), &data.knowledge.triples);
    let mut sizes = vec![0.0; items + data.knowledge.entities.len()];
    triples.iter().for_each(|triple| sizes[triple.tail as usize] += 1.0);
    [1e6, 0.0].map(|weight| {
        let hits = |user| {
            let mut tastes = vec![0.0; sizes.len()];
            triples
                .iter()
                .filter(|t| split.train.contains(user, t.head))
                .for_each(|t| tastes[t.tail as usize] += weight);
            let mut scores: Vec<f64> = popularity.iter().map(|&count| count.into()).collect();
            triples.iter().for_each(|t| scores[t.head as usize] += tastes[t.tail as usize] / sizes[t.tail as usize]);
            let mut order: Vec<u32> = (0..items as u32).filter(|&item| !split.train.contains(user, item)).collect();
            order.sort_by(|&a, &b| scores[b as usize].total_cmp(&scores[a as usize]));
            order.iter().take(20).filter(|&&item| split.test.contains(user, item)).count()
        };
        (0..data.users.len() as u32).map(hits).sum::<usize>() as f64 / split.test.len() as f64
    })
}

#[test]
fn the_example_is_its_folder() {
    let data = example();
    let options = DataOptions { no_title_words: true, ..DataOptions::default() };
    assert_eq!(Dataset::load("assets/example", &options).unwrap().fingerprint(), data.fingerprint());
    assert_eq!((data.titles.len(), data.items_with_facts()), (data.items.len(), data.items.len()));
    assert!(data.notes.is_empty(), "{:?}", data.notes);
}

#[test]
fn the_graphs_say_more_than_popularity() {
    for data in [example(), generate(300, 400, 4000, 4, 1)] {
        let [facts, popularity] = recalls(&data);
        assert!(facts > 1.5 * popularity, "{facts} against {popularity}");
    }
}

#[test]
fn generated_data_has_the_size_asked_for() {
    for (users, items, pairs, facts) in [(200, 100, 3000, 10), (1, 1, 1, 1), (5, 7, 99, 0), (9, 4, 3, 2), (0, 0, 0, 0)]
    {
        let data = generate(users, items, pairs, facts, 3);
        let counts = data.counts();
        assert_eq!(
            [counts.users, counts.items, counts.train, counts.triples],
            [users, items, pairs.min(users * items), items * facts]
        );
        assert_eq!(data, generate(users, items, pairs, facts, 3));
    }
}

/// Saved runs rely on both: a change here makes them refuse their own data.
#[test]
fn fingerprints_and_splits_do_not_change() {
    let data = generate(3, 20, 30, 2, 1);
    assert_eq!(
        (&*data.fingerprint(), data.split(&SplitOptions::default()).unwrap().test.items()),
        ("1deaffbdf7b9481bbfbd386c1a571e12", &[9, 3, 1][..])
    );
}
