//! The file source, which scans a set of files, each in its own format, as one stream.
//!
//! If paths supply some of the used columns, no file is opened until the filters are known. Partition pruning then
//! decides which files to open.

use std::{
    cell::OnceCell,
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
};

use super::{
    file_set::FileSource,
    listing::Listing,
    opening::{FileCache, open_all},
    path_values::Constants,
};
use crate::{
    batch::{FILE_ROW_BITS, Push},
    connectors::source::{FileVersion, FilterSupport, OpenContext, OpenSource, Provenance, Source, Statistics},
    error::{Error, ErrorKind, Result},
    exchange::Stream,
    formats::{
        binding::Wanted,
        codec::{FileTasks, Opening, Reading},
        registry::format_of,
        request::{Request, Size},
        rest::{self, Expanded},
    },
    predicate::ValueRange,
    row::Field,
    run::{Figure, Meter, Task, Totals},
    storage::{
        input_file::InputFile,
        paths::is_standard,
        prefetch::Prefetcher,
        store::{is_url, variables_for},
    },
};

impl Source for FileSource {
    fn describe(&self) -> String {
        self.files.to_string()
    }

    fn is_cheap_to_open(&self) -> bool {
        let is_on_disk = |path: &PathBuf| {
            !is_url(path)
                && !is_standard(path)
                && path.metadata().map_or(true, |found| found.is_file() || found.is_dir())
        };
        !self.files.roots().is_empty() && self.files.roots().iter().chain(&self.options.rejects).all(is_on_disk)
    }

    fn as_files(&self) -> Option<&FileSource> {
        Some(self)
    }

    fn variables(&self) -> Vec<&'static str> {
        [self.files.variables(), Vec::from_iter(self.options.rejects.as_deref().and_then(variables_for))].concat()
    }

    fn open<'r>(
        &'r self,
        OpenContext { run, wanted, rejects, file_cache }: OpenContext<'_, 'r>,
    ) -> Result<Box<dyn OpenSource<'r> + 'r>> {
        wanted.fields.iter().try_for_each(Field::check)?;
        rest::check(wanted.fields)?;
        #[cfg(feature = "_lake")]
        {
            let names = Vec::from_iter(wanted.used_fields().map(|(field, _)| field.header));
            if let Some(table) = run.decide(|| self.files.snapshot(Some(run), &names))? {
                return super::table_scan::open(run, self, table, wanted, file_cache.is_some());
            }
        }
        let listed = OnceCell::new();
        let paths: Vec<OsString> = run.decide(|| {
            let listing = self.take_listing()?;
            let paths = listing.paths.iter().map(OsString::from).collect();
            listed.get_or_init(|| listing);
            Ok(paths)
        })?;
        let listing = listed.into_inner().unwrap_or_default();
        let paths: Vec<_> = paths.into_iter().map(PathBuf::from).collect();
        let opening = Opening {
            run,
            options: &self.options,
            root: self.sole_root(),
            format: "",
            wanted,
            rejects: rejects.add(run, &self.options, &paths)?,
            are_parts: !self.files.roots().is_empty() && paths != Vec::from_iter(self.sole_root()),
        };
        let mut files = OpenFiles {
            opening,
            source: self,
            file_cache,
            of_paths: Constants::of_paths(wanted, paths.iter().map(PathBuf::as_path)),
            opened: vec![OnceCell::new(); paths.len()],
            paths,
            listing,
            size: Size::default(),
        };
        files.size = if files.paths.len() > 1 && files.of_paths.iter().any(|constants| !constants.is_empty()) {
            files.guess_size()?
        } else {
            files.open(&Vec::from_iter(0..files.paths.len()))?.iter().map(|file| file.tasks.size()).sum()
        };
        Ok(Box::new(files))
    }
}

struct OpenFiles<'r> {
    opening: Opening<'r>,
    source: &'r FileSource,
    file_cache: Option<&'r dyn FileCache>,
    paths: Vec<PathBuf>,
    of_paths: Vec<Constants>,
    opened: Vec<OnceCell<Arc<OpenFile<'r>>>>,
    /// On a cluster only the driver has it.
    listing: Listing,
    size: Size,
}

struct OpenFile<'r> {
    input: InputFile,
    tasks: Arc<dyn FileTasks + 'r>,
    /// The values of the used columns that the file lacks, from its path or from defaults.
    constants: Constants,
    /// Set if the file yields the members of a used `rest` field as separate columns, which have to be packed.
    rest: Option<Expanded<'r>>,
}

impl<'r> OpenFiles<'r> {
    fn length_of(&self, path: &Path) -> Option<u64> {
        self.listing.input(path).ok()?.size()
    }

    /// Estimates the source's size from the lengths of a sample of its files.
    fn guess_size(&self) -> Result<Size> {
        const SAMPLES: usize = 32;
        const VALUE_BYTES: usize = 6;
        let bytes = self.opening.run.decide(|| {
            let sample = self.paths.iter().step_by(self.paths.len().div_ceil(SAMPLES));
            let lengths: Vec<_> = sample.map(|path| self.length_of(path).unwrap_or(0) as usize).collect();
            Ok(lengths.iter().sum::<usize>() / lengths.len() * self.paths.len())
        })?;
        let Wanted { fields, used } = self.opening.wanted;
        let rows = bytes / VALUE_BYTES / fields.len().max(1);
        Ok(Size { rows, bytes: rows * used.len() * 12 })
    }

