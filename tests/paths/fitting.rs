//! The fit of the weights.

use recgraph::data::{Events, History, Knowledge, Log, Pairs, Triple};
use recgraph::paths::{Fitter, Size, Terms, Weights};
use recgraph::score::{Ask, Scorer, Subject, Vectors};
use recgraph::{Error, Tensor};

use crate::stored::owned;
use crate::support::{SMALL, Shop, random_vectors, subject};

/// Recall@10 of the held-out pairs on allowed items, over the users who have some and a history.
fn recall(shop: &Shop, scorer: &Scorer, allowed: Option<&[bool]>) -> f64 {
    let mut recalls = Vec::new();
    for (user, history) in shop.histories().iter().enumerate() {
        let held = shop.held_out.of(user as u32).iter();
        let held: Vec<_> = held.filter(|&&item| allowed.is_none_or(|allowed| allowed[item as usize])).collect();
        if !held.is_empty() && history.evidence.iter().chain([&history.likes]).any(|events| !events.is_empty()) {
            let ask = Ask { subject: subject(user, history), hidden: shop.log.likes.pairs.of(user as u32) };
            let hits = scorer.top(&ask, 10, allowed).iter().filter(|entry| held.contains(&&entry.item)).count();
            recalls.push(hits as f64 / held.len() as f64);
        }
    }
    recalls.iter().sum::<f64>() / recalls.len() as f64
}

/// Vectors that know each user's first held-out item.
fn informed(shop: &Shop, scale: f32) -> Vectors {
    let mut vectors = random_vectors(shop.held_out.users(), shop.log.items);
    for (user, row) in (0..).zip(vectors.users.values.chunks_mut(16)) {
        if let Some(&item) = shop.held_out.of(user).first() {
            row.iter_mut().zip(vectors.items.row(item as usize)).for_each(|(value, own)| *value += own);
        }
    }
    vectors.items.values.iter_mut().chain(&mut vectors.users.values).for_each(|value| *value *= scale);
    vectors
}

#[test]
fn the_fit_judges_the_scores_that_the_scorer_gives() {
    // So few items are all candidates, and then both must make the same lists.
    let shop = Shop::full(400, 90, 6000);
    let terms = shop.terms(SMALL);
    let fitter = shop.fitter(&terms);
    for learned in [None, Some(informed(&shop, 1.0))] {
        let fitted = fitter.fit(learned.as_ref());
        let listed = recall(&shop, &terms.scorer(&fitted.weights, learned.clone()), None);
        assert!((listed - fitted.recall).abs() < 1e-3, "{listed} against {}", fitted.recall);
        assert!(listed > recall(&shop, &terms.scorer(&Weights::fixed(&terms), learned.clone()), None));

        let parts = fitter.contributions(&fitted.weights, learned.as_ref());
        let overlapping = ["recent", "trend", "evidence", "relation"];
        let whole: f64 = parts.iter().filter(|part| !overlapping.contains(&&*part.kind)).map(|part| part.share).sum();
        assert!(
            (whole - 1.0).abs() < 1e-3 && overlapping.iter().all(|kind| parts.iter().any(|part| part.kind == *kind))
        );
        assert!(parts.iter().find(|part| part.evidence == Some(0)).unwrap().gain > 0.05);

        let mut without = fitted.weights.clone();
        without.0.retain(|name, _| !name.starts_with("repeat"));
        let lost = listed - recall(&shop, &terms.scorer(&without, learned), None);
        assert!((parts.iter().find(|part| part.kind == "repeat").unwrap().gain - lost).abs() < 2e-3);
    }
}

