//! Opens DuckDB in the background. That takes about 40 ms, during which a run lists and reads its inputs.

use std::thread::JoinHandle;

use super::session::Engine;
use crate::error::{Error, Result};
use crate::runtime::RunContext;

/// An [`Engine`] that opens, and closes, on a thread of its own.
pub struct BackgroundEngine {
    opening_thread: Option<JoinHandle<Result<Engine>>>,
    engine: Option<Engine>,
}

impl BackgroundEngine {
    /// Starts the thread that opens the engine.
    pub fn start_opening(context: &RunContext) -> Result<Self> {
        let config = context.config().clone();
        let temp_dir = context.temp_dir()?.to_owned();
        let opening_thread = std::thread::spawn(move || Engine::new(&config, &temp_dir));
        Ok(Self {
            opening_thread: Some(opening_thread),
            engine: None,
        })
    }

    /// Waits until the engine is open.
    pub fn wait_until_open(&mut self) -> Result<&mut Engine> {
        if let Some(thread) = self.opening_thread.take() {
            self.engine = Some(
                thread
                    .join()
                    .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?,
            );
        }
        self.engine
            .as_mut()
            .ok_or_else(|| Error::query_error("DuckDB failed to open"))
    }
}

impl Drop for BackgroundEngine {
    fn drop(&mut self) {
        // Freeing a large database is slow, and nothing has to wait for it.
        if let Some(engine) = self.engine.take() {
            std::thread::spawn(move || drop(engine));
        }
    }
}
