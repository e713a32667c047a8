//! `devices`.

use clap::Args;
use recgraph::gpu::{Adapter, Gpu, GpuOptions, adapters};
use recgraph::train::{KernelCheck, check_adapter};
use recgraph::{Error, Result};
use serde_json::json;

use super::output;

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
        let (mut listed, mut checked, mut failed) = (Vec::new(), Vec::new(), 0);
        for adapter in &all {
            let (info, options) = (&adapter.info, GpuOptions::default());
            let kernels =
                Gpu::on(adapter, &options).map_or_else(|error| error.to_string(), |gpu| gpu.profile.kernels());
            let mut fields = json!(info);
            fields["kernels"] = json!(kernels);
            let cells = ["index", "name", "kind", "backend", "driver", "kernels"].map(|key| &fields[key]);
            listed.push(cells.map(|cell| cell.as_str().map_or(cell.to_string(), String::from)).to_vec());

            if self.check {
                let checks =
                    Gpu::on(adapter, &GpuOptions { force_matrix: true, ..options }).and_then(|gpu| check_adapter(&gpu));
                let broken =
                    |error: Error| vec![KernelCheck { kernel: error.to_string(), error: f32::INFINITY, passed: false }];
                let checks = checks.unwrap_or_else(broken);
                failed += checks.iter().filter(|check| !check.passed).count();
                checked.extend(checks.iter().map(|KernelCheck { kernel, error, passed }| {
                    vec![
                        info.index.to_string(),
                        kernel.clone(),
                        format!("{error:.1e}"),
                        if *passed { "ok" } else { "FAILED" }.into(),
                    ]
                }));
                fields["checks"] = json!(checks);
            }
            self.json.then(|| output::event("device", &fields)).transpose()?;
        }
        if !self.json {
            output::table(&["index", "name", "kind", "backend", "driver", "kernels"], listed)?;
        }
        if self.check && !self.json {
            output::line(format!(
                "\nrecgraph {} on {} {}",
                env!("CARGO_PKG_VERSION"),
                std::env::consts::OS,
                std::env::consts::ARCH
            ))?;
            output::table(&["index", "kernel", "error", "result"], checked)?;
        }
        if failed > 0 {
            return Err(Error::device(format!("{failed} checks failed; please report this output")));
        }
        Ok(())
    }
}
