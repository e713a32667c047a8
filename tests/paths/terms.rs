//! Each term by itself, against its formula in docs/paths.md, computed naively in f64.

use faer::{Mat, Side};
use recgraph::data::{Events, Knowledge, Log, Pairs, Triple};
use recgraph::paths::{Size, Terms, Weights};
use recgraph::score::Scorer;

use crate::support::{Shop, assert_close, random_vectors, subject};

const USERS: usize = 70;
const ITEMS: usize = 50;
/// Every neighbour is kept, and the spectrum has so many columns to spare that it converges.
const SIZE: Size = Size { spectrum: 8, neighbours: ITEMS };

fn dense(pairs: &Pairs) -> Mat<f64> {
    Mat::from_fn(USERS, ITEMS, |user, item| f64::from(pairs.contains(user as u32, item as u32)))
}

fn only(weights: &[(&str, f64)]) -> Weights {
    Weights(weights.iter().map(|&(name, weight)| (name.into(), weight)).collect())
}

/// The formulas, over dense matrices.
struct Naive {
    shop: Shop,
    likes: Mat<f64>,
    events: Mat<f64>,
    /// Each fact that two items share: its relation, and its items.
    facts: Vec<(u32, Vec<usize>)>,
}

impl Naive {
    fn new() -> Naive {
        let shop = Shop::full(USERS, ITEMS, 600);
        let likes = &shop.log.likes.pairs;
        let mut facts = std::collections::BTreeMap::<_, Vec<usize>>::new();
        for Triple { head, relation, tail } in &shop.knowledge.triples {
            facts.entry((*relation, *tail)).or_default().push(*head as usize);
        }
        let facts = facts.into_iter().filter(|fact| fact.1.len() > 1).map(|(key, items)| (key.0, items)).collect();
        Naive { likes: dense(likes), events: dense(&likes.union(&shop.log.evidence[0].pairs)), facts, shop }
    }

    fn kind(&self, events: usize) -> &Events {
        if events == 0 { &self.shop.log.likes } else { &self.shop.log.evidence[events - 1] }
    }

    fn is_new(&self, item: usize) -> bool {
        self.events.col(item).sum() == 0.0
    }

    /// `own` of an item with events. A new item borrows it through its facts.
    fn of_item(&self, item: usize, own: impl Fn(usize) -> f64) -> f64 {
        if !self.is_new(item) {
            return own(item);
        }
        let (mut sum, mut total) = (0.0, 0.0);
        for (_, items) in self.facts.iter().filter(|fact| fact.1.contains(&item)) {
            let lent: Vec<f64> = items.iter().filter(|&&other| !self.is_new(other)).map(|&other| own(other)).collect();
            if !lent.is_empty() {
                sum += lent.iter().sum::<f64>() / (lent.len() as f64).powf(1.5);
                total += (lent.len() as f64).powf(-0.5);
            }
        }
        if total > 0.0 { sum / total } else { 0.0 }
    }

    /// An item's trait, by its name.
    fn of_trait(&self, name: &str, item: usize) -> f64 {
        let Some((events, percent)) = name.strip_prefix("lift ").map(pair) else {
            let degree = || self.of_item(item, |item| self.likes.col(item).sum().ln_1p());
            return if name == "new" { f64::from(self.is_new(item)) } else { degree() };
        };
        let (pairs, times) = (&self.kind(events).pairs, self.kind(events).times.as_ref().unwrap());
        let span = percent as f64 / 100.0 * times.len() as f64;
        let weight = |&time: &f64| if percent == 0 { 1.0 } else { (-(later(times, time) + 0.5) / span).exp() };
        let weights: Vec<f64> = times.iter().map(weight).collect();
        self.of_item(item, |item| {
            let own: f64 =
                pairs.items().iter().zip(&weights).filter(|pair| *pair.0 as usize == item).map(|pair| pair.1).sum();
            let count = own * times.len() as f64 / weights.iter().sum::<f64>();
            ((1.0 + count) / (1.0 + self.likes.col(item).sum())).ln()
        })
    }

    /// A user's items and their weights under a lens.
    fn history(&self, user: usize, (events, span): (usize, usize)) -> Vec<(usize, f64)> {
        let (items, times): (Vec<_>, Vec<_>) =
            self.kind(events).of(user as u32).map(|e| (e.item as usize, e.time)).unzip();
        let weight = |&time: &f64| if span == 0 { 1.0 } else { (1.0 + later(&times, time) / span as f64).powi(-2) };
        let mean = times.iter().map(weight).sum::<f64>() / times.len() as f64;
        items.into_iter().zip(times.iter().map(|time| weight(time) / mean)).collect()
    }

