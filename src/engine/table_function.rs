//! The table function behind `src`: DuckDB pulls rows from the files' blocks, and stores none of them.
//!
//! A scan runs on one of DuckDB's threads, which keeps its rows in order, while the run's thread pool converts the
//! next blocks.

use std::collections::{BTreeMap, VecDeque};
use std::error::Error as StdError;
use std::sync::atomic::{AtomicI64, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};
use std::sync::{Arc, Mutex, OnceLock, PoisonError, Weak};

use duckdb::arrow::array::RecordBatch;
use duckdb::core::{DataChunkHandle, LogicalTypeHandle, LogicalTypeId};
use duckdb::vtab::{
    BindInfo, InitInfo, TableFunctionInfo, VTab, record_batch_to_duckdb_data_chunk,
};
use rayon::ThreadPool;
use tablefile_reader::{Batch, BlockRef, ReadError, SqlType, TableScan, to_physical_type};

use crate::error::{Error, Result};

pub(super) const SCAN_FUNCTION_NAME: &str = "tablefile_scan";

/// SQL can pass only scalar values to a function, so it refers to a partition by its id.
static PARTITIONS: Mutex<BTreeMap<i64, Weak<ScanPartition>>> = Mutex::new(BTreeMap::new());
static NEXT_PARTITION_ID: AtomicI64 = AtomicI64::new(0);

/// The rows of one table scan. SQL can scan them, as the columns `c0`, `c1`, …, for as long as this value lives.
pub(super) struct ScanPartition {
    id: i64,
    physical_types: Vec<SqlType>,
    source: BatchSource,
    /// Why a scan failed. DuckDB would keep only the message, and lose the kind.
    error: OnceLock<Error>,
}

enum BatchSource {
    Blocks(BlockRange),
    /// Batches that the next scan consumes.
    Queue(Mutex<VecDeque<Batch>>),
}

/// Consecutive blocks of a table.
struct BlockRange {
    table: TableScan,
    blocks: Vec<BlockRef>,
    thread_pool: Arc<ThreadPool>,
}

/// The implementation of the table function, whose argument is a partition's id.
pub(super) struct ScanFunction;

/// The progress of one scan.
pub(super) struct ScanState {
    column_indexes: Arc<[usize]>,
    next_block_index: usize,
    pending_blocks: VecDeque<Receiver<Result<Vec<Batch>, ReadError>>>,
    ready_batches: VecDeque<Batch>,
}

impl ScanPartition {
    pub fn from_blocks(
        table: TableScan,
        blocks: Vec<BlockRef>,
        thread_pool: Arc<ThreadPool>,
    ) -> Arc<Self> {
        let physical_types = table
            .columns()
            .iter()
            .map(|column| to_physical_type(column.sql_type()))
            .collect();
        Self::register_source(
            physical_types,
            BatchSource::Blocks(BlockRange {
                table,
                blocks,
                thread_pool,
            }),
        )
    }

    /// A partition whose rows come from [`ScanPartition::set_queued_batches`].
    pub fn with_queue(physical_types: Vec<SqlType>) -> Arc<Self> {
        Self::register_source(physical_types, BatchSource::Queue(Mutex::default()))
    }

    /// Sets the rows of the next scan.
    pub fn set_queued_batches(&self, batches: VecDeque<Batch>) {
        if let BatchSource::Queue(queue) = &self.source {
            *queue.lock().unwrap_or_else(PoisonError::into_inner) = batches;
        }
    }

    /// The table function call that scans this partition.
    pub fn to_sql(&self) -> String {
        format!("{SCAN_FUNCTION_NAME}({})", self.id)
    }

    /// The error that ended a scan of this partition, if any.
    pub fn error(&self) -> Option<&Error> {
        self.error.get()
    }

    fn register_source(physical_types: Vec<SqlType>, source: BatchSource) -> Arc<Self> {
        let id = NEXT_PARTITION_ID.fetch_add(1, Ordering::Relaxed);
        let partition = Arc::new(Self {
            id,
            physical_types,
            source,
            error: OnceLock::new(),
        });
        let mut partitions = PARTITIONS.lock().unwrap_or_else(PoisonError::into_inner);
        partitions.retain(|_, registered| registered.strong_count() > 0);
        partitions.insert(id, Arc::downgrade(&partition));
        partition
    }
}

impl VTab for ScanFunction {
    type BindData = Arc<ScanPartition>;
    type InitData = Mutex<ScanState>;

    fn parameters() -> Option<Vec<LogicalTypeHandle>> {
        Some(vec![LogicalTypeId::Bigint.into()])
    }

    fn supports_pushdown() -> bool {
        true
    }

