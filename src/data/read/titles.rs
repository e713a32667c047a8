//! Titles, and their words as facts.

use super::graph::Graph;
use crate::Result;
use crate::data::knowledge::scoped;
use crate::data::{Dataset, Ids};

/// The relation between an item and a word of its title.
pub(super) const WORD: &str = "word";
/// Words that would tie unrelated items together.
const FILLERS: [&str; 14] = ["an", "and", "at", "by", "for", "from", "in", "is", "it", "of", "on", "the", "to", "with"];

/// `text` on one line, with single spaces.
pub(super) fn tidy(text: &str) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join(" ")
}

/// The distinct words of a title, in lower case.
pub(super) fn words(title: &str) -> Vec<String> {
    let words = title.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 1).map(str::to_lowercase);
    let mut words: Vec<String> = words.filter(|word| !FILLERS.contains(&word.as_str())).collect();
    words.sort_unstable();
    words.dedup();
    words
}

/// Gives the items that have no title the one in `line_titles`, which pairs ids with titles from the interactions.
/// Then each word that two items share becomes a fact, if the recipe says so.
pub(super) fn finish(line_titles: Vec<(String, String)>, graph: &mut Graph, data: &mut Dataset) -> Result<()> {
    data.titles.resize(data.items.len(), String::new());
    for (id, title) in line_titles {
        if let Some(item) = data.items.index(&id).filter(|&item| data.titles[item as usize].is_empty()) {
            data.titles[item as usize] = tidy(&title);
        }
    }
    if data.titles.iter().all(String::is_empty) {
        data.titles.clear();
    }
    if !data.recipe.title_words {
        return Ok(());
    }
    let (mut vocabulary, mut uses) = (Ids::default(), Vec::new());
    for (item, title) in data.titles.iter().enumerate() {
        uses.extend(words(title).iter().map(|word| (vocabulary.insert(word), item as u32)));
    }
    uses.sort_unstable();
    for shared in uses.chunk_by(|a, b| a.0 == b.0).filter(|shared| shared.len() > 1) {
        let tail = graph.entity(&scoped(WORD, vocabulary.name(shared[0].0)));
        shared.iter().try_for_each(|&(_, item)| graph.add("the titles", item, WORD, tail))?;
    }
    Ok(())
}