    fn through_users(pairs: &Mat<f64>, layer: &str) -> Mat<f64> {
        let degree = |item: usize| pairs.col(item).sum().max(1.0);
        let a: f64 = layer.split_once('=').unwrap().1.parse().unwrap();
        Mat::from_fn(ITEMS, ITEMS, |j, i| {
            let common = (0..USERS).filter(|&user| i != j && pairs[(user, j)] * pairs[(user, i)] > 0.0);
            let sum: f64 = common.map(|user| pairs.row(user).sum().powf(-a)).sum();
            degree(i).powf(-0.25) * if layer.starts_with("root") { degree(j).powf(0.25) * sum.sqrt() } else { sum }
        })
    }

    fn through_facts(&self, a: &str, relations: &str) -> Mat<f64> {
        let a: f64 = a[2..].parse().unwrap();
        let relation =
            relations.strip_prefix("relation ").map(|name| self.shop.knowledge.relations.index(name).unwrap());
        let count = |item: usize| self.facts.iter().filter(|fact| fact.1.contains(&item)).count().max(1) as f64;
        Mat::from_fn(ITEMS, ITEMS, |j, i| {
            let wanted = self.facts.iter().filter(|fact| relation.is_none_or(|relation| relation == fact.0));
            let shared = wanted.filter(|fact| fact.1.contains(&j) && fact.1.contains(&i));
            shared.map(|fact| (fact.1.len() as f64).powf(-a)).sum::<f64>() / (count(j) * count(i)).sqrt()
        })
    }

    fn through_spectrum(&self, band: &str) -> Mat<f64> {
        let root = |item: usize| (self.likes.col(item).sum() + 10.0).sqrt();
        let entry = |user: usize, item: usize| {
            self.likes[(user, item)] / (self.likes.row(user).sum() + 10.0).sqrt() / root(item)
        };
        let normalised = Mat::from_fn(USERS, ITEMS, entry);
        let eigen = (normalised.transpose() * &normalised).self_adjoint_eigen(Side::Lower).unwrap();
        let edges = [0, 0, 1, 2, 4, 8];
        let (first, last) =
            band.strip_prefix("band ").map_or((0, 4), |band| (band.parse().unwrap(), band.parse().unwrap()));
        let column = |column: usize| ITEMS - 1 - edges[first] - column;
        let own = |item: usize, at| self.of_item(item, |item| eigen.U()[(item, column(at))] * root(item));
        let table = Mat::from_fn(ITEMS, edges[last + 1] - edges[first], own);
        &table * table.transpose()
    }

    /// Every user's scores from the term with this name.
    fn scores(&self, name: &str) -> Vec<f64> {
        let fields: Vec<_> = name.split(", ").collect();
        let (group, lens, b) = (fields[0], pair(&fields[1][5..]), fields[2][2..].parse::<f64>().unwrap());
        let paths = match group {
            "likes" => Naive::through_users(&self.likes, fields[3]),
            "events" => Naive::through_users(&self.events, fields[3]),
            "repeat" => Mat::identity(ITEMS, ITEMS),
            "facts" | "new facts" => self.through_facts(fields[3], fields[4]),
            "spectrum" => self.through_spectrum(fields[3]),
            _ => {
                let (which, power) = fields[3].split_once(" to ").unwrap();
                let lift = |item| if which == "degree" { 0.0 } else { self.of_trait(which, item) };
                let count = |i| ((self.of_trait("degree", i) + lift(i)) * power.parse::<f64>().unwrap()).exp();
                let counts: Vec<_> = (0..ITEMS).map(count).collect();
                Mat::from_fn(ITEMS, ITEMS, |_, i| counts[i])
            }
        };
        let degree = |j| if group == "events" { self.events.col(j).sum() } else { self.of_trait("degree", j).exp_m1() };
        let sources: Vec<_> = (0..ITEMS).map(|j| degree(j).max(1.0).powf(-b)).collect();
        let mut scores = Vec::new();
        for user in 0..USERS {
            let all = (0..ITEMS).filter(|&j| self.events[(user, j)] > 0.0).map(|j| (j, 1.0));
            let history = if group.ends_with("popular") { all.collect() } else { self.history(user, lens) };
            scores.extend((0..ITEMS).map(|i| match () {
                _ if group != "spectrum" && group.starts_with("new") != self.is_new(i) => 0.0,
                _ if self.is_new(i) && !self.facts.iter().any(|fact| fact.1.contains(&i)) => 0.0,
                _ if name.ends_with("constant") => paths[(0, i)],
                _ => history.iter().map(|&(j, weight)| weight * sources[j] * paths[(j, i)]).sum(),
            }));
        }
        scores
    }

