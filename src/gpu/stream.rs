//! Submitting work: short submissions, a few in flight, each of them accounted for.

use std::ops::Range;
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use bytemuck::Pod;
use wgpu::BufferUsages as Usage;

use super::pace::Pace;
use super::program::Launch;
use super::timing::Clock;
use super::{Buffer, Dispatch, Fault, Gpu, Program, Shader};
use crate::Result;

const HEARTBEAT: Shader = Shader { name: "heartbeat", source: include_str!("../../shaders/heartbeat.wgsl") };
/// The least share of a submission that a dispatch counts for, so that tiny ones still reach the device promptly.
const LEAST_LOAD: f64 = 1.0 / 256.0;
/// Transfers go through staging memory in pieces of this size.
const PIECE: usize = 32 << 20;
/// Submissions last well under a second; one that takes this long has hung.
const PATIENCE: Duration = Duration::from_secs(120);

/// An ordered queue of uploads, programs and reads. Only reads wait for the device.
pub struct Stream {
    gpu: Gpu,
    encoder: Option<wgpu::CommandEncoder>,
    load: f64,
    belt: wgpu::util::StagingBelt,
    in_flight: Pace<wgpu::SubmissionIndex>,
    /// Where downloads land. It is kept, because drivers are slow to allocate memory that the host can read.
    readback: Option<wgpu::Buffer>,
    submitted: u32,
    /// Passes recorded. Each ends with `heartbeat`, which counts it in `beats`.
    passes: u32,
    passes_submitted: u32,
    beats: Buffer,
    heartbeat: Arc<Program>,
    pub(super) clock: Option<Clock>,
}

impl Gpu {
    /// A new stream on this device.
    pub fn stream(&self) -> Result<Stream> {
        let beats = Buffer::zeros("heartbeats", 4);
        let heartbeat = self.compile(&[Dispatch::new(HEARTBEAT, "beat").bind("beats", &beats)])?;
        let belt = wgpu::util::StagingBelt::new(self.device.clone(), 1 << 20);
        Ok(Stream {
            gpu: self.clone(),
            encoder: None,
            load: 0.0,
            belt,
            in_flight: Pace::new(self.profile.software),
            readback: None,
            submitted: 0,
            passes: 0,
            passes_submitted: 0,
            beats,
            heartbeat: Arc::new(heartbeat),
            clock: None,
        })
    }
}

impl Stream {
    /// The device.
    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// Queues a program, cutting it into submissions that stay far below a watchdog's limit.
    pub fn run(&mut self, program: &Program) -> Result<()> {
        self.run_watched(program, |_| Ok(()))
    }

    /// [`Stream::run`], telling `watch` between submissions what share of the program's work has been queued. An
    /// error from `watch` leaves the rest of the program out.
    pub fn run_watched(&mut self, program: &Program, mut watch: impl FnMut(f64) -> Result<()>) -> Result<()> {
        let load = |launches: &[Launch]| launches.iter().map(|launch| launch.load.max(LEAST_LOAD)).sum::<f64>();
        let mut rest = &program.0[..];
        while !rest.is_empty() {
            self.guard(|stream| {
                let fitting = rest.iter().take_while(|launch| stream.admit(launch.load.max(LEAST_LOAD))).count();
                stream.record(&rest[..fitting]);
                rest = &rest[fitting..];
                if rest.is_empty() { Ok(()) } else { stream.submit() }
            })?;
            if !rest.is_empty() {
                watch(1.0 - load(rest) / load(&program.0))?;
            }
        }
        Ok(())
    }

    /// Queues an upload to the start of `buffer`.
    pub fn write<T: Pod>(&mut self, buffer: &Buffer, values: &[T]) -> Result<()> {
        self.guard(|stream| {
            for (index, piece) in bytemuck::cast_slice::<T, u8>(values).chunks(PIECE).enumerate() {
                if !stream.admit(piece.len() as f64 / (2 * PIECE) as f64) {
                    stream.submit()?;
                    // Each upload in flight holds staging memory.
                    stream.wait(|in_flight| in_flight.len() > 1)?;
                }
                let size = wgpu::BufferSize::new(piece.len() as u64).expect("chunks are never empty");
                let (target, offset) = (buffer.on(&stream.gpu), (index * PIECE) as u64);
                let mut encoder = stream.take_encoder();
                stream.belt.write_buffer(&mut encoder, target, offset, size).copy_from_slice(piece);
                stream.encoder = Some(encoder);
            }
            Ok(())
        })
    }

    /// Queues zeroing `buffer`.
    pub fn clear(&mut self, buffer: &Buffer) -> Result<()> {
        self.guard(|stream| {
            let target = buffer.on(&stream.gpu);
            stream.encoder().clear_buffer(target, 0, None);
            Ok(())
        })
    }

