//! Lists are exact, and explanations add up.

use recgraph::Tensor;
use recgraph::data::{History, Timed};
use recgraph::rank::dot;
use recgraph::score::{Ask, Scorer, Subject, Vectors};

use crate::support::{Shop, assert_close, random_vectors, sorted, subject};

#[test]
fn lists_are_the_best_of_all_scores() {
    let shop = Shop::full(61, 700, 3000);
    let mut histories = shop.histories();
    histories.push(History::default());
    let hidden = |user: usize| shop.log.likes.pairs.of(user as u32);
    let ask = |(user, history)| Ask { subject: subject(user, history), hidden: hidden(user) };
    let asks: Vec<_> = histories.iter().enumerate().map(ask).collect();
    let few: Vec<bool> = (0..700).map(|item| item % 97 == 0).collect();
    for scorer in shop.scorers() {
        for (k, allowed) in [(0, None), (1, None), (20, None), (5, Some(&few[..])), (usize::MAX, Some(&few[..]))] {
            for (ask, list) in asks.iter().zip(scorer.top_many(&asks, k, allowed)) {
                let passes = |item| !ask.hidden.contains(&item) && allowed.is_none_or(|all| all[item as usize]);
                assert_eq!(list, sorted(scorer.scores(&ask.subject), k, passes));
                assert_eq!(list, scorer.top(ask, k, allowed));
            }
        }
    }
}

#[test]
fn lists_are_exact_where_bytes_cannot_tell_items_apart() {
    // One huge column leaves the others below a step, and the vectors have every scale.
    for scale in [1e-12, 1.0, 1e12] {
        let mut vectors = random_vectors(10, 300);
        vectors.items.values.chunks_mut(16).for_each(|row| row[0] = 1000.0);
        vectors.users.values.chunks_mut(16).for_each(|row| row[1] *= 500.0);
        vectors.items.values.iter_mut().for_each(|value| *value *= scale);
        vectors.items.values[..160].fill(0.0);
        let scorer = Scorer::of_vectors(vectors);
        for user in 0..11 {
            let history = History::default();
            let ask = Ask { subject: subject(user, &history), hidden: &[] };
            assert_eq!(scorer.top(&ask, 7, None), sorted(scorer.scores(&ask.subject), 7, |_| true));
        }
    }
}

#[test]
fn learned_vectors_alone_give_dot_products_and_cosines() {
    let Vectors { users, items, messages } = random_vectors(5, 200);
    let scorer = Scorer::of_vectors(random_vectors(5, 200));
    let dots = |vector: &[f32]| (0..200).map(|item| dot(vector, items.row(item))).collect::<Vec<_>>();
    let mut history = History { likes: [3, 8].map(|item| Timed { item, time: 1.0 }).into(), evidence: Vec::new() };
    assert_eq!(scorer.scores(&subject(2, &history)), dots(users.row(2)));

    // A stranger is placed by all their messages, and a known user moves by those of their newest likes.
    history.likes[1].time = f64::INFINITY;
    let [own, old, new] = [users.row(2), messages.row(3), messages.row(8)].map(dots);
    let wanted = |of: &dyn Fn(usize) -> f32| (0..200).map(|item| f64::from(of(item))).collect::<Vec<_>>();
    let root = 2f32.sqrt();
    assert_close(&scorer.scores(&subject(2, &history)), &wanted(&|i| own[i] + new[i] / root), 1e-5, "known");
    assert_close(&scorer.scores(&subject(5, &history)), &wanted(&|i| (old[i] + new[i]) / root), 1e-5, "added");

    let length = |item: usize| dot(items.row(item), items.row(item)).sqrt();
    let all: Vec<u32> = (0..200).collect();
    for (own, list) in scorer.similar(&all, 5, None).into_iter().enumerate() {
        let cosines = dots(items.row(own)).into_iter().enumerate().map(|(i, dot)| dot / (length(own) * length(i)));
        assert_eq!(list, sorted(cosines.collect(), 5, |item| item as usize != own));
    }
    let cosine = f64::from(dots(items.row(4))[9] / (length(4) * length(9)));
    assert_close(&scorer.likeness(&[4, 9]), &[1.0, cosine, cosine, 1.0], 1e-6, "likeness");
}

