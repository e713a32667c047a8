//! Timing single dispatches.

use std::time::Instant;

use wgpu::BufferUsages as Usage;

use super::program::Launch;
use super::{Fault, Program, Stream};
use crate::Result;

/// Dispatches that one set of queries times.
const QUERIED: usize = 1024;

impl Stream {
    /// Runs a program and returns each dispatch's seconds: by timestamp queries where the device has them, otherwise by
    /// the wall clock, which includes a round trip. Dispatches whose timestamps make no sense are run a second time.
    pub fn time(&mut self, program: &Program) -> Result<Vec<f64>> {
        self.finish()?;
        let has_timestamps = self.gpu().device.features().contains(wgpu::Features::TIMESTAMP_QUERY);
        self.guard(|stream| {
            let mut seconds = Vec::new();
            for launches in program.0.chunks(QUERIED) {
                let queried = if has_timestamps { stream.time_by_queries(launches)? } else { None };
                seconds.extend(queried.map_or_else(|| stream.time_by_clock(launches), Ok)?);
            }
            Ok(seconds)
        })
    }

    fn time_by_clock(&mut self, launches: &[Launch]) -> Result<Vec<f64>> {
        let time = |launch| {
            let start = Instant::now();
            self.record(launch);
            self.finish()?;
            Ok(start.elapsed().as_secs_f64())
        };
        launches.chunks(1).map(time).collect()
    }

    /// `None` if a timestamp was not written.
    fn time_by_queries(&mut self, launches: &[Launch]) -> Result<Option<Vec<f64>>> {
        let (gpu, count) = (self.gpu().clone(), 2 * launches.len() as u32);
        let descriptor = wgpu::QuerySetDescriptor { label: None, ty: wgpu::QueryType::Timestamp, count };
        let query_set = &gpu.device.create_query_set(&descriptor);
        for (first, launch) in (0..).step_by(2).zip(launches) {
            if !self.admit(launch.load) {
                self.submit()?;
                self.admit(launch.load);
            }
            let timestamp_writes = Some(wgpu::ComputePassTimestampWrites {
                query_set,
                beginning_of_pass_write_index: Some(first),
                end_of_pass_write_index: Some(first + 1),
            });
            // This pass has no heartbeat, which would be timed with it.
            let descriptor = wgpu::ComputePassDescriptor { label: None, timestamp_writes };
            launch.record(&mut self.encoder().begin_compute_pass(&descriptor));
        }
        // On Metal, a timestamp that is resolved before its pass has finished is zero.
        self.finish()?;
        let mut ticks = vec![[0u64; 2]; launches.len()];
        let resolved = gpu.allocate("timestamps", size_of_val(&ticks[..]), Usage::QUERY_RESOLVE | Usage::COPY_SRC);
        if gpu.options.fault != Some(Fault::ZeroTimestamps) {
            self.encoder().resolve_query_set(query_set, 0..count, &resolved, 0);
        }
        self.fetch(&resolved, 0, bytemuck::cast_slice_mut(&mut ticks))?;
        let tick = f64::from(gpu.queue.get_timestamp_period()) * 1e-9;
        // Metal marks a sample that it could not take with all ones.
        let is_sound = |start, end| 0 < start && start <= end && end < u64::MAX;
        Ok(ticks.iter().map(|&[start, end]| is_sound(start, end).then(|| (end - start) as f64 * tick)).collect())
    }
}