    /// Returns the files with these indexes, and opens those that are not open yet.
    fn open(&self, numbers: &[usize]) -> Result<Vec<Arc<OpenFile<'r>>>> {
        let new: Vec<_> = numbers.iter().copied().filter(|&number| self.opened[number].get().is_none()).collect();
        if !new.is_empty() {
            let paths: Vec<_> = new.iter().map(|&number| &*self.paths[number]).collect();
            let Opening { run, .. } = self.opening;
            let listing = &self.listing;
            let inputs = run.decide(|| run.parallel(run.threads, paths.clone(), |path| listing.input(path)))?;
            let all = self.file_cache.map_or_else(
                || open_all(self.opening, &inputs),
                |cache| cache.open(self.source, self.opening, &inputs),
            )?;
            self.opening.run.decide(|| listing.folders.check_unchanged(&paths))?;
            for (&number, (input, tasks)) in new.iter().zip(inputs.into_iter().zip(all)) {
                let wanted = self.opening.wanted;
                let has_rest = wanted.used.iter().any(|&(field, _)| wanted.fields[field].is_rest && tasks.lacks(field));
                let rest = has_rest.then(|| Expanded::new(wanted, &tasks.rest()));
                self.opened[number].get_or_init(|| {
                    Arc::new(OpenFile { constants: self.lacking(number, &*tasks), rest, input, tasks })
                });
            }
            self.check_tuples()?;
            self.warn_of_defaults();
        }
        Ok(numbers.iter().filter_map(|&number| self.opened[number].get().cloned()).collect())
    }

    fn lacking(&self, number: usize, file: &dyn FileTasks) -> Constants {
        let Wanted { fields, used } = self.opening.wanted;
        let mut constants = self.of_paths[number].clone();
        for &(field, id) in used {
            if let Some(default) =
                fields[field].default.filter(|_| file.lacks(field) && !fields[field].is_rest && !constants.has(id))
            {
                constants.add(id, default());
            }
        }
        constants
    }

    fn all_opened(&self) -> impl Iterator<Item = (usize, &dyn FileTasks)> {
        self.opened.iter().enumerate().filter_map(|(number, file)| Some((number, &*file.get()?.tasks as _)))
    }

    /// Fails if the files order a tuple's fields differently. Tuples bind by position, so values would get mixed up.
    fn check_tuples(&self) -> Result<()> {
        let mut places = HashMap::new();
        for (number, file) in self.all_opened() {
            for (column, names) in file.tuples() {
                for (place, name) in names.iter().enumerate() {
                    let (first_place, first, theirs) = *places.entry((column, name)).or_insert((place, number, names));
                    if place != first_place {
                        let message = format_args!(
                            "{}: the fields of `{column}` are {}, but in {} they are {}; a tuple binds by position, so \
                             use a struct with `#[derive(Nested)]`",
                            self.paths[number].display(),
                            names.join(", "),
                            self.paths[first].display(),
                            theirs.join(", ")
                        );
                        return Err(Error::new(ErrorKind::Schema, message));
                    }
                }
            }
        }
        Ok(())
    }

    /// Warns of columns that no file has. It stays silent if any file was pruned, since that file might have them.
    fn warn_of_defaults(&self) {
        let Opening { run, wanted, .. } = self.opening;
        if self.all_opened().count() < self.paths.len() || self.all_opened().all(|(_, file)| file.count() == 0) {
            return;
        }
        for &(field, id) in wanted.used.iter().filter(|(field, _)| !wanted.fields[*field].is_rest) {
            if self.all_opened().all(|(number, file)| file.lacks(field) && !self.of_paths[number].has(id)) {
                let name = wanted.fields[field].header;
                self.source.warn_of_default(run, name);
            }
        }
    }

    fn provenance(&self, scans: &[FileScan<'_>]) -> Option<Provenance> {
        let version = |FileScan { file, .. }: &FileScan<'_>| {
            Some(FileVersion {
                name: file.input.to_string(),
                identity: file.input.identity()?,
                tasks: file.tasks.count(),
                bytes: file.input.size()?,
            })
        };
        let files = scans.iter().map(version).collect::<Option<_>>()?;
        Some(Provenance {
            place: self.source.place(),
            options: self.source.options_digest(),
            rejects: self.opening.rejects,
            files,
        })
    }
}

/// The scan of one file within a stream.
struct FileScan<'r> {
    file: Arc<OpenFile<'r>>,
    first_task: usize,
    request: Request<'r>,
    /// The number of tasks not skipped so far. The file counts as skipped when it reaches zero.
    unskipped_tasks: AtomicUsize,
}

