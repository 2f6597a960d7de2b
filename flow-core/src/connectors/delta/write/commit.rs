//! Commits a write by creating the log's next file, which only one writer can do.
//!
//! A writer that loses reads the table again. It goes on if its files are what it would have written after the winner, and
//! otherwise fails with nothing changed. So the table's history is always that of writes that ran one after another.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    hash::{BuildHasher, RandomState},
    sync::Arc,
    time::Duration,
};

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::{Value, json};

use super::{
    data_files::NewFile,
    layout::{Layout, Write, check_allowed, is_done},
    merge::MergeKeys,
    staging::Staging,
};
use crate::{
    error::{Error, ErrorKind, Result},
    formats::table::Literal,
    lake::delta::{Add, DeltaTable, features::is_enabled, partitions},
    run::sleep,
    storage::{
        commit::{Change, Failure},
        partition_names::PartitionName,
    },
};

const MOST_ATTEMPTS: u64 = 200;
const CHECKPOINT_INTERVAL: u64 = 10;

/// Which files a commit removes.
pub enum Removal {
    Nothing,
    Everything,
    /// Those of the partitions that get rows.
    Partitions,
    /// Those with these indexes, which a merge has copied.
    Rewritten(Vec<usize>, MergeKeys),
}

pub struct Commit {
    pub write: Write,
    pub layout: Layout,
    pub staging: Staging,
    pub files: Vec<NewFile>,
    pub removal: Removal,
    /// The version that the commit is to follow.
    pub table: Option<Arc<DeltaTable>>,
    /// Whether the run has read the table, so that any change to it could have changed the rows.
    pub depends_on_table: bool,
    pub has_committed: bool,
}

fn conflict(what: &str) -> Error {
    Error::new(
        ErrorKind::Io,
        format_args!("another writer has {what} meanwhile; nothing was changed, so run the job again"),
    )
}

impl Commit {
    fn version(&self) -> u64 {
        self.table.as_ref().map_or(0, |table| table.version() + 1)
    }

    fn is_done(&self) -> Result<bool> {
        self.table.as_ref().map_or(Ok(false), |table| is_done(&self.write.options, table))
    }

    /// Moves on to the table's newest version, or fails if that would change the outcome.
    fn rebase(&mut self) -> Result<()> {
        let Some(newest) = DeltaTable::open(&self.write.options.root, None)?.map(Arc::new) else {
            return self.table.as_ref().map_or(Ok(()), |_| Err(conflict("removed the table")));
        };
        let before = self.table.replace(newest.clone());
        if self.is_done()? {
            return Ok(());
        }
        check_allowed(&self.write.options, &newest)?;
        let is_same_table = before.as_ref().is_none_or(|before| before.metadata["id"] == newest.metadata["id"]);
        if !is_same_table || !Layout::plan(&self.write, Some(&newest)).is_ok_and(|(layout, _)| layout == self.layout) {
            return Err(conflict("changed the schema"));
        } else if !self.depends_on_table && !matches!(self.removal, Removal::Rewritten(..)) {
            return Ok(());
        }

        fn identity(file: &Add) -> (&str, Option<String>) {
            (&file.path, file.deletion_vector.as_ref().map(Value::to_string))
        }
        let (old, new) = (before.as_ref().map(|table| table.files()).transpose()?.unwrap_or_default(), newest.files()?);
        let were_there: HashSet<_> = old.iter().map(identity).collect();
        let added = Vec::from_iter(new.iter().filter(|file| !were_there.contains(&identity(file))));
        if self.depends_on_table && (!added.is_empty() || old.len() != new.len()) {
            return Err(conflict("changed the table that this run has read"));
        }
        let Removal::Rewritten(rewritten, keys) = &mut self.removal else { return Ok(()) };
        let places: HashMap<_, _> = new.iter().map(identity).zip(0..).collect();
        for at in rewritten {
            *at =
                *places.get(&identity(&old[*at])).ok_or_else(|| conflict("changed a file that this merge rewrites"))?;
        }
        if keys.may_be_in(&newest, added)? {
            Err(conflict("added rows that may have this merge's keys"))
        } else {
            Ok(())
        }
    }

    /// A new file's partition values as the log holds them, by the stored names of their columns.
    fn partition_of(&self, file: &NewFile) -> Vec<(&str, Option<String>)> {
        let folders = file.name.folder.split_terminator('/').filter_map(|name| PartitionName::of_name(name.as_ref()));
        let values = folders.map(|folder| folder.value.map(|bytes| String::from_utf8_lossy(&bytes).into_owned()));
        self.layout.partitions.iter().map(|&at| &*self.layout.columns[at].stored_names[0]).zip(values).collect()
    }

