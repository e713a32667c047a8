//! The `recgraph` command.

mod cli;
mod serve;

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's device-selection layer prints errors about Wayland; we choose adapters ourselves.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    cli::main()
}
