//! Submitting and timing work on a device that misbehaves.

use std::assert_matches;

use recgraph::Result;
use recgraph::gpu::{Buffer, Dispatch, Fault, Gpu, Shader};

use crate::support::device::{faulty, gpu};

/// Adds 1 to `count`, slowly enough for the coarsest timer to notice.
fn increment(count: &Buffer) -> Dispatch {
    const SOURCE: &str = "#kernel add
var<storage, read_write> count: array<u32>;
@compute @workgroup_size(1)
fn main() {
    for (var turn = 0u; turn < 20000u; turn++) { count[1] = count[1] * count[1] + turn; }
    count[0] += 1u;
}";
    Dispatch::new(Shader { name: "count", source: SOURCE }, "add").bind("count", count)
}

/// Runs three passes in one submission, and reads how many of them ran.
fn count_passes(gpu: &Gpu) -> Result<u32> {
    let count = Buffer::zeros("count", 8);
    let (program, mut stream) = (gpu.compile(&[increment(&count)])?, gpu.stream()?);
    (0..3).try_for_each(|_| stream.run(&program))?;
    Ok(stream.read(&count, 0..1)?[0])
}

#[test]
fn any_one_lost_pass_is_noticed() {
    assert_eq!(count_passes(&gpu()).unwrap(), 3);
    for pass in 0..3 {
        let error = count_passes(&faulty(Fault::DropPass(pass))).unwrap_err();
        assert!(error.to_string().contains("watchdog"), "{error}");
    }
}

#[test]
fn no_dispatch_is_timed_at_zero() {
    for gpu in [gpu(), faulty(Fault::ZeroTimestamps)] {
        let count = Buffer::zeros("count", 8);
        let program = gpu.compile(&[increment(&count), increment(&count)]).unwrap();
        let seconds = gpu.stream().unwrap().time(&program).unwrap();
        assert_matches!(seconds[..], [first, second] if first > 0.0 && second > 0.0);
    }
}

#[test]
fn a_watcher_sees_a_long_program_advance_and_can_end_it() {
    let (gpu, count) = (gpu(), Buffer::zeros("count", 8));
    // Each of these claims a submission of its own.
    let program = gpu.compile(&vec![increment(&count).cost(1 << 40, 0); 8]).unwrap();
    let (mut stream, mut shares) = (gpu.stream().unwrap(), Vec::new());
    let outcome = stream.run_watched(&program, |share| {
        shares.push((8.0 * share).round());
        if shares.len() == 3 { Err(recgraph::Error::Interrupted) } else { Ok(()) }
    });
    assert_matches!(outcome, Err(recgraph::Error::Interrupted));
    assert_eq!(shares, [1.0, 2.0, 3.0]);
    assert_eq!(stream.read::<u32>(&count, 0..1).unwrap(), [3]);
}
