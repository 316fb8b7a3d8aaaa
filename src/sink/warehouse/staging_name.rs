//! The names of staging tables, from which a later run can tell whether their run has ended.

use std::time::{Duration, SystemTime, UNIX_EPOCH};

use crate::runtime::{has_process_exited, read_machine_id};

/// The prefix of every staging table's name.
pub const STAGING_PREFIX: &str = "tablefile_stage_";
/// The age after which a staging table is an orphan, whichever machine created it.
const MAX_AGE_SECONDS: u64 = 24 * 60 * 60;

/// A unique name that holds the creation time, the machine's id and the process's id.
pub fn generate_staging_name() -> String {
    let now = read_unix_time();
    format!(
        "{STAGING_PREFIX}{}_{}_{}_{}",
        now.as_secs(),
        read_machine_id(),
        std::process::id(),
        now.subsec_nanos()
    )
}

/// Whether `name` is a staging name whose process has exited, or that is older than [`MAX_AGE_SECONDS`].
pub fn is_orphaned(name: &str) -> bool {
    let name = name.to_lowercase();
    let Some(suffix) = name.strip_prefix(STAGING_PREFIX) else {
        return false;
    };
    let fields: Vec<&str> = suffix.split('_').collect();
    let [created_seconds, machine_id, process_id, _] = fields[..] else {
        return false;
    };
    let Ok(created_seconds) = created_seconds.parse::<u64>() else {
        return false;
    };
    let Ok(process_id) = process_id.parse::<u32>() else {
        return false;
    };
    has_process_exited(machine_id, process_id)
        || read_unix_time().as_secs().saturating_sub(created_seconds) > MAX_AGE_SECONDS
}

fn read_unix_time() -> Duration {
    SystemTime::now()
        .duration_since(UNIX_EPOCH)
        .unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_expired_or_exited_staging_names_are_orphaned() {
        let name = generate_staging_name();
        assert!(!is_orphaned(&name));
        assert!(!is_orphaned(&name.replace(&read_machine_id(), "elsewhere")));
        assert!(is_orphaned("TABLEFILE_STAGE_1700000000_ELSEWHERE_1_2"));
        assert!(!is_orphaned("tablefile_stage_notes"));
        assert!(!is_orphaned("stage_1700000000_a_1_2"));
        if cfg!(target_os = "linux") {
            assert!(is_orphaned(
                &name.replace(&format!("_{}_", std::process::id()), "_4000000000_")
            ));
        }
    }
}
