//! Parallel work that reports on the caller's thread.

use std::ops::Range;

use rayon::prelude::*;

use crate::Result;

/// Is told the share of the work that is done, often and on the caller's thread. An error stops the work.
pub type Watch<'a> = &'a mut dyn FnMut(f64) -> Result<()>;

/// A watcher for one stage of the work, which covers these `shares` of the whole.
pub(super) fn stage(watch: Watch<'_>, shares: Range<f64>) -> impl FnMut(f64) -> Result<()> {
    move |done| watch(shares.start + done * (shares.end - shares.start))
}

/// Does the tasks in waves of `per_thread` for each thread, and hands their results to `take` in order. Nothing but
/// the moments of reporting depends on the number of threads.
pub(super) fn in_waves<T: Send, R: Send>(
    tasks: Vec<T>,
    per_thread: usize,
    watch: Watch,
    work: impl Fn(T) -> R + Sync,
    mut take: impl FnMut(R),
) -> Result<()> {
    let (total, mut tasks) = (tasks.len(), tasks.into_iter());
    while tasks.len() > 0 {
        let wave: Vec<_> = tasks.by_ref().take(per_thread * rayon::current_num_threads()).collect();
        wave.into_par_iter().map(&work).collect::<Vec<_>>().into_iter().for_each(&mut take);
        watch(1.0 - tasks.len() as f64 / total as f64)?;
    }
    Ok(())
}
