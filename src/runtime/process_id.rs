//! Names this process so that another run can tell whether it has exited.

use std::path::Path;

use crate::sha256::compute_short_digest;

const UNKNOWN_MACHINE_ID: &str = "0";

/// An id that is equal for processes that share a PID namespace.
pub fn read_machine_id() -> String {
    if let Ok(boot_id) = std::fs::read_to_string("/proc/sys/kernel/random/boot_id")
        && let Ok(namespace) = std::fs::read_link("/proc/self/ns/pid")
    {
        compute_short_digest(&format!("{boot_id}{}", namespace.display()))
    } else {
        UNKNOWN_MACHINE_ID.to_owned()
    }
}

/// Whether the process is known to have exited. That of another machine never is.
pub fn has_process_exited(machine_id: &str, process_id: u32) -> bool {
    machine_id != UNKNOWN_MACHINE_ID
        && machine_id == read_machine_id()
        && !Path::new(&format!("/proc/{process_id}")).exists()
}
