//! The `recgraph` command.

mod cli;
mod serve;

fn main() -> std::process::ExitCode {
    let forces_matrices = std::env::args_os().any(|word| word == "--force-matrix");
    for (name, value) in recgraph::gpu::environment(forces_matrices) {
        // SAFETY: no other thread has started.
        unsafe { std::env::set_var(name, value) };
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
