//! Small data with every feature, and scorers for it.

use rand::RngExt;
use recgraph::Tensor;
use recgraph::data::{Events, History, Knowledge, Log, Pairs, generate, rng};
use recgraph::paths::{Fitter, Size, Terms, Weights};
use recgraph::score::{Scored, Scorer, Subject, Vectors};

pub struct Shop {
    pub log: Log,
    pub knowledge: Knowledge,
    pub held_out: Pairs,
}

impl Shop {
    /// Clustered likes and facts. A fifth of the pairs is held out, and so is every pair of each tenth item.
    pub fn plain(users: usize, items: usize, pairs: usize) -> Shop {
        let data = generate(users, items, pairs, 3, 1);
        let mut rng = rng(2, &[]);
        let (held, kept): (Vec<_>, Vec<_>) =
            data.train.iter().partition(|pair| pair.1 % 10 == 9 || rng.random_bool(0.2));
        let likes = Events { pairs: Pairs::new(users, kept), times: None };
        Shop {
            log: Log { items, likes, evidence: Vec::new() },
            knowledge: data.knowledge,
            held_out: Pairs::new(users, held),
        }
    }

    /// The same with times, of which many are equal, and with views of some held-out items and of some others.
    pub fn full(users: usize, items: usize, pairs: usize) -> Shop {
        let mut shop = Shop::plain(users, items, pairs);
        let mut rng = rng(3, &[]);
        let mut views: Vec<_> = shop.held_out.iter().filter(|_| rng.random_bool(0.5)).collect();
        views.extend((0..pairs / 4).map(|_| (rng.random_range(0..users as u32), rng.random_range(0..items as u32))));
        views.retain(|view| view.1 % 20 != 9);
        shop.log.evidence.push(Events { pairs: Pairs::new(users, views), times: None });
        for events in [&mut shop.log.likes, &mut shop.log.evidence[0]] {
            events.times = Some((0..events.pairs.len()).map(|_| f64::from(rng.random_range(0..40))).collect());
        }
        shop
    }

    pub fn terms(&self, size: Size) -> Terms {
        Terms::count(&self.log, &self.knowledge, size, 0, None, &mut |_| Ok(())).unwrap()
    }

    pub fn fitter(&self, terms: &Terms) -> Fitter {
        Fitter::new(terms, &self.log, &self.held_out, 10, 0, &mut |_| Ok(())).unwrap()
    }

    pub fn histories(&self) -> Vec<History> {
        (0..self.log.likes.pairs.users() as u32).map(|user| self.log.history(user)).collect()
    }

    /// Learned vectors alone, paths alone, and their blend. The blend's vectors lack the last users and items.
    pub fn scorers(&self) -> [Scorer; 3] {
        let (users, items) = (self.log.likes.pairs.users(), self.log.items);
        let terms = self.terms(SMALL);
        let mut weights = Weights::fixed(&terms);
        let mut rng = rng(4, &[]);
        weights.0.values_mut().for_each(|weight| *weight += rng.random_range(-0.05..0.05));
        let blend = terms.scorer(&weights, Some(random_vectors(users - 3, items - 3)));
        [Scorer::of_vectors(random_vectors(users, items)), terms.scorer(&weights, None), blend]
    }
}

pub const SMALL: Size = Size { spectrum: 20, neighbours: 30 };

pub fn random_vectors(users: usize, items: usize) -> Vectors {
    let mut rng = rng(5, &[]);
    let mut table = |rows| Tensor { width: 16, values: (0..rows * 16).map(|_| rng.random_range(-1.0..1.0)).collect() };
    Vectors { users: table(users), items: table(items), messages: table(items) }
}

pub fn subject(user: usize, history: &History) -> Subject<'_> {
    Subject { user: Some(user as u32), history }
}

/// The best `k` of the items that pass, by sorting them all.
pub fn sorted(scores: Vec<f32>, k: usize, passes: impl Fn(u32) -> bool) -> Vec<Scored> {
    let mut all: Vec<_> = (0..).zip(scores).map(|(item, score)| Scored { item, score }).collect();
    all.retain(|entry| passes(entry.item));
    all.sort_by(Scored::best_first);
    all.truncate(k);
    all
}

/// Asserts that the values differ by at most `tolerance` of the largest, which is not 0.
#[track_caller]
pub fn assert_close(got: &[f32], wanted: &[f64], tolerance: f64, what: &str) {
    let largest = wanted.iter().fold(0.0, |most: f64, value| most.max(value.abs()));
    assert!(largest > 0.0 && got.len() == wanted.len(), "{what} has nothing to compare");
    for (at, (&got, wanted)) in got.iter().zip(wanted).enumerate() {
        assert!((f64::from(got) - wanted).abs() <= tolerance * largest, "{what}, at {at}: {got}, not {wanted}");
    }
}