impl FileScan<'_> {
    /// `index` counts from the stream's first task.
    fn read(&self, task: &Task<'_>, index: usize, push: Push<'_>) -> Result<()> {
        let Self { file, first_task, request, unskipped_tasks } = self;
        let file_task = index - first_task;
        let push = &mut |batch| match &file.rest {
            Some(rest) => file.constants.beside(rest.pack(batch))?.pieces().try_for_each(&mut *push),
            None => push(file.constants.beside(batch)?),
        };
        if file.tasks.read(task, file_task, request, push)? == Reading::Skipped {
            Meter::count(Figure::FilesSkipped, (unskipped_tasks.fetch_sub(1, Relaxed) == 1).into());
        }
        let bytes_before =
            |tasks| u128::from(file.input.size().unwrap_or(0)) * tasks as u128 / file.tasks.count() as u128;
        task.run.progress.add(0, (bytes_before(file_task + 1) - bytes_before(file_task)) as u64);
        Ok(())
    }
}

impl<'r> OpenSource<'r> for OpenFiles<'r> {
    fn statistics(&self) -> Statistics {
        let Opening { options, wanted, rejects, .. } = self.opening;
        let skips_rows = |path: &PathBuf| format_of(options, path).codec.is_ok_and(|codec| codec.skips_rows());
        let has_path_values = !self.of_paths.iter().all(Constants::is_empty);
        let can_rescan = self.paths.iter().all(skips_rows);
        let filter_support = match () {
            () if can_rescan => FilterSupport::Exact,
            () if has_path_values || self.paths.iter().any(skips_rows) => FilterSupport::Inexact,
            () => FilterSupport::Unsupported,
        };
        // A format can evaluate filters only on the columns that it reads itself.
        let is_added = |(field, id): &(&Field, _)| {
            field.default.is_some() || field.is_rest || self.of_paths.iter().any(|values| values.has(*id))
        };
        let has_lengths = self.opened.iter().flat_map(OnceCell::get).all(|file| file.input.size().is_some());
        let range_of = |id| self.all_opened().filter_map(|(_, file)| file.range_of(id)).reduce(ValueRange::union);
        Statistics {
            size: Some(self.size),
            can_rescan,
            is_plain: rejects.is_none() && !has_path_values && has_lengths,
            filter_support,
            inexact_columns: wanted.used_fields().filter(is_added).map(|(_, id)| id).collect(),
            ranges: wanted.used.iter().filter_map(|&(_, id)| Some((id, range_of(id)?))).collect(),
        }
    }

    fn totals(&self) -> Totals {
        let rows_of = |file: &OnceCell<Arc<OpenFile<'_>>>| {
            let tasks = &file.get()?.tasks;
            tasks.counts_rows().then(|| tasks.size().rows as u64)
        };
        Totals {
            rows: self.opened.iter().map(rows_of).sum(),
            bytes: self.paths.iter().map(|path| self.length_of(path)).sum(),
        }
    }

    fn read(
        &self,
        Request { columns, filters, is_partial, .. }: Request<'r>,
    ) -> Result<(Stream<'r>, Option<Provenance>)> {
        let survives_pruning = |&number: &usize| self.of_paths[number].admit(&filters);
        let chosen: Vec<_> =
            self.opening.run.decide(|| Ok((0..self.paths.len()).filter(survives_pruning).collect()))?;
        let mut scans = Vec::new();
        let mut tasks = 0;
        let files = self.open(&chosen)?.into_iter().zip(chosen);
        for (file, number) in files.filter(|(file, _)| file.constants.admit(&filters)) {
            let count = file.tasks.count();
            let (filters, first_row) = (file.constants.leave(&filters), (number as u64) << FILE_ROW_BITS);
            let mut request = Request { columns: columns.clone(), filters, is_partial, first_row };
            if let Some(rest) = &file.rest {
                request.columns.extend(rest.ids());
                request.filters.retain(|filter| rest.packed_id().is_none_or(|id| !filter.columns().contains(&id)));
            }
            scans.push(FileScan { file, first_task: tasks, request, unskipped_tasks: count.into() });
            tasks += count;
        }
        Meter::count(Figure::Files, self.paths.len() as u64);
        Meter::count(Figure::FilesSkipped, (self.paths.len() - scans.len()) as u64);

        let size: Size = scans.iter().map(|scan| scan.file.tasks.size()).sum();
        let goes_in_turn = scans.iter().any(|scan| scan.file.tasks.goes_in_turn());
        let provenance = self.file_cache.and_then(|_| self.provenance(&scans));
        let has_objects = scans.iter().any(|scan| scan.file.input.is_object());
        let prefetcher = has_objects.then(|| Prefetcher::new(self.opening.run, if is_partial { 0 } else { tasks }));
        let mut stream = Stream::new(tasks, size.bytes, move |task, index, push| {
            let scan_of = |index| &scans[scans.partition_point(|scan| scan.first_task <= index) - 1];
            let plan = |index| {
                let FileScan { file, first_task, request, .. } = scan_of(index);
                (&file.input, file.tasks.ranges(index - first_task, request))
            };
            match &prefetcher {
                Some(prefetcher) => prefetcher.around(index, &plan, || scan_of(index).read(task, index, push)),
                None => scan_of(index).read(task, index, push),
            }
        });
        stream.goes_in_turn = goes_in_turn;
        Ok((stream, provenance))
    }
}
