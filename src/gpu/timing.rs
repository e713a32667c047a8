//! Timing single dispatches, and how long the device has work.

use std::time::Instant;

use wgpu::BufferUsages as Usage;

use super::program::Launch;
use super::{Fault, Gpu, Program, Stream};
use crate::Result;

/// Passes that one set of queries times.
const QUERIED: usize = 2048;

/// Timestamps at both ends of each pass that a stream records.
#[derive(Default)]
pub(super) struct Clock {
    sets: Vec<wgpu::QuerySet>,
    /// For each pass, the number of its submission.
    submissions: Vec<u32>,
}

impl Clock {
    /// Where the next pass writes its timestamps.
    pub fn next(&mut self, gpu: &Gpu, submission: u32) -> wgpu::ComputePassTimestampWrites<'_> {
        let first = 2 * (self.submissions.len() % QUERIED) as u32;
        if first == 0 {
            let (ty, count) = (wgpu::QueryType::Timestamp, 2 * QUERIED as u32);
            self.sets.push(gpu.device.create_query_set(&wgpu::QuerySetDescriptor { label: None, ty, count }));
        }
        self.submissions.push(submission);
        wgpu::ComputePassTimestampWrites {
            query_set: &self.sets[self.sets.len() - 1],
            beginning_of_pass_write_index: Some(first),
            end_of_pass_write_index: Some(first + 1),
        }
    }
}

/// When one pass ran, in seconds on the device's clock.
struct Span {
    submission: u32,
    start: f64,
    end: f64,
}

impl Stream {
    /// Runs a program and returns each dispatch's seconds: by timestamp queries where the device has them, otherwise by
    /// the wall clock, which includes a round trip. If the timestamps make no sense, it is run a second time.
    pub fn time(&mut self, program: &Program) -> Result<Vec<f64>> {
        self.start_clock()?;
        self.guard(|stream| {
            if stream.clock.is_some() {
                for launch in &program.0 {
                    if !stream.admit(launch.load) {
                        // The submission's own heartbeat is no dispatch of the program.
                        let clock = stream.clock.take();
                        stream.submit()?;
                        stream.clock = clock;
                        stream.admit(launch.load);
                    }
                    // This pass has no heartbeat, which would be timed with it.
                    stream.pass([launch]);
                }
            }
            match stream.spans()? {
                Some(spans) => Ok(spans.iter().map(|span| span.end - span.start).collect()),
                None => program.0.chunks(1).map(|launch| stream.time_by_host(launch)).collect(),
            }
        })
    }

    /// Waits for everything queued, and starts timing what follows, if the device has timestamp queries.
    pub fn start_clock(&mut self) -> Result<()> {
        self.finish()?;
        self.clock = self.gpu().device.features().contains(wgpu::Features::TIMESTAMP_QUERY).then(Clock::default);
        Ok(())
    }

    /// The seconds since [`Stream::start_clock`] in which the device was at work on a submission, if it can tell.
    pub fn busy_seconds(&mut self) -> Result<Option<f64>> {
        let sum = |spans: Vec<Span>| {
            let submissions = spans.chunk_by(|a, b| a.submission == b.submission);
            submissions.map(|passes| passes[passes.len() - 1].end - passes[0].start).sum()
        };
        Ok(self.guard(Stream::spans)?.map(sum))
    }

    fn time_by_host(&mut self, launch: &[Launch]) -> Result<f64> {
        let start = Instant::now();
        self.record(launch);
        self.finish()?;
        Ok(start.elapsed().as_secs_f64())
    }

    /// Stops the clock. `None` if it was not running, or if a timestamp was not written.
    fn spans(&mut self) -> Result<Option<Vec<Span>>> {
        let Some(Clock { sets, submissions }) = self.clock.take() else { return Ok(None) };
        // On Metal, a timestamp that is resolved before its pass has finished is zero.
        self.finish()?;
        let (gpu, mut ticks) = (self.gpu().clone(), vec![[0u64; 2]; submissions.len()]);
        for (set, ticks) in sets.iter().zip(ticks.chunks_mut(QUERIED)) {
            let resolved = gpu.allocate("timestamps", size_of_val(ticks), Usage::QUERY_RESOLVE | Usage::COPY_SRC);
            if gpu.options.fault != Some(Fault::ZeroTimestamps) {
                self.encoder().resolve_query_set(set, 0..2 * ticks.len() as u32, &resolved, 0);
            }
            self.fetch(&resolved, 0, bytemuck::cast_slice_mut(ticks))?;
        }
        let (tick, origin) = (f64::from(gpu.queue.get_timestamp_period()) * 1e-9, ticks.first().map_or(0, |t| t[0]));
        let seconds = |ticks: u64| ticks.saturating_sub(origin) as f64 * tick;
        let span = |(&[start, end], submission): (&[u64; 2], u32)| {
            // Metal marks a sample that it could not take with all ones.
            let is_sound = 0 < start && start <= end && end < u64::MAX;
            is_sound.then(|| Span { submission, start: seconds(start), end: seconds(end) })
        };
        Ok(ticks.iter().zip(submissions).map(span).collect())
    }
}