#[test]
fn learned_vectors_help_at_any_scale_and_noise_does_no_harm() {
    let shop = Shop::plain(600, 300, 9000);
    let terms = shop.terms(SMALL);
    let fitter = shop.fitter(&terms);
    let blended =
        |vectors: Vectors| recall(&shop, &terms.scorer(&fitter.fit(Some(&vectors)).weights, Some(vectors)), None);
    let alone = recall(&shop, &terms.scorer(&fitter.fit(None).weights, None), None);
    let [small, large] = [1e-3, 1e3].map(|scale| blended(informed(&shop, scale)));
    assert!(small > alone + 0.05 && (small - large).abs() < 0.002, "{alone} {small} {large}");
    assert!(blended(random_vectors(600, 300)) > alone - 0.01);
    assert!(blended(informed(&shop, 0.0)) > alone - 0.01);
}

#[test]
fn new_items_are_ranked_by_their_facts_even_if_the_fit_saw_none() {
    let shop = Shop::plain(600, 600, 12000);
    let new: Vec<bool> = (0..600).map(|item| item % 10 == 9).collect();
    let recall_of_new = |triples: Vec<Triple>| {
        let knowledge = Knowledge { triples, ..shop.knowledge.clone() };
        let held_out = Pairs::new(600, shop.held_out.iter().filter(|pair| !new[pair.1 as usize]));
        let mut before = Shop { log: shop.log.clone(), knowledge: knowledge.clone(), held_out };
        before.knowledge.triples.retain(|triple| !new[triple.head as usize]);
        let weights = before.fitter(&before.terms(SMALL)).fit(None).weights;
        recall(&shop, &Shop { knowledge, ..before }.terms(SMALL).scorer(&weights, None), Some(&new))
    };
    let shuffled = shop.knowledge.triples.iter().map(|&triple| Triple { head: (triple.head * 7 + 3) % 600, ..triple });
    let (real, shuffled) = (recall_of_new(shop.knowledge.triples.clone()), recall_of_new(shuffled.collect()));
    assert!(real > shuffled + 0.15, "{real} against {shuffled}");
}

#[test]
fn few_users_leave_the_weights_near_the_fixed_ones() {
    let shop = Shop::plain(600, 300, 9000);
    let terms = shop.terms(SMALL);
    let fixed = Weights::fixed(&terms);
    let fitted_to = |users: u32| {
        let held_out = Pairs::new(600, shop.held_out.iter().filter(|pair| pair.0 < users));
        Shop { log: shop.log.clone(), knowledge: shop.knowledge.clone(), held_out }.fitter(&terms).fit(None).weights
    };
    let recall_of = |weights: &Weights| recall(&shop, &terms.scorer(weights, None), None);
    assert_eq!(recall_of(&fitted_to(0)), recall_of(&fixed));
    assert!(recall_of(&fitted_to(10)) > recall_of(&fixed) - 0.01);
}

#[test]
fn nothing_depends_on_the_number_of_threads() {
    let shop = Shop::full(500, 2500, 9000);
    let [one, three] = [1, 3].map(|threads| {
        rayon::ThreadPoolBuilder::new().num_threads(threads).build().unwrap().install(|| {
            let terms = shop.terms(Size { spectrum: 40, ..SMALL });
            let (fitter, learned) = (shop.fitter(&terms), informed(&shop, 1.0));
            let fitted = fitter.fit(Some(&learned));
            let parts = fitter.contributions(&fitted.weights, Some(&learned));
            (owned(terms.scorer(&fitted.weights, Some(learned)).arrays()), fitted, parts)
        })
    });
    assert!(one == three);
}

#[test]
fn a_watcher_sees_progress_and_can_stop_the_work() {
    let shop = Shop::full(200, 100, 2000);
    let run = |watch: &mut dyn FnMut(usize, f64) -> recgraph::Result<()>| {
        let terms = Terms::count(&shop.log, &shop.knowledge, SMALL, 0, None, &mut |done| watch(0, done))?;
        Fitter::new(&terms, &shop.log, &shop.held_out, 10, 0, &mut |done| watch(1, done)).map(drop)
    };
    let mut seen = Vec::new();
    run(&mut |stage, done| {
        seen.push(stage as f64 + done);
        Ok(())
    })
    .unwrap();
    assert!(seen.is_sorted_by(|a, b| *a <= b + 1e-9) && seen.len() > 10 && seen.last() == Some(&2.0));
    for stop in [0.3, 0.8, 1.3, 1.7] {
        let result = run(&mut |stage, done| if stage as f64 + done > stop { Err(Error::Interrupted) } else { Ok(()) });
        assert!(matches!(result, Err(Error::Interrupted)));
    }
}