    fn actual(&self, scorer: &Scorer) -> Vec<f32> {
        self.shop
            .histories()
            .iter()
            .enumerate()
            .flat_map(|(user, history)| scorer.scores(&subject(user, history)))
            .collect()
    }
}

fn pair(text: &str) -> (usize, usize) {
    let (first, second) = text.split_once(':').unwrap();
    (first.parse().unwrap(), second.parse().unwrap())
}

/// How many of the `times` are after `time`, which is one of them. The others at that time count half.
fn later(times: &[f64], time: f64) -> f64 {
    times.iter().map(|&other| f64::from(other > time) + f64::from(other == time) / 2.0).sum::<f64>() - 0.5
}

/// Terms whose spectrum has converged, by counting again from each earlier one.
fn converged(shop: &Shop) -> Terms {
    (0..300).fold(shop.terms(SIZE), |terms, _| {
        let earlier = terms.scorer(&Weights::default(), None);
        Terms::count(&shop.log, &shop.knowledge, SIZE, 0, Some(&earlier), &mut |_| Ok(())).unwrap()
    })
}

#[test]
fn every_term_matches_its_formula() {
    let naive = Naive::new();
    let terms = converged(&naive.shop);
    let mut groups = std::collections::BTreeSet::new();
    for name in Weights::fixed(&terms).0.keys().filter(|name| name.contains("lens") && !name.starts_with("learned")) {
        let (got, wanted) = (naive.actual(&terms.scorer(&only(&[(name, 1.0)]), None)), naive.scores(name));
        if wanted.iter().all(|&score| score == 0.0) {
            assert!(got.iter().all(|&score| score == 0.0), "{name}");
        } else {
            assert_close(&got, &wanted, if name.starts_with("spectrum") { 2e-3 } else { 1e-5 }, name);
            groups.insert(name.split(',').next().unwrap().to_owned());
        }
    }
    assert_eq!(groups.len(), 8, "{groups:?}");
}

#[test]
fn every_trait_scales_its_groups_scores() {
    let naive = Naive::new();
    let terms = naive.shop.terms(SIZE);
    let fixed = Weights::fixed(&terms);
    for name in fixed.0.keys().filter(|name| !name.starts_with("learned")) {
        let Some((group, which)) = name.split_once(", gain by ") else { continue };
        let own = fixed.0.keys().filter(|name| name.starts_with(&format!("{group}, lens")));
        let mut weights: Vec<_> = own.map(|name| (&name[..], 1.0)).collect();
        let plain = naive.actual(&terms.scorer(&only(&weights), None));
        weights.push((name, 0.5));
        let gains: Vec<_> = (0..ITEMS).map(|item| (0.5 * naive.of_trait(which, item)).exp()).collect();
        let wanted: Vec<_> =
            plain.iter().zip(gains.iter().cycle()).map(|(&score, gain)| f64::from(score) * gain).collect();
        assert_close(&naive.actual(&terms.scorer(&only(&weights), None)), &wanted, 1e-5, name);
    }
}

