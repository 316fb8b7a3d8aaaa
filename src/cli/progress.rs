//! The progress bar on stderr.

use std::io::IsTerminal;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};

use crate::runtime::{NoProgress, Progress, ProgressStage};

const TICK_INTERVAL: Duration = Duration::from_millis(100);

static PROGRESS_BAR: LazyLock<ProgressBar> = LazyLock::new(ProgressBar::hidden);

/// Shows one bar for the current stage.
struct ProgressReporter;

/// A progress bar if stderr is a terminal and info lines are logged; otherwise no output.
pub fn create_progress_reporter() -> Arc<dyn Progress> {
    if std::io::stderr().is_terminal() && tracing::enabled!(tracing::Level::INFO) {
        Arc::new(ProgressReporter)
    } else {
        Arc::new(NoProgress)
    }
}

/// Hides the bar while `write_output` runs.
pub fn suspend_progress_bar(write_output: impl FnOnce()) {
    PROGRESS_BAR.suspend(write_output);
}

pub fn clear_progress_bar() {
    PROGRESS_BAR.finish_and_clear();
}

impl Progress for ProgressReporter {
    fn begin_stage(&self, stage: ProgressStage, total: Option<u64>) {
        let template = match stage {
            ProgressStage::Download => {
                "{prefix:>8.cyan.bold} {wide_bar:.cyan/dim} {bytes}/{total_bytes} {bytes_per_sec}"
            }
            ProgressStage::Query => "{prefix:>8.cyan.bold} {spinner} {human_pos} rows {elapsed}",
            _ if total == Some(1) => "{prefix:>8.cyan.bold} {spinner} {elapsed}",
            _ => {
                "{prefix:>8.cyan.bold} {wide_bar:.cyan/dim} {human_pos}/{human_len} files {elapsed}"
            }
        };
        let style = ProgressStyle::with_template(template).expect("the templates above are valid");
        PROGRESS_BAR.set_style(style.progress_chars("━╸─"));
        PROGRESS_BAR.set_prefix(stage.as_str());
        PROGRESS_BAR.reset();
        PROGRESS_BAR.set_length(total.unwrap_or(0));
        if PROGRESS_BAR.is_hidden() {
            PROGRESS_BAR.set_draw_target(ProgressDrawTarget::stderr());
            PROGRESS_BAR.enable_steady_tick(TICK_INTERVAL);
        }
    }

    fn advance(&self, amount: u64) {
        PROGRESS_BAR.inc(amount);
    }
}
