//! The `recgraph` command.

mod cli;
mod serve;

fn main() -> std::process::ExitCode {
    // SAFETY: no other thread has started, and ours read the environment only through Rust's own lock.
    unsafe { recgraph::gpu::manage_environment() };
    // wgpu panics when a device is lost. The library turns that into an error, so the panic need not be printed too.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !recgraph::gpu::panic_is_caught() {
            usual(panic);
        }
    }));
    cli::main()
}
