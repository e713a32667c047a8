//! Finding items by what they are called.

use super::Recommendation;
use crate::run::Run;

impl Run {
    /// The `k` most popular items whose id or title holds `text`, in any case.
    pub fn find_items(&self, text: &str, k: usize) -> Vec<Recommendation<'_>> {
        let wanted = text.trim().to_lowercase();
        let named = self.served.popular().iter().map(|it| (self.items().name(it.item), self.title(it.item), it.score));
        let found = named.filter(|(id, title, _)| [id, title].iter().any(|name| name.to_lowercase().contains(&wanted)));
        (1..)
            .zip(found.take(k))
            .map(|(rank, (item, title, score))| Recommendation { rank, item, score, title })
            .collect()
    }
}
