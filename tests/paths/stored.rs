//! A scorer as arrays.

use std::collections::BTreeMap;

use recgraph::score::{Array, Ask, NamedArray, Scorer};

use crate::support::{Shop, assert_close, subject};

type Arrays = BTreeMap<String, Array<'static>>;

pub fn owned(arrays: Vec<NamedArray>) -> Arrays {
    let own = |(name, array)| match array {
        Array::Real { width, values } => (name, Array::Real { width, values: values.into_owned().into() }),
        Array::Whole { width, values } => (name, Array::Whole { width, values: values.into_owned().into() }),
    };
    arrays.into_iter().map(own).collect()
}

#[test]
fn a_scorer_survives_storage() {
    let shop = Shop::full(40, 120, 900);
    for scorer in shop.scorers() {
        let again = Scorer::from_arrays(owned(scorer.arrays())).unwrap();
        assert_eq!(again.arrays(), scorer.arrays());
        for (user, history) in shop.histories().iter().enumerate() {
            assert_eq!(again.scores(&subject(user, history)), scorer.scores(&subject(user, history)));
        }
    }
}

#[test]
fn damaged_arrays_are_refused_or_harmless() {
    let shop = Shop::full(40, 120, 900);
    let [_, _, scorer] = shop.scorers();
    let whole = owned(scorer.arrays());
    let history = shop.log.history(0);
    assert!(Scorer::from_arrays(Arrays::new()).is_none());
    for name in whole.keys() {
        let mut missing = whole.clone();
        missing.remove(name);
        assert!(Scorer::from_arrays(missing).is_none(), "without {name}");

        for damage in 0..5 {
            let mut arrays = whole.clone();
            let array = arrays.get_mut(name).unwrap();
            let must_fail = damage == 0 && (matches!(array, Array::Real { .. }) || name.contains('.'));
            match (damage, array) {
                (0, Array::Real { values, .. }) => values.to_mut()[0] = f32::NAN,
                (0, Array::Whole { values, .. }) => values.to_mut()[0] = u32::MAX,
                (1, Array::Real { width, .. } | Array::Whole { width, .. }) => *width = 0,
                (2, Array::Real { width, .. } | Array::Whole { width, .. }) => *width *= 2,
                (3, Array::Real { width, values }) => drop(values.to_mut().drain(..*width)),
                (3, Array::Whole { width, values }) => drop(values.to_mut().drain(..*width)),
                (_, Array::Real { values, .. }) => values.to_mut().clear(),
                (_, Array::Whole { values, .. }) => values.to_mut().clear(),
            }
            if let Some(scorer) = Scorer::from_arrays(arrays) {
                assert!(!must_fail, "damage {damage} to {name}");
                let list = scorer.top(&Ask { subject: subject(0, &history), hidden: &[] }, 3, None);
                assert_eq!(scorer.explain(&subject(0, &history), list[0].item).score, list[0].score);
            }
        }
    }
}

/// This follows the lines of SciPy in docs/paths.md.
#[test]
fn the_export_recomputes_every_score() {
    let shop = Shop::full(40, 120, 900);
    for (scorer, has_paths) in shop.scorers().into_iter().zip([false, true, true]) {
        let arrays = owned(scorer.exported(&shop.log));
        let real = |name: &str, row: usize| match &arrays[name] {
            Array::Real { width, values } => values[row * width..][..*width].iter().map(|&value| f64::from(value)),
            Array::Whole { .. } => panic!("{name} is not real"),
        };
        let whole = |name: String, at: usize| match &arrays[&name] {
            Array::Whole { values, .. } => values[at] as usize,
            Array::Real { .. } => panic!("{name} is not whole"),
        };
        let entries = |name: &str, row: usize| -> Vec<(usize, Vec<f64>)> {
            let span = whole(format!("{name}.offsets"), row)..whole(format!("{name}.offsets"), row + 1);
            span.map(|at| (whole(format!("{name}.columns"), at), real(&format!("{name}.values"), at).collect()))
                .collect()
        };
        for (user, history) in shop.histories().iter().enumerate() {
            let product = |users: &str, items: &str, item| -> f64 {
                real(users, user).zip(real(items, item)).map(|(a, b)| a * b).sum()
            };
            let popular = |item| if has_paths { product("user_popularity", "item_popularity", item) } else { 0.0 };
            let mut scores: Vec<f64> = (0..120).map(|item| product("users", "items", item) + popular(item)).collect();
            for route in arrays.keys().filter_map(|name| name.strip_suffix(".mix")) {
                for (item, weights) in entries("history", user) {
                    for (reached, layers) in entries(&format!("{route}.out"), item) {
                        let mix =
                            |lens| real(&format!("{route}.mix"), lens).zip(&layers).map(|(a, b)| a * b).sum::<f64>();
                        let value: f64 = weights.iter().enumerate().map(|(lens, weight)| weight * mix(lens)).sum();
                        let onward = match arrays.contains_key(&format!("{route}.back.values")) {
                            true => entries(&format!("{route}.back"), reached),
                            false => vec![(reached, vec![1.0])],
                        };
                        onward.iter().for_each(|(item, back)| scores[*item] += value * back[0]);
                    }
                }
            }
            assert_close(&scorer.scores(&subject(user, history)), &scores, 1e-4, "export");
        }
    }
}
