//! The rates and independence of the shaders' hash. The operations' tests show that this copy of it is exact.

use crate::support::assert_uniform;
use crate::support::dense::assert_near;
use crate::support::hash::Draws;

/// Keys as structured as those of a dense graph: every pair of a run of users and a run of items.
fn keys() -> impl Iterator<Item = (usize, usize)> {
    (0..400).flat_map(|user| (1000..1500).map(move |item| (user, item)))
}

#[test]
fn keys_survive_at_the_rate_asked_for() {
    for (seed, chance) in [(0, 0.0), (1, 0.01), (2, 0.5), (3, 0.8), (4, 0.95), (5, 1.0)] {
        let kept = keys().filter(|&(a, b)| Draws::new(seed, 0).keeps(a, b, chance)).count();
        let (count, chance) = (keys().count() as f64, f64::from(chance));
        assert_near("survivors", kept as f64, count * chance, 4.0 * (count * chance * (1.0 - chance)).sqrt());
    }
}

#[test]
fn neighbouring_keys_salts_and_seeds_are_independent() {
    let first = Draws::new(0, 0);
    for (what, second, [down, across]) in [
        ("the next user", first, [1, 0]),
        ("the next item", first, [0, 1]),
        ("the next of both", first, [1, 1]),
        ("the next salt", Draws::new(0, 1), [0, 0]),
        ("the next seed", Draws::new(1, 0), [0, 0]),
    ] {
        let joint = |(a, b)| (first.bits(a, b) >> 28 << 4 | second.bits(a + down, b + across) >> 28) as usize;
        assert_uniform(what, 256, keys().map(joint));
    }
}

#[test]
fn the_bytes_of_a_row_are_uniform_and_independent() {
    let draws = Draws::new(9, 2);
    for column in 0..9 {
        let byte = |row, column| usize::from(draws.byte(row, column));
        assert_uniform("a byte", 256, (0..50_000).map(|row| byte(row, column)));
        for other in column + 1..9 {
            assert_uniform(
                "two bytes",
                256,
                (0..50_000).map(|row| byte(row, column) / 16 * 16 + byte(row, other) / 16),
            );
        }
    }
}

#[test]
fn one_key_is_uniform_over_steps() {
    assert_uniform("a key", 256, (0..50_000).map(|seed| (Draws::new(seed, 3).bits(0, 0) >> 24) as usize));
}
