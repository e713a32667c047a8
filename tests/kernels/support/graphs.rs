//! Awkward graphs, and the reference for one layer of propagation.

use rand::RngExt;
use recgraph::data::{Pairs, rng};
use recgraph::ops::{BatchShape, Context, Graph};

use super::dense::{Dense, add};

/// Room for [`Edges::hubs`].
pub const HUBS: BatchShape = BatchShape { users: 100_003, items: 9, pairs: 40, negatives: 0 };

/// The rows of each interaction's user and item.
#[derive(Clone)]
pub struct Edges(pub Vec<[usize; 2]>);

impl Edges {
    /// Skewed degrees. User 1 and item 0 are heavy, and the last user and item have no edges.
    pub fn skewed(shape: &BatchShape) -> Edges {
        let (users, items, mut rng) = (shape.users - 1, shape.items - 1, rng(3, &[]));
        let all = (0..users).flat_map(|user| (0..items).map(move |item| (user, item)));
        let kept = all.filter(|&(user, item)| user == 1 || rng.random_range(0..2 + item / 4) == 0);
        Edges(kept.map(|(user, item)| [user, shape.users + item]).collect())
    }

    /// An item with 100,000 users, and others on both sides of the degrees at which a row turns heavy or is chunked.
    pub fn hubs() -> Edges {
        let degrees = [100_000, 4097, 4096, 0, 8193, 65, 64, 1, 5];
        let edges = |(item, degree)| (0..degree).map(move |user| [user + 11 * item, HUBS.users + item]);
        Edges(degrees.into_iter().enumerate().flat_map(edges).collect())
    }

    pub fn graph(&self, context: &Context) -> Graph {
        let users = context.shape.users;
        Graph::new(context, &Pairs::new(users, self.0.iter().map(|&[user, item]| (user as u32, (item - users) as u32))))
    }

    /// `Â x`, with each edge's weight multiplied by `factor(user, item)`.
    pub fn spread(&self, x: &Dense, factor: impl Fn(usize, usize) -> f64) -> Dense {
        let mut degrees = vec![0.0f64; x.rows()];
        self.0.iter().flatten().for_each(|&row| degrees[row] += 1.0);
        let mut next = Dense::zeros(x.rows(), x.width);
        for &[user, item] in &self.0 {
            let weight = factor(user, item) / (degrees[user] * degrees[item]).sqrt();
            add(&mut next[user], weight, &x[item]);
            add(&mut next[item], weight, &x[user]);
        }
        next
    }
}
