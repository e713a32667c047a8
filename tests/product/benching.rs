//! `bench`, and what the command does for the adapter's driver.

use recgraph::gpu::AdapterInfo;
use serde_json::Value;

use crate::support::{GPU, Shell};

const SMALL: &str = "bench --generate 300,200,4000 --set batch=256 --json";

/// A count of one kernel in a line of `bench`.
fn count(work: &Value, kernel: &str, key: &str) -> u64 {
    let kernels = work["by_kernel"].as_array().unwrap();
    kernels.iter().find(|row| row["kernel"] == kernel).unwrap()[key].as_u64().unwrap()
}

#[test]
fn a_timing_has_every_kernel_and_the_idle_time() {
    let work = Shell::new().json(&format!("{SMALL} --model lightgcn --epochs 2 --steps 3")).pop().unwrap();
    assert_eq!((work["steps"].as_u64(), count(&work, "adam.update", "dispatches")), (Some(3), 1));
    assert!(work["by_kernel"].as_array().unwrap().iter().all(|row| row["seconds"].as_f64().unwrap() > 0.0));
    // Without timestamp queries there is no idle time.
    assert!(work["idle_s"].as_f64().is_none_or(|idle| (0.0..=work["epoch_s"].as_f64().unwrap()).contains(&idle)));
    assert!(work["test"]["recall@20"].as_f64().unwrap() > 0.0);
}

#[test]
fn counts_show_that_a_gpu_gets_no_needless_work() {
    let shell = Shell::new();
    let counted = |flags: &str| {
        let mut command = std::process::Command::new(shell.command("").get_program());
        let line = format!("bench --counts --json --preset paper --generate 40000,3000,120000 --facts 50 {flags}");
        let output = String::from_utf8(command.args(line.split(' ')).output().unwrap().stdout).unwrap();
        serde_json::from_str::<Value>(output.lines().last().unwrap()).unwrap()
    };
    let work = counted("--model kgcl --set neighbors=0");
    assert!(work.get("epoch_s").is_none());
    // A workgroup shares an item's fifty facts, and a usual batch has no second dispatch for its hubs.
    assert!(count(&work, "aggregate.forward", "longest_loop") < 50);
    assert_eq!(count(&work, "bpr.backward", "dispatches"), 1);

    // A propagation's start takes a thread for each oct, and its last layer only the batch's rows and the heavy ones.
    let every_row = 43_000 * 8 / 256;
    let work = counted("--model lightgcn --set layers=1 --set batch=64");
    assert!((every_row..every_row * 3 / 2).contains(&count(&work, "propagate.forward", "workgroups")));
}

#[test]
fn only_an_old_lavapipe_is_advised_against() {
    let advice = |driver: &str| AdapterInfo { driver: driver.into(), ..GPU.info.clone() }.advice();
    assert!(advice("llvmpipe Mesa 22.3.6 (LLVM 15.0.6)").unwrap().contains("Mesa 22.3's"));
    assert!(advice("llvmpipe Mesa 25.0.7-2 (LLVM 19.1.7)").is_some());
    for driver in ["llvmpipe Mesa 25.2.0-devel", "llvmpipe Mesa 26.0.1", "radv Mesa 22.3.6", "NVIDIA 570.1", ""] {
        assert_eq!(advice(driver), None, "{driver}");
    }
}

#[cfg(target_os = "linux")]
#[test]
fn pipelines_are_cached_and_a_damaged_or_unwritable_cache_does_no_harm() {
    let shell = Shell::new();
    let run = |cache: &str| {
        let mut command = std::process::Command::new(shell.command("").get_program());
        let command = command.args(format!("{SMALL} --model bpr --epochs 1").split(' '));
        assert!(command.env("XDG_CACHE_HOME", shell.path(cache)).output().unwrap().status.success());
    };
    run("cache");
    let files: Vec<_> = shell.path("cache/recgraph").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    let [file] = &files[..] else { panic!("{files:?}") };
    let damaged = vec![7; std::fs::read(file).unwrap().len()];
    std::fs::write(file, &damaged).unwrap();
    run("cache");
    assert_ne!(std::fs::read(file).unwrap(), damaged);
    shell.write("file", "not a folder");
    run("file");
}
