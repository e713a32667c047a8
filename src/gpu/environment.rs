//! What Mesa's drivers can only be told through the environment.

use std::env::{set_var, var_os};
use std::sync::atomic::{AtomicBool, Ordering};

use super::{Adapter, GpuOptions};
use crate::Result;

/// With this many cores or fewer, lavapipe gets two threads for each.
const FEW_CORES: usize = 4;

static IS_MANAGED: AtomicBool = AtomicBool::new(false);

/// Lets recgraph set environment variables for Mesa, now and in [`super::Gpu::open`]. It changes none that is set. That
/// silences a layer that prints errors without a desktop session, and makes a recent lavapipe faster. The command and
/// the Python package call this.
///
/// # Safety
/// As for [`std::env::set_var`], during this call and whenever an adapter is opened.
pub unsafe fn manage_environment() {
    IS_MANAGED.store(true, Ordering::Relaxed);
    // We choose adapters ourselves.
    if cfg!(target_os = "linux") && var_os("XDG_RUNTIME_DIR").is_none() && var_os("NODEVICE_SELECT").is_none() {
        // SAFETY: the caller vouches for it.
        unsafe { set_var("NODEVICE_SELECT", "1") };
    }
}

/// The adapter that `options` name, with its driver set up for speed if [`manage_environment`] allows that. Lavapipe
/// reads its variables as it is listed, and only a listing tells whether it is recent enough to gain by them.
pub(super) fn tuned_adapter(options: &GpuOptions) -> Result<Adapter> {
    let adapter = Adapter::find(options.device.as_deref())?;
    let mut wanted = for_lavapipe(options);
    wanted.retain(|(name, _)| var_os(name).is_none());
    if wanted.is_empty() || !adapter.info.gathers() || !IS_MANAGED.load(Ordering::Relaxed) {
        return Ok(adapter);
    }
    let index = adapter.info.index.to_string();
    drop(adapter);
    for (name, value) in wanted {
        // SAFETY: whoever called `manage_environment` vouches for it.
        unsafe { set_var(name, value.to_string()) };
    }
    Adapter::find(Some(&index))
}

fn for_lavapipe(options: &GpuOptions) -> Vec<(&'static str, usize)> {
    #[cfg(target_arch = "x86_64")]
    let has_wide_vectors = pulp::x86::V4::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    let has_wide_vectors = false;
    // It stops at 256-bit vectors unless it is asked for more, but its matrices work only with those.
    let width = (has_wide_vectors && !options.force_matrix).then_some(("LP_NATIVE_VECTOR_WIDTH", 512));
    // It wakes its threads for every dispatch. With one thread for each of few cores, short dispatches run on one core.
    let cores =
        std::thread::available_parallelism().ok().map(usize::from).filter(|cores| (2..=FEW_CORES).contains(cores));
    width.into_iter().chain(cores.map(|cores| ("LP_NUM_THREADS", 2 * cores))).collect()
}