    /// Waits for everything queued, and returns these elements of `buffer`. Fails if any submission went missing.
    pub fn read<T: Pod>(&mut self, buffer: &Buffer, elements: Range<usize>) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); elements.len()];
        self.guard(|stream| {
            let source = buffer.on(&stream.gpu);
            let mut pieces = bytemuck::cast_slice_mut::<T, u8>(&mut values).chunks_mut(PIECE).enumerate();
            pieces.try_for_each(|(index, piece)| {
                stream.fetch(source, elements.start * size_of::<T>() + index * PIECE, piece)
            })
        })?;
        Ok(values)
    }

    /// Waits for everything queued.
    pub fn finish(&mut self) -> Result<()> {
        self.read::<u32>(&self.beats.clone(), 0..1).map(drop)
    }

    pub(super) fn guard<T>(&mut self, calls: impl FnOnce(&mut Stream) -> Result<T>) -> Result<T> {
        self.gpu.clone().guard(|| calls(self))
    }

    /// Counts `load` toward the open submission, unless it would overfill it.
    pub(super) fn admit(&mut self, load: f64) -> bool {
        let fits = self.load == 0.0 || self.load + load <= 1.0;
        if fits {
            self.load += load;
        }
        fits
    }

    fn take_encoder(&mut self) -> wgpu::CommandEncoder {
        self.encoder.take().unwrap_or_else(|| self.gpu.device.create_command_encoder(&Default::default()))
    }

    pub(super) fn encoder(&mut self) -> &mut wgpu::CommandEncoder {
        let encoder = self.take_encoder();
        self.encoder.insert(encoder)
    }

    /// Records a pass that ends with a heartbeat. On Metal every pass is a command buffer of its own, which can be
    /// killed alone, so only a beat in the same pass vouches for it.
    pub(super) fn record(&mut self, launches: &[Launch]) {
        if self.gpu.options.fault != Some(Fault::DropPass(self.passes)) {
            self.pass(launches.iter().chain(&self.heartbeat.clone().0));
        }
        self.passes = self.passes.wrapping_add(1);
    }

    /// Records a pass of just these launches.
    pub(super) fn pass<'a>(&mut self, launches: impl IntoIterator<Item = &'a Launch>) {
        let mut encoder = self.take_encoder();
        let timestamp_writes = self.clock.as_mut().map(|clock| clock.next(&self.gpu, self.submitted));
        let mut pass = encoder.begin_compute_pass(&wgpu::ComputePassDescriptor { label: None, timestamp_writes });
        launches.into_iter().for_each(|launch| launch.record(&mut pass));
        drop(pass);
        self.encoder = Some(encoder);
    }

    pub(super) fn submit(&mut self) -> Result<()> {
        // A submission of uploads alone needs a beat too.
        if self.passes == self.passes_submitted {
            self.record(&[]);
        }
        self.passes_submitted = self.passes;
        let encoder = self.take_encoder();
        self.belt.finish();
        if self.gpu.options.fault == Some(Fault::LoseDevice(self.submitted)) {
            self.gpu.device.destroy();
        }
        let dropped = self.gpu.options.fault == Some(Fault::DropSubmission(self.submitted));
        let index = self.gpu.queue.submit((!dropped).then(|| encoder.finish()));
        self.in_flight.push(index.ok_or_else(|| self.gpu.fail("it refused a submission"))?, self.load);
        self.belt.recall();
        (self.submitted, self.load) = (self.submitted.wrapping_add(1), 0.0);
        self.wait(|in_flight| in_flight.is_ahead(Instant::now()))
    }

    /// Waits for the oldest submissions, for as long as there are `too_many`.
    fn wait(&mut self, too_many: impl Fn(&Pace<wgpu::SubmissionIndex>) -> bool) -> Result<()> {
        while too_many(&self.in_flight) {
            let submission_index = self.in_flight.oldest().cloned();
            let wait = wgpu::PollType::Wait { submission_index, timeout: Some(PATIENCE) };
            self.gpu.device.poll(wait).map_err(|error| self.gpu.fail(error))?;
            self.in_flight.retire(Instant::now());
        }
        Ok(())
    }

    pub(super) fn fetch(&mut self, source: &wgpu::Buffer, offset: usize, into: &mut [u8]) -> Result<()> {
        let (beats, size) = (self.beats.on(&self.gpu).clone(), into.len() as u64);
        let staging = self.readback.take().filter(|kept| kept.size() >= size + 4);
        let staging =
            staging.unwrap_or_else(|| self.gpu.allocate("readback", into.len() + 4, Usage::MAP_READ | Usage::COPY_DST));
        // A beat of its own, so that the count from an earlier download cannot pass for this one's.
        self.record(&[]);
        self.encoder().copy_buffer_to_buffer(source, offset as u64, &staging, 0, size);
        self.encoder().copy_buffer_to_buffer(&beats, 0, &staging, size, 4);
        self.submit()?;
        let (sender, mapped) = mpsc::channel();
        staging.map_async(wgpu::MapMode::Read, ..size + 4, move |outcome| drop(sender.send(outcome)));
        self.wait(|in_flight| in_flight.len() > 0)?;
        let mapped = mapped.recv_timeout(PATIENCE).map_err(|error| self.gpu.fail(error))?;
        mapped.map_err(|error| self.gpu.fail(error))?;
        let view = staging.get_mapped_range(..size + 4).map_err(|error| self.gpu.fail(error))?;
        let (bytes, beats) = view.split_at(into.len());
        if beats != self.passes.to_le_bytes() {
            return Err(self.gpu.fail("it dropped a submission, as after a watchdog timeout"));
        }
        into.copy_from_slice(bytes);
        drop(view);
        staging.unmap();
        self.readback = Some(staging);
        Ok(())
    }
}