    fn bind(info: &BindInfo) -> Result<Arc<ScanPartition>, Box<dyn StdError>> {
        let id = info.get_parameter(0).to_int64();
        let partitions = PARTITIONS.lock().unwrap_or_else(PoisonError::into_inner);
        let partition = partitions
            .get(&id)
            .and_then(Weak::upgrade)
            .ok_or_else(|| format!("{SCAN_FUNCTION_NAME}({id}) does not exist; select from src"))?;
        for (index, physical_type) in partition.physical_types.iter().enumerate() {
            info.add_result_column(&format!("c{index}"), to_duckdb_type(physical_type));
        }
        if let BatchSource::Blocks(range) = &partition.source {
            info.set_cardinality(
                range
                    .blocks
                    .iter()
                    .map(|block| block.estimated_row_count())
                    .sum(),
                false,
            );
        }
        Ok(partition)
    }

    fn init(info: &InitInfo) -> Result<Mutex<ScanState>, Box<dyn StdError>> {
        Ok(Mutex::new(ScanState {
            column_indexes: info
                .get_column_indices()
                .into_iter()
                .map(|index| index as usize)
                .collect(),
            next_block_index: 0,
            pending_blocks: VecDeque::new(),
            ready_batches: VecDeque::new(),
        }))
    }

    fn func(
        info: &TableFunctionInfo<Self>,
        output: &mut DataChunkHandle,
    ) -> Result<(), Box<dyn StdError>> {
        let partition = info.get_bind_data();
        let mut state = info
            .get_init_data()
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        let batch = match &partition.source {
            BatchSource::Blocks(range) => state
                .read_next_batch(range)
                .map_err(|error| partition.error.get_or_init(|| error).clone())?,
            BatchSource::Queue(queue) => state.pop_queued_batch(queue),
        };
        let Some(batch) = batch else {
            output.set_len(0);
            return Ok(());
        };
        output.set_len(batch.row_count);
        if !batch.arrays.is_empty() {
            let record_batch =
                RecordBatch::try_from_iter(batch.arrays.into_iter().map(|array| ("", array)))?;
            record_batch_to_duckdb_data_chunk(&record_batch, output)?;
        }
        Ok(())
    }
}

impl ScanState {
    fn read_next_batch(&mut self, range: &BlockRange) -> Result<Option<Batch>> {
        while self.ready_batches.is_empty() {
            self.prefetch_blocks(range);
            let Some(receiver) = self.pending_blocks.pop_front() else {
                return Ok(None);
            };
            let result = receiver.recv().map_err(|_| {
                Error::internal_error("the thread that converts a block of rows panicked")
            })?;
            self.ready_batches = result?.into();
        }
        Ok(self.ready_batches.pop_front())
    }

    fn prefetch_blocks(&mut self, range: &BlockRange) {
        // The prefetch depth starts at one block, so that a LIMIT or a short-lived scan converts little.
        let prefetch_depth =
            (self.next_block_index + 1).min(range.thread_pool.current_num_threads() + 1);
        while self.pending_blocks.len() < prefetch_depth
            && let Some(&block) = range.blocks.get(self.next_block_index)
        {
            let (sender, receiver) = sync_channel(1);
            let table = range.table.clone();
            let column_indexes = self.column_indexes.clone();
            range.thread_pool.spawn(move || {
                // The receiver is gone if the scan has ended early.
                let _ = sender.send(table.convert_block(block, &column_indexes));
            });
            self.pending_blocks.push_back(receiver);
            self.next_block_index += 1;
        }
    }

    fn pop_queued_batch(&self, queue: &Mutex<VecDeque<Batch>>) -> Option<Batch> {
        let batch = queue
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .pop_front()?;
        Some(Batch {
            row_count: batch.row_count,
            arrays: self
                .column_indexes
                .iter()
                .map(|index| batch.arrays[*index].clone())
                .collect(),
        })
    }
}

fn to_duckdb_type(physical_type: &SqlType) -> LogicalTypeHandle {
    match physical_type {
        SqlType::Boolean => LogicalTypeId::Boolean.into(),
        SqlType::Integer { .. } => LogicalTypeId::Bigint.into(),
        SqlType::Double => LogicalTypeId::Double.into(),
        SqlType::Date => LogicalTypeId::Date.into(),
        SqlType::Time => LogicalTypeId::Time.into(),
        SqlType::Timestamp { digits: 9 } => LogicalTypeId::TimestampNs.into(),
        SqlType::Timestamp { .. } => LogicalTypeId::Timestamp.into(),
        SqlType::List(item) => LogicalTypeHandle::list(&to_duckdb_type(item)),
        SqlType::Struct(fields) => {
            let members: Vec<_> = fields
                .iter()
                .map(|field| (field.name.as_str(), to_duckdb_type(&field.sql_type)))
                .collect();
            LogicalTypeHandle::struct_type(&members)
        }
        _ => LogicalTypeId::Varchar.into(),
    }
}
