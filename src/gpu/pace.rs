//! How far the host may run ahead of the device.
//!
//! Submissions are sized for the slowest adapter, so a fast one finishes each in about a millisecond, and would idle
//! whenever the host paused for longer. A slow one must have little queued, because an interrupted program waits for all
//! of it. So the host keeps as much work in flight as the device has just been seen to finish in [`AHEAD`].

use std::collections::VecDeque;
use std::ops::RangeInclusive;
use std::time::{Duration, Instant};

const AHEAD: Duration = Duration::from_millis(50);

/// The submissions in flight, each named by a `T`, and those that finished lately.
pub(super) struct Pace<T> {
    /// How many may always be in flight, and how many at most.
    limits: RangeInclusive<usize>,
    /// Each with its load, oldest first.
    in_flight: VecDeque<(T, f64)>,
    /// When each was seen to be finished, and its load.
    finished: VecDeque<(Instant, f64)>,
}

impl<T> Pace<T> {
    /// A `software` adapter shares its cores with the host, so a longer queue gains it nothing.
    pub fn new(software: bool) -> Pace<T> {
        Pace { limits: if software { 1..=1 } else { 2..=32 }, in_flight: VecDeque::new(), finished: VecDeque::new() }
    }

    pub fn len(&self) -> usize {
        self.in_flight.len()
    }

    pub fn push(&mut self, submission: T, load: f64) {
        self.in_flight.push_back((submission, load));
    }

    pub fn oldest(&self) -> Option<&T> {
        self.in_flight.front().map(|(submission, _)| submission)
    }

    /// Notes that the oldest submission has finished.
    pub fn retire(&mut self, now: Instant) {
        self.finished.retain(|&(when, _)| now - when < AHEAD);
        self.finished.extend(self.in_flight.pop_front().map(|(_, load)| (now, load)));
    }

    /// Whether the host should wait for the oldest submission.
    pub fn is_ahead(&self, now: Instant) -> bool {
        let queued: f64 = self.in_flight.iter().map(|(_, load)| load).sum();
        let done: f64 = self.finished.iter().filter(|&&(when, _)| now - when < AHEAD).map(|(_, load)| load).sum();
        self.len() > *self.limits.end() || (self.len() > *self.limits.start() && queued > done)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Feeds a simulated device 200 submissions that each take `millis`, and returns the most that were left in flight.
    fn deepest(pace: &mut Pace<()>, now: &mut Instant, load: f64, millis: u64) -> usize {
        let mut submit = |_| {
            pace.push((), load);
            while pace.is_ahead(*now) {
                *now += Duration::from_millis(millis);
                pace.retire(*now);
            }
            pace.len()
        };
        (0..200).map(&mut submit).max().unwrap()
    }

    #[test]
    fn the_queue_follows_the_speed_of_the_device() {
        let depth = |software, millis| deepest(&mut Pace::new(software), &mut Instant::now(), 1.0, millis);
        assert_eq!([250, 5, 1].map(|millis| depth(false, millis)), [2, 10, 32]);
        assert_eq!(depth(true, 1), 1);
    }

    #[test]
    fn quick_light_work_does_not_let_heavy_work_pile_up() {
        let (mut pace, mut now) = (Pace::new(false), Instant::now());
        assert_eq!(deepest(&mut pace, &mut now, 0.004, 1), 32);
        assert_eq!(deepest(&mut pace, &mut now, 1.0, 250), 2);
    }
}
