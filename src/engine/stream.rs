//! Streams a query's result through the thread pool: groups of rows are encoded in parallel, and written in order.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};

use duckdb::arrow::array::{Array, StructArray};

use super::bound_query::{BoundQuery, ColumnExpression};
use super::bypass::ColumnBypass;
use crate::error::{Error, Result};
use crate::runtime::{ProgressStage, RunContext};

/// DuckDB 2.0 plans a prepared query again at each execution if it scans a table function of the C API. So one
/// execution of the bypass covers several groups. They are still encoded one by one, to fit the processor's cache.
const MIN_BYPASS_QUERY_BYTES: usize = 4 << 20;

/// Produces consecutive groups of rows, on the thread that encodes them.
type GroupTask<'a> = Box<dyn FnOnce() -> Result<Vec<Vec<StructArray>>> + Send + 'a>;

/// How a result is selected and divided into groups.
#[derive(Clone, Copy)]
pub struct StreamOptions<'a> {
    /// The expression that is selected for each column. It must not change a BOOLEAN, BIGINT, DOUBLE, VARCHAR, DATE,
    /// TIMESTAMP or TIMESTAMP_NS column, because those may bypass DuckDB.
    pub column_expression: ColumnExpression<'a>,
    /// The approximate size of the rows that one thread encodes at a time.
    pub group_bytes: usize,
}

/// What the writer of a stream asks for after each group.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamControl {
    /// More groups.
    Continue {
        /// The size of later groups, in multiples of [`StreamOptions::group_bytes`].
        group_scale: usize,
    },
    /// No more groups.
    Stop,
}

/// Why a stream ended.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum StreamEnd {
    /// All rows were written.
    Completed,
    /// The writer returned [`StreamControl::Stop`].
    Stopped,
}

/// Runs the query, calls `encode` on groups of its rows in parallel, and passes the results to `write` in order.
pub fn stream_result<T: Send>(
    query: &BoundQuery<'_>,
    options: StreamOptions<'_>,
    context: &RunContext,
    encode: impl Fn(&[StructArray]) -> Result<T> + Sync,
    write: impl FnMut(T) -> Result<StreamControl> + Send,
) -> Result<StreamEnd> {
    let bypass = ColumnBypass::prepare_query(query, options.column_expression)?;
    let group_scale = AtomicUsize::new(1);
    let run_task = |task: GroupTask<'_>| {
        let mut encoded_groups = Vec::new();
        for batches in task()? {
            let row_count = batches.iter().map(|batch| batch.len() as u64).sum();
            context.progress().advance(row_count);
            encoded_groups.push(encode(&batches)?);
        }
        Ok(encoded_groups)
    };
    context.progress().begin_stage(ProgressStage::Query, None);
    std::thread::scope(|threads| {
        let tasks_per_thread = if bypass.is_some() { 1 } else { 2 };
        let (queue, pending_groups) =
            sync_channel(tasks_per_thread * context.thread_pool().current_num_threads());
        let writer = threads.spawn(|| write_in_order(pending_groups, write, &group_scale));
        let query_result = context.thread_pool().in_place_scope(|workers| {
            let run_task = &run_task;
            let submit_task = |task| {
                let (sender, receiver) = sync_channel(1);
                // Both sends fail only if the writer has ended.
                workers.spawn(move |_| drop(sender.send(run_task(task))));
                match queue.send(receiver) {
                    Ok(()) => ControlFlow::Continue(()),
                    Err(_) => ControlFlow::Break(()),
                }
            };
            match &bypass {
                Some((bypass, _guard)) => {
                    submit_block_groups(bypass, options.group_bytes, &group_scale, submit_task);
                    Ok(())
                }
                None => submit_batch_groups(query, options, &group_scale, submit_task),
            }
        });
        drop(queue);
        // The writer's result is about earlier rows than the query's, so it takes precedence.
        let end = writer
            .join()
            .unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
        if end == StreamEnd::Completed {
            query_result?;
        }
        Ok(end)
    })
}

/// Waits for each group in the order of submission, and writes it.
fn write_in_order<T>(
    pending_groups: Receiver<Receiver<Result<Vec<T>>>>,
    mut write: impl FnMut(T) -> Result<StreamControl>,
    group_scale: &AtomicUsize,
) -> Result<StreamEnd> {
    for receiver in pending_groups {
        let result = receiver.recv().map_err(|_| {
            Error::internal_error("the thread that encodes a group of rows panicked")
        })?;
        for encoded_group in result? {
            match write(encoded_group)? {
                StreamControl::Continue { group_scale: scale } => {
                    group_scale.store(scale, Ordering::Relaxed)
                }
                StreamControl::Stop => return Ok(StreamEnd::Stopped),
            }
        }
    }
    Ok(StreamEnd::Completed)
}

/// Submits tasks that each run the query on some of the table's blocks.
fn submit_block_groups<'a>(
    bypass: &'a ColumnBypass<'_>,
    group_bytes: usize,
    group_scale: &AtomicUsize,
    submit_task: impl Fn(GroupTask<'a>) -> ControlFlow<()>,
) {
    let mut block_groups = bypass.scan().group_blocks(group_bytes).into_iter();
    while block_groups.len() > 0 {
        let scale = group_scale.load(Ordering::Relaxed);
        // A group that is scaled up, or large for another reason, needs fewer others beside it.
        let group_count = (MIN_BYPASS_QUERY_BYTES / (group_bytes * scale)).max(1);
        let blocks: Vec<_> = block_groups
            .by_ref()
            .take(scale * group_count)
            .flatten()
            .collect();
        let task = move || Ok(split_batches(bypass.query_blocks(&blocks)?, group_count));
        if submit_task(Box::new(task)).is_break() {
            return;
        }
    }
}

/// Splits consecutive batches into at most `group_count` groups, and at least one.
fn split_batches(batches: Vec<StructArray>, group_count: usize) -> Vec<Vec<StructArray>> {
    if batches.is_empty() {
        return vec![batches];
    }
    batches
        .chunks(batches.len().div_ceil(group_count))
        .map(<[_]>::to_vec)
        .collect()
}

/// Runs the query on this thread, and submits its batches in groups.
fn submit_batch_groups<'a>(
    query: &BoundQuery<'_>,
    options: StreamOptions<'_>,
    group_scale: &AtomicUsize,
    submit_task: impl Fn(GroupTask<'a>) -> ControlFlow<()>,
) -> Result<()> {
    let sql = query.build_select_sql(|index, reference| {
        format!(
            "{} AS v{index}",
            (options.column_expression)(&query.columns()[index], reference)
        )
    });
    let mut group = Vec::new();
    let mut byte_count = 0;
    query.stream_sql(&sql, |batch| {
        byte_count += batch.get_buffer_memory_size();
        group.push(batch);
        if byte_count < options.group_bytes * group_scale.load(Ordering::Relaxed) {
            return Ok(ControlFlow::Continue(()));
        }
        byte_count = 0;
        let full_group = std::mem::take(&mut group);
        Ok(submit_task(Box::new(|| Ok(vec![full_group]))))
    })?;
    // The last group is submitted even if it is empty, so that the writer is called for a result with no rows.
    let _ = submit_task(Box::new(|| Ok(vec![group])));
    Ok(())
}
