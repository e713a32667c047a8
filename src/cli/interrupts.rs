//! Ctrl-C.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::output;

/// The exit status of a process that Ctrl-C ended, by the shells' convention.
pub const STATUS: u8 = 130;
/// How long training has to notice before the process ends anyway.
const GRACE: Duration = Duration::from_secs(1);

static RAISED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    /// Ends the process without running the exit handlers of drivers, whose threads may still be at work.
    safe fn _exit(status: i32) -> !;
}

/// From now on, Ctrl-C asks training to stop. Work that cannot hear that, such as a driver compiling a shader, is ended
/// with the process a moment later, which is safe because a folder changes all at once or not at all.
pub fn catch() {
    // Without a handler, Ctrl-C still ends the process safely.
    let _ = ctrlc::set_handler(|| {
        RAISED.store(true, Ordering::Relaxed);
        std::thread::sleep(GRACE);
        say();
        _exit(STATUS.into());
    });
}

pub fn is_raised() -> bool {
    RAISED.load(Ordering::Relaxed)
}

pub fn say() {
    output::note("interrupted; to continue, repeat the command with --resume");
}
