//! Shuts a command's [`RunContext`] down after success, an error, a panic or a signal.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM, SIGXFSZ};
use signal_hook::iterator::Signals;

use super::progress::{clear_progress_bar, create_progress_reporter};
use crate::error::{Error, Result};
use crate::runtime::{Progress, RunContext, RuntimeConfig};

/// Cleaning up can block on a disk that hangs.
const CLEANUP_TIMEOUT: Duration = Duration::from_secs(5);
/// The last log line can block on a pipe that is not read.
const SHUTDOWN_LOG_TIMEOUT: Duration = Duration::from_millis(300);

/// Held by the thread that ends the run, so that a signal and the main thread do not both report.
static SHUTDOWN_LOCK: Mutex<()> = Mutex::new(());

/// Runs `command` in a new context, with a progress bar on a terminal.
pub fn run_in_context<T>(
    config: &RuntimeConfig,
    command: impl FnOnce(&Arc<RunContext>) -> Result<T>,
) -> Result<T> {
    run_with_progress(config, create_progress_reporter(), command)
}

/// Runs `command` in a new context that reports to `progress`.
pub fn run_with_progress<T>(
    config: &RuntimeConfig,
    progress: Arc<dyn Progress>,
    command: impl FnOnce(&Arc<RunContext>) -> Result<T>,
) -> Result<T> {
    let context = Arc::new(RunContext::new(config.clone(), progress)?);
    let signals =
        Signals::new([SIGTERM, SIGINT, SIGHUP, SIGXFSZ]).map_err(Error::infrastructure_error)?;
    let signal_context = context.clone();
    std::thread::spawn(move || exit_on_signal(signals, &signal_context));

    let result = match catch_unwind(AssertUnwindSafe(|| command(&context))) {
        Ok(result) => result,
        Err(payload) => Err(panic_error(&*payload)),
    };
    let _lock = SHUTDOWN_LOCK.lock().unwrap_or_else(PoisonError::into_inner);
    clear_progress_bar();
    context.shut_down();
    result
}

fn exit_on_signal(mut signals: Signals, context: &RunContext) {
    // SIGXFSZ is only caught: the write that exceeds the file size limit fails with its own error.
    let Some(signal) = signals.forever().find(|signal| *signal != SIGXFSZ) else {
        return;
    };
    let exit_code = 128 + signal;
    schedule_exit(CLEANUP_TIMEOUT, exit_code);
    let _lock = SHUTDOWN_LOCK.lock();
    context.shut_down();

    schedule_exit(SHUTDOWN_LOG_TIMEOUT, exit_code);
    clear_progress_bar();
    tracing::error!("stopped by a signal");
    signal_hook::low_level::exit(exit_code);
}

fn schedule_exit(delay: Duration, exit_code: i32) {
    std::thread::spawn(move || {
        std::thread::sleep(delay);
        signal_hook::low_level::exit(exit_code);
    });
}

fn panic_error(payload: &(dyn Any + Send)) -> Error {
    let message = match payload.downcast_ref::<String>() {
        Some(message) => message,
        None => payload.downcast_ref::<&str>().copied().unwrap_or_default(),
    };
    Error::internal_error(message).with_hint("this is a bug in tablefile; please report it")
}
