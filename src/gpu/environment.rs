//! What Mesa's drivers should be told before they start.

use std::env::var_os;

/// With this many cores or fewer, lavapipe gets two threads for each.
const FEW_CORES: usize = 4;

/// The environment variables that suit recgraph on this machine, less those that are already set. Mesa reads them once,
/// so a program should set them before it lists adapters. The command and the Python package do.
///
/// Lavapipe's matrices need its usual vectors, so a program that `forces_matrices` is not given wider ones.
pub fn environment(forces_matrices: bool) -> Vec<(&'static str, String)> {
    let mut wanted = Vec::new();
    // Without a desktop session, the device-selection layer prints errors about Wayland; we choose adapters ourselves.
    if cfg!(target_os = "linux") && var_os("XDG_RUNTIME_DIR").is_none() {
        wanted.push(("NODEVICE_SELECT", "1".into()));
    }
    // Lavapipe stops at 256-bit vectors unless it is asked for more.
    if has_wide_vectors() && !forces_matrices {
        wanted.push(("LP_NATIVE_VECTOR_WIDTH", "512".into()));
    }
    // It wakes its threads for every dispatch. With one for each core, two often wake on the same core.
    if let Some(cores) = std::thread::available_parallelism().ok().filter(|cores| cores.get() <= FEW_CORES) {
        wanted.push(("LP_NUM_THREADS", (2 * cores.get()).to_string()));
    }
    wanted.retain(|(name, _)| var_os(name).is_none());
    wanted
}

fn has_wide_vectors() -> bool {
    #[cfg(target_arch = "x86_64")]
    return pulp::x86::V4::is_available();
    #[cfg(not(target_arch = "x86_64"))]
    false
}
