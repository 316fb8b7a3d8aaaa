//! Divides the memory that the process may use between DuckDB and the run's own buffers.

use std::sync::LazyLock;

use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System};

use super::config::{MemoryPlan, ResourceLimits};

const MIB: u64 = 1 << 20;
/// What DuckDB leaves to the code, the blocks being converted and the buffers of the output.
const RESERVED_BYTES: u64 = 640 * MIB;
/// A buffer that is sorted needs three times its size, so each gets this small a share.
const BUFFER_SHARE_DIVISOR: u64 = 8;
const MIN_BUFFER_BYTES: u64 = 16 * MIB;
const MAX_BUFFER_BYTES: u64 = 1024 * MIB;
/// A job that limits DuckDB's memory shares its machine, whatever that has available.
const MAX_LIMITED_BUFFER_BYTES: u64 = 128 * MIB;

/// The memory of a system that does not report any, such as one without `/proc`.
const ASSUMED_BYTES: u64 = 2048 * MIB;

static AVAILABLE_BYTES: LazyLock<u64> = LazyLock::new(measure_available_bytes);

impl ResourceLimits {
    /// DuckDB's memory limit, in its syntax.
    pub fn format_duckdb_memory_limit(&self) -> String {
        self.memory_limit.clone().unwrap_or_else(|| {
            format!(
                "{}B",
                compute_duckdb_bytes(*AVAILABLE_BYTES, self.memory_plan)
            )
        })
    }

    /// How much one stage may hold in memory before it spills or waits: downloads, output rows, or a sort.
    pub fn buffer_bytes(&self) -> usize {
        let is_limited = self.memory_limit.is_some() || self.memory_plan.is_some();
        compute_buffer_bytes(*AVAILABLE_BYTES, is_limited) as usize
    }
}

fn compute_duckdb_bytes(available_bytes: u64, plan: Option<MemoryPlan>) -> u64 {
    let get_share = |plan: MemoryPlan| (available_bytes as f64 * plan.memory_fraction()) as u64;
    match plan {
        Some(plan) => get_share(plan),
        None => available_bytes.saturating_sub(RESERVED_BYTES).clamp(
            get_share(MemoryPlan::Conservative),
            get_share(MemoryPlan::Aggressive),
        ),
    }
}

fn compute_buffer_bytes(available_bytes: u64, is_limited: bool) -> u64 {
    let max_bytes = if is_limited {
        MAX_LIMITED_BUFFER_BYTES
    } else {
        MAX_BUFFER_BYTES
    };
    (available_bytes / BUFFER_SHARE_DIVISOR).clamp(MIN_BUFFER_BYTES, max_bytes)
}

/// The least of the machine's memory, the limit of the process's cgroup, and its `ulimit -d`.
fn measure_available_bytes() -> u64 {
    let data_limit = rlimit::Resource::DATA.get_soft().unwrap_or(u64::MAX);
    measure_system_bytes()
        .unwrap_or(ASSUMED_BYTES)
        .min(data_limit)
}

fn measure_system_bytes() -> Option<u64> {
    let mut system = System::new().ok()?;
    system.refresh_memory();
    let pid = sysinfo::get_current_pid().ok()?;
    system.refresh_processes_specifics(
        ProcessesToUpdate::Some(&[pid]),
        false,
        ProcessRefreshKind::nothing().without_tasks(),
    );
    let cgroup = system.process(pid)?.cgroup_limits();
    let cgroup_bytes = cgroup.map_or(u64::MAX, |limits| limits.total_memory);
    Some(system.total_memory().min(cgroup_bytes))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn shares_follow_available_memory() {
        for (available_mib, duckdb_mib, buffer_mib) in [
            (512, 128, 64),
            (1024, 384, 128),
            (2048, 1408, 256),
            (20_480, 16_384, 1024),
        ] {
            assert_eq!(
                compute_duckdb_bytes(available_mib * MIB, None) / MIB,
                duckdb_mib
            );
            assert_eq!(
                compute_buffer_bytes(available_mib * MIB, false) / MIB,
                buffer_mib
            );
        }
        assert_eq!(
            compute_duckdb_bytes(1024 * MIB, Some(MemoryPlan::Midtier)),
            512 * MIB
        );
        assert_eq!(compute_buffer_bytes(20_480 * MIB, true), 128 * MIB);
    }
}
