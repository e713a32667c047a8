//! Carrying learned vectors over to pairs that they were not trained on.

use crate::Tensor;
use crate::data::{Log, Pairs};
use crate::score::Vectors;

/// Splits a model's final vectors, which are users over items.
pub(crate) fn split_vectors(finals: &Tensor, messages: Tensor, users: usize) -> Vectors {
    let (user_values, item_values) = finals.values.split_at(users * finals.width);
    let table = |values: &[f32]| Tensor { width: finals.width, values: values.to_vec() };
    Vectors { users: table(user_values), items: table(item_values), messages }
}

fn add_row(table: &mut Tensor, row: u32, values: &[f32], scale: f32) {
    let width = table.width;
    table.values[row as usize * width..][..width].iter_mut().zip(values).for_each(|(sum, value)| *sum += scale * value);
}

fn clear_row(table: &mut Tensor, row: u32) {
    let width = table.width;
    table.values[row as usize * width..][..width].fill(0.0);
}

fn scale(degree: usize) -> f32 {
    (degree.max(1) as f32).sqrt().recip()
}

/// The vectors that were trained on `before`, brought up to the likes in `now` without training.
///
/// A user's vector is their own part plus the messages of their items, so the messages are exchanged and the own part
/// stays. An item with its first likes gets one step of propagation from its users.
pub(crate) fn carried(trained: &Vectors, before: &Pairs, now: &Log) -> Vectors {
    let likes = &now.likes.pairs;
    let grown = |table: &Tensor, rows: usize| {
        let mut table = table.clone();
        table.values.resize(rows * table.width, 0.0);
        table
    };
    let mut users = grown(&trained.users, likes.users());
    let mut items = grown(&trained.items, now.items);
    let mut messages = grown(&trained.messages, now.items);

    let old_degrees = before.item_degrees(now.items);
    let degrees = likes.item_degrees(now.items);
    // An item stays without a vector for as long as all of its users are new too.
    let has_vector = |item: usize| old_degrees[item] > 0 && items.row(item).iter().any(|&value| value != 0.0);
    let first_liked: Vec<_> = (0..now.items).map(|item| degrees[item] > 0 && !has_vector(item)).collect();
    let is_first_liked = |item: u32| first_liked[item as usize];
    for item in (0..now.items as u32).filter(|&item| is_first_liked(item)) {
        clear_row(&mut items, item);
        clear_row(&mut messages, item);
    }
    for (user, item) in likes.iter().filter(|&(user, item)| is_first_liked(item) && !before.of(user).is_empty()) {
        let item_scale = scale(degrees[item as usize] as usize);
        let edge = scale(likes.of(user).len()) * item_scale;
        add_row(&mut items, item, users.row(user as usize), edge);
        add_row(&mut messages, item, users.row(user as usize), edge * item_scale);
    }

    for user in (0..likes.users() as u32).filter(|&user| before.of(user) != likes.of(user)) {
        let (had, has) = (before.of(user), likes.of(user));
        if had.is_empty() {
            clear_row(&mut users, user);
        }
        had.iter().for_each(|&item| add_row(&mut users, user, trained.messages.row(item as usize), -scale(had.len())));
        has.iter().for_each(|&item| add_row(&mut users, user, messages.row(item as usize), scale(has.len())));
    }
    Vectors { users, items, messages }
}
