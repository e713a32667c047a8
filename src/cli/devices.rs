//! `devices`.

use std::env::consts::{ARCH, OS};

use clap::Args;
use recgraph::gpu::{Adapter, Gpu, GpuOptions, adapters};
use recgraph::train::{KernelCheck, check_adapter};
use recgraph::{Error, Result, Spelling};
use serde_json::{Value, json};

use super::output;

const COLUMNS: [&str; 6] = ["index", "name", "kind", "backend", "driver", "kernels"];

#[derive(Args)]
pub struct Devices {
    /// Check every adapter's kernels, and print a table for a bug report
    #[arg(long)]
    check: bool,
    /// Print JSON lines
    #[arg(long)]
    json: bool,
}

impl Devices {
    pub fn run(self) -> Result<()> {
        let all = adapters();
        if all.is_empty() {
            return Adapter::find(None).map(drop);
        }
        // The list comes before any check, so that it is there even if a driver then crashes.
        let described: Vec<_> = all.iter().map(describe).collect();
        if !self.json {
            let cell = |value: &Value| value.as_str().map_or(value.to_string(), String::from);
            output::table(&COLUMNS, described.iter().map(|fields| COLUMNS.map(|key| cell(&fields[key])).to_vec()))?;
        }
        if self.check && !self.json {
            output::line(format!("\nrecgraph {} on {OS} {ARCH}", env!("CARGO_PKG_VERSION")))?;
        }
        let mut failed = 0;
        for (adapter, mut fields) in all.iter().zip(described) {
            if self.check {
                let checks = check(adapter);
                failed += checks.iter().filter(|check| !check.passed).count();
                fields["checks"] = json!(checks);
                if !self.json {
                    print_checks(adapter, &checks)?;
                }
            }
            if self.json {
                output::event("device", &fields)?;
            }
        }
        if failed > 0 {
            return Err(Error::device(format!("{failed} checks failed; please report this output")));
        }
        Ok(())
    }
}

/// An adapter's identity, and the kernels that it would use.
fn describe(adapter: &Adapter) -> Value {
    let opened = Gpu::on(adapter, &GpuOptions::default());
    let mut fields = json!(adapter.info);
    fields["kernels"] =
        json!(opened.map_or_else(|error| error.message().spell(Spelling::Flags), |gpu| gpu.profile.kernels()));
    fields
}

fn check(adapter: &Adapter) -> Vec<KernelCheck> {
    let opened = Gpu::on(adapter, &GpuOptions { force_matrix: true, ..GpuOptions::default() });
    let checks = opened.and_then(|gpu| check_adapter(&gpu));
    checks.unwrap_or_else(|error| vec![KernelCheck::broken("portable kernels".into(), &error)])
}

fn print_checks(adapter: &Adapter, checks: &[KernelCheck]) -> Result<()> {
    let row = |check: &KernelCheck| {
        let result = if check.passed { "ok" } else { "FAILED" };
        vec![adapter.info.index.to_string(), check.kernel.clone(), format!("{:.1e}", check.error), result.into()]
    };
    output::table(&["index", "kernel", "error", "result"], checks.iter().map(row))?;
    let mut causes = checks.iter().filter_map(|check| Some(format!("{}: {}", check.kernel, check.cause.as_ref()?)));
    causes.try_for_each(output::line)
}