#[test]
fn the_learned_terms_match_their_formula() {
    let naive = Naive::new();
    let (terms, vectors) = (naive.shop.terms(SIZE), random_vectors(USERS, ITEMS));
    let dot = |a: &[f32], b: &[f32]| a.iter().zip(b).map(|(a, b)| f64::from(a * b)).sum::<f64>();
    let mean_length = vectors.items.values.chunks(16).map(|row| dot(row, row).sqrt()).sum::<f64>() / ITEMS as f64;
    let paths = Naive::through_users(&naive.likes, "a=0.5");
    let strength = |j: usize| paths.row(j).norm_l2() / naive.likes.col(j).sum().max(1.0).sqrt();
    for size in 0..3 {
        let mut wanted = Vec::new();
        for (user, own) in vectors.users.values.chunks(16).enumerate() {
            let strengths = || (0..ITEMS).filter(|&j| naive.events[(user, j)] > 0.0).map(strength);
            let size =
                [strengths().sum(), strengths().map(|strength| strength * strength).sum::<f64>().sqrt(), 1.0][size];
            let score = |i| f64::from(!naive.is_new(i)) * dot(own, vectors.items.row(i));
            wanted.extend((0..ITEMS).map(|i| size * score(i) / (dot(own, own).sqrt() * mean_length)));
        }
        let name = format!("learned, lens 0:0, b=0, size {size}");
        assert_close(&naive.actual(&terms.scorer(&only(&[(&name, 1.0)]), Some(vectors.clone()))), &wanted, 1e-5, &name);
    }
}

/// The scores of the only term `name`, for someone who likes only `item`.
fn row(terms: &Terms, name: &str, item: u32) -> Vec<f32> {
    let history = Log { items: 0, likes: Events { pairs: Pairs::new(1, [(0, item)]), times: None }, evidence: vec![] };
    terms.scorer(&only(&[(name, 1.0)]), None).scores(&subject(0, &history.history(0)))
}

#[test]
fn an_item_keeps_its_best_neighbours() {
    let shop = Shop::plain(USERS, ITEMS, 600);
    let (few, all) = (shop.terms(Size { neighbours: 5, ..SIZE }), shop.terms(SIZE));
    for item in 0..ITEMS as u32 {
        let [few, all] = [&few, &all].map(|terms| row(terms, "likes, lens 0:0, b=1, a=1", item));
        let kept = |scores: Vec<f32>| {
            let mut scores: Vec<_> = scores.into_iter().filter(|&score| score > 0.0).collect();
            scores.sort_by(|a, b| b.total_cmp(a));
            scores
        };
        assert_eq!(kept(few), kept(all).into_iter().take(5).collect::<Vec<_>>());
    }
}

#[test]
fn heavy_users_and_hub_facts_are_bounded() {
    // One user likes 3,000 items. Each item has 40 facts that all items have, and one that two have.
    let likes = Events { pairs: Pairs::new(1, (0..3000).map(|item| (0, item))), times: None };
    let facts = |head: u32| {
        (0..41).map(move |at| Triple { head, relation: 0, tail: 3000 + if at < 40 { at } else { 40 + head / 2 } })
    };
    let triples = (0..3000).flat_map(facts).collect();
    let knowledge = Knowledge { relations: ["tag"].into_iter().collect(), triples, ..Knowledge::default() };
    let shop = Shop { log: Log { items: 3000, likes, evidence: Vec::new() }, knowledge, held_out: Pairs::empty(1) };
    let terms = shop.terms(Size { neighbours: 3000, ..SIZE });
    let reached = |item| row(&terms, "likes, lens 0:0, b=1, a=0", item).iter().filter(|&&score| score > 0.0).count();
    let reached: Vec<_> = (0..8).map(reached).collect();
    assert!(reached.contains(&999) && reached.iter().all(|count| [0, 999].contains(count)), "{reached:?}");

    let history = shop.log.history(0);
    let named = terms.scorer(&Weights::fixed(&terms), None).explain(&subject(0, &history), 7).by_fact;
    assert!(named.len() < 20 && named.iter().any(|(fact, _)| fact.node == 3043), "{}", named.len());
}

#[test]
fn the_spectral_start_is_of_unit_length_and_knows_the_likes() {
    let shop = Shop::plain(USERS, ITEMS, 600);
    let (users, items) = shop.terms(SIZE).spectral_start(&shop.log, 16);
    let dot = recgraph::rank::dot;
    assert_eq!((users.rows(), items.rows()), (USERS, ITEMS));
    assert!(users.values.chunks(16).chain(items.values.chunks(16)).all(|row| (dot(row, row) - 1.0).abs() < 1e-5));
    let mean = |pairs: &Pairs| {
        pairs.iter().map(|(user, item)| dot(users.row(user as usize), items.row(item as usize))).sum::<f32>()
            / pairs.len() as f32
    };
    let all = Pairs::new(USERS, (0..USERS as u32).flat_map(|user| (0..ITEMS as u32).map(move |item| (user, item))));
    assert!(mean(&shop.log.likes.pairs) > mean(&all) + 0.2);
}
