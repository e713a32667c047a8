//! The `recgraph` command.

mod cli;
mod serve;

fn main() -> std::process::ExitCode {
    // Without a desktop session, Mesa's device-selection layer prints errors about Wayland; we choose adapters ourselves.
    if cfg!(target_os = "linux") && std::env::var_os("XDG_RUNTIME_DIR").is_none() {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var("NODEVICE_SELECT", "1") };
    }
    // wgpu panics when a device is lost. The library turns that into an error, so the panic need not be printed too.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !recgraph::gpu::panic_is_caught() {
            usual(panic);
        }
    }));
    cli::main()
}