#[test]
fn an_item_without_likes_is_similar_to_items_with_its_facts() {
    let shop = Shop::plain(600, 300, 9000);
    let terms = shop.terms(crate::support::SMALL);
    let scorer = terms.scorer(&shop.fitter(&terms).fit(None).weights, None);
    let facts = |item: u32| shop.knowledge.triples.iter().filter(move |triple| triple.head == item);
    let share = |a, b| facts(a).any(|x| facts(b).any(|y| (x.relation, x.tail) == (y.relation, y.tail)));
    let new: Vec<u32> = (9..300).step_by(10).collect();
    let (mut listed, mut by_chance) = (0.0, 0.0);
    for (&item, list) in new.iter().zip(scorer.similar(&new, 5, None)) {
        assert!(list.len() == 5 && list.iter().all(|entry| entry.item != item));
        listed += list.iter().filter(|entry| share(item, entry.item)).count() as f64 / 5.0;
        by_chance += (0..300).filter(|&other| other != item && share(item, other)).count() as f64 / 299.0;
    }
    assert!(listed > 2.0 * by_chance, "{listed} against {by_chance}");
}

#[test]
fn explanations_add_up_to_the_score() {
    let shop = Shop::full(40, 120, 900);
    for (scorer, has_paths) in shop.scorers().into_iter().zip([false, true, true]) {
        let mut facts_named = 0;
        for (user, history) in shop.histories().iter().enumerate().step_by(13) {
            for subject in [subject(user, history), Subject { user: None, history }] {
                let scores = scorer.scores(&subject);
                let tolerance = 1e-4 * scores.iter().fold(0.0, |most: f32, score| most.max(score.abs()));
                for (item, &score) in (0..).zip(&scores) {
                    let parts = scorer.explain(&subject, item);
                    let kind = |name| parts.by_kind.iter().find(|part| part.0 == name).map_or(0.0, |part| part.1);
                    assert_eq!(parts.score, score);
                    assert!((parts.by_kind.iter().map(|part| part.1).sum::<f32>() - score).abs() <= tolerance);
                    assert!(
                        (parts.by_item.iter().map(|part| part.1).sum::<f32>() + parts.own - score).abs() <= tolerance
                    );
                    assert!((parts.by_fact.iter().map(|part| part.1).sum::<f32>() - kind("facts")).abs() <= tolerance);
                    facts_named += parts.by_fact.len();
                }
            }
        }
        assert_eq!(facts_named > 0, has_paths);
    }
}

#[test]
fn only_constant_popularity_and_a_known_users_vector_come_from_no_item() {
    let shop = Shop::full(40, 120, 900);
    let terms = shop.terms(crate::support::SMALL);
    let scorer = terms.scorer(&recgraph::paths::Weights::fixed(&terms), Some(random_vectors(40, 120)));
    let history = &shop.log.history(0);
    for item in 0..120 {
        assert!(scorer.explain(&Subject { user: None, history }, item).own.abs() < 1e-5);
    }
    assert!(scorer.explain(&subject(0, history), 0).own.abs() > 1e-4);
}

#[test]
fn the_vectors_give_the_dense_part() {
    let shop = Shop::full(40, 120, 900);
    let history = shop.log.history(1);
    for scorer in shop.scorers() {
        let (vector, items): (_, Tensor) =
            (scorer.user_vector(&subject(1, &history)), scorer.item_vectors().into_owned());
        let dense = |item| {
            let kinds = scorer.explain(&subject(1, &history), item).by_kind.into_iter();
            kinds.filter(|part| ["spectrum", "learned"].contains(&part.0)).map(|part| f64::from(part.1)).sum()
        };
        let dots: Vec<_> = (0..120).map(|item| dot(&vector, items.row(item))).collect();
        assert_close(&dots, &(0..120).map(dense).collect::<Vec<_>>(), 1e-5, "dense part");
    }
}