#[test]
fn degenerate_data_gets_finite_scores_and_full_lists() {
    let everything: Vec<_> = (0..144).map(|pair| (pair / 12, pair % 12)).collect();
    let apart: Vec<_> = (0..12).map(|user| (user, user)).collect();
    for pairs in [&[][..], &[(0, 0)], &[(0, 0), (1, 0), (1, 1)], &everything, &apart] {
        for (time, size) in [(None, Size::default()), (Some(f64::NEG_INFINITY), Size { spectrum: 0, neighbours: 0 })] {
            let likes =
                Events { pairs: Pairs::new(12, pairs.to_vec()), times: time.map(|time| vec![time; pairs.len()]) };
            let log = Log { items: 13, likes, evidence: time.iter().map(|_| Events::default()).collect() };
            let shop = Shop { log, knowledge: Knowledge::default(), held_out: Pairs::new(12, [(0, 12), (1, 12)]) };
            let terms = shop.terms(size);
            let (users, items) = terms.spectral_start(&shop.log, 8);
            assert!(users.is_finite() && items.is_finite());
            let learned = Vectors { users, items, messages: Tensor::default() };
            let fitter = shop.fitter(&terms);
            let fitted = fitter.fit(Some(&learned));
            assert!(fitted.loss.is_finite() && fitted.weights.0.values().all(|weight| weight.is_finite()));
            assert!(
                fitter.contributions(&fitted.weights, None).iter().all(|part| (part.share + part.gain).is_finite())
            );
            let scorer = Scorer::from_arrays(owned(terms.scorer(&fitted.weights, Some(learned)).arrays())).unwrap();
            for (user, history) in shop.histories().iter().enumerate() {
                assert_eq!(scorer.top(&Ask { subject: subject(user, history), hidden: &[] }, 20, None).len(), 13);
            }
            assert_eq!(scorer.similar(&[12], 20, None)[0].len(), 12);
        }
    }
}

#[test]
fn an_empty_history_gets_the_most_liked_items() {
    let shop = Shop::plain(200, 100, 2000);
    let terms = shop.terms(SMALL);
    let scorer = terms.scorer(&shop.fitter(&terms).fit(None).weights, None);
    let degrees = shop.log.likes.pairs.item_degrees(100);
    let list =
        scorer.top(&Ask { subject: Subject { user: None, history: &History::default() }, hidden: &[] }, 100, None);
    assert!(list.is_sorted_by_key(|entry| std::cmp::Reverse(degrees[entry.item as usize])));
}

#[test]
fn a_recount_with_a_few_more_pairs_keeps_most_lists() {
    let mut shop = Shop::plain(600, 300, 9000);
    let terms = shop.terms(SMALL);
    let weights = shop.fitter(&terms).fit(None).weights;
    let before = terms.scorer(&weights, None);
    let histories = shop.histories();
    shop.log.likes.pairs = shop.log.likes.pairs.union(&Pairs::new(601, (0..20).map(|item| (600, item * 10))));
    let after = Terms::count(&shop.log, &shop.knowledge, SMALL, 1, Some(&before), &mut |_| Ok(())).unwrap();
    let after = after.scorer(&weights, None);
    let kept = |history| {
        let [a, b] =
            [&before, &after].map(|scorer| scorer.top(&Ask { subject: subject(0, history), hidden: &[] }, 10, None));
        a.iter().filter(|entry| b.iter().any(|other| other.item == entry.item)).count()
    };
    assert!(histories.iter().map(kept).sum::<usize>() > 600 * 9);
}