    fn removed(&self) -> Result<Vec<&Add>> {
        let Some(table) = &self.table else { return Ok(Vec::new()) };
        match &self.removal {
            Removal::Nothing => Ok(Vec::new()),
            Removal::Everything => Ok(table.files()?.iter().collect()),
            Removal::Rewritten(rewritten, _) => rewritten.iter().map(|&at| Ok(&table.files()?[at])).collect(),
            Removal::Partitions => {
                // Writers spell one value in several ways, so values are compared, and not texts.
                let values = |file| -> Result<Vec<Literal>> {
                    let texts = self.layout.partitions.iter().zip(self.partition_of(file));
                    texts.map(|(&at, (_, text))| partitions::parse(&self.layout.columns[at], text.as_deref())).collect()
                };
                let replaced = self.files.iter().map(values).collect::<Result<HashSet<_>>>()?;
                let if_replaced = |file| table.partition_of(file).map(|own| replaced.contains(&own).then_some(file));
                table.files()?.iter().filter_map(|file| if_replaced(file).transpose()).collect()
            }
        }
    }

    fn information(&self, now: i64) -> Result<Value> {
        let (operation, mode) = match self.removal {
            Removal::Nothing => ("WRITE", json!({ "mode": "Append" })),
            Removal::Everything | Removal::Partitions => ("WRITE", json!({ "mode": "Overwrite" })),
            Removal::Rewritten(..) => ("MERGE", json!({})),
        };
        let mut information = json!({
            "timestamp": now,
            "txnId": self.staging.placement.id,
            "operation": operation,
            "operationParameters": mode,
            "isBlindAppend": matches!(self.removal, Removal::Nothing) && !self.depends_on_table,
            "engineInfo": concat!("flow-core/", env!("CARGO_PKG_VERSION")),
        });
        if let Some(table) = self.table.as_ref().filter(|table| is_enabled(table, "delta.enableInCommitTimestamps")) {
            information["inCommitTimestamp"] = now.max(table.committed_at()? + 1).into();
        }
        Ok(json!({ "commitInfo": information }))
    }

    /// The lines of the commit file, unless they would change nothing.
    fn actions(&self) -> Result<Option<String>> {
        const IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'=').remove(b'-').remove(b'_').remove(b'.');
        if self.is_done()? {
            return Ok(None);
        }
        let now = jiff::Timestamp::now().as_millisecond();
        let (_, mut actions) = Layout::plan(&self.write, self.table.as_deref())?;
        let once = self.write.options.once.iter();
        actions.extend(
            once.map(|(writer, number)| json!({ "txn": { "appId": writer, "version": number, "lastUpdated": now } })),
        );
        for file in self.removed()? {
            let mut remove = json!({
                "path": file.path,
                "deletionTimestamp": now,
                "dataChange": true,
                "extendedFileMetadata": true,
                "partitionValues": file.constants.partition_values,
                "size": file.size,
            });
            file.deletion_vector.iter().for_each(|vector| remove["deletionVector"] = vector.clone());
            actions.push(json!({ "remove": remove }));
        }
        actions.extend(self.files.iter().map(|file| {
            json!({ "add": {
                "path": utf8_percent_encode(&self.staging.placement.in_table(&file.name), IN_URI).to_string(),
                "partitionValues": BTreeMap::from_iter(self.partition_of(file)),
                "size": file.size,
                "modificationTime": now,
                "dataChange": true,
                "stats": file.statistics,
            } })
        }));
        let lines =
            [self.information(now)?].into_iter().chain(actions.iter().cloned()).map(|action| format!("{action}\n"));
        Ok((!actions.is_empty()).then(|| lines.collect()))
    }
}

impl Change for Commit {
    /// Finds any conflict so far, while no output of the run is in place yet.
    fn prepare(&mut self) -> Result<()> {
        let is_gone =
            self.table.as_ref().map(|table| self.staging.has_version(table.version())).transpose()? == Some(false);
        if is_gone || self.staging.has_version(self.version())? {
            self.rebase()?;
        }
        self.actions()?;
        Ok(self.staging.put_in_place(self.files.iter().map(|file| &file.name))?)
    }

    fn commit(&mut self) -> Result<(), Failure> {
        for attempt in 0..MOST_ATTEMPTS {
            let Some(actions) = self.actions()? else {
                self.staging.is_kept = self.files.is_empty();
                return Ok(());
            };
            let version = self.version();
            let is_own = || self.staging.is_own(version).map_err(Failure::InDoubt);
            let created = self.staging.create_version(version, actions).and_then(|is_new| Ok(is_new || is_own()?));
            self.staging.is_kept = matches!(created, Ok(true) | Err(Failure::InDoubt(_)));
            if created? {
                self.has_committed = true;
                return Ok(());
            }
            sleep(Duration::from_millis(RandomState::new().hash_one(attempt) % (1 + 5 * attempt)))?;
            self.rebase()?;
        }
        Err(conflict("kept committing first").into())
    }

    /// A checkpoint only saves readers time, so a failure to write one leaves it to a later commit.
    fn clean_up(&mut self) -> Result<()> {
        let asked = self.table.as_ref().and_then(|table| table.property("delta.checkpointInterval")?.parse().ok());
        if self.has_committed
            && self.version() > 0
            && self.version().is_multiple_of(asked.unwrap_or(CHECKPOINT_INTERVAL))
        {
            let committed = DeltaTable::open(&self.write.options.root, Some(self.version()));
            committed.iter().flatten().for_each(|table| drop(table.write_checkpoint()));
        }
        Ok(())
    }
}
