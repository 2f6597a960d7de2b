//! A path as a source: its files, each in its own format, as one stream.

use std::sync::{
    Arc,
    atomic::{AtomicUsize, Ordering::Relaxed},
};

use super::{
    columns::Wanted,
    format::{FileSpec, FileTasks, Opening, Reading},
    formats::{expand, format_of},
    rejects::Rejects,
    request::{Request, Size},
    source::{OpenSource, Source},
};
use crate::{
    error::{Error, Result},
    exchange::Stream,
    run::{Figure, Meter, Run},
};

impl Source for FileSpec {
    fn describe(&self) -> String {
        self.to_string()
    }

    fn as_files(&self) -> Option<&FileSpec> {
        Some(self)
    }

    fn may_skip_rows(&self) -> bool {
        // A folder's files may be of any format.
        let is_named = self.format.is_some() || self.path.extension().is_some();
        !is_named || format_of(self, &self.path).codec.is_ok_and(|codec| codec.skips_rows())
    }

    fn open<'r>(
        &'r self,
        run: &'r Run,
        wanted: Wanted<'r>,
        rejects: &mut Rejects,
    ) -> Result<Box<dyn OpenSource<'r> + 'r>> {
        let inputs = run.decide(|| expand(&self.path))?;
        if let Some(pipe) = inputs.iter().find(|input| input.size().is_none() && !run.is_local()) {
            return Err(Error::usage(format_args!(
                "workers cannot read {pipe}; save it to a file that all hosts can see"
            )));
        }
        let opening =
            Opening { run, spec: self, wanted, rejects: rejects.add(self)?, are_parts: inputs[0].path() != self.path };
        let mut files = Vec::new();
        for alike in inputs.chunk_by(|a, b| format_of(self, a.path()).name == format_of(self, b.path()).name) {
            files.extend(format_of(self, alike[0].path()).codec(alike[0].path())?.open(opening, alike)?);
        }
        Ok(Box::new(Files(files.into())))
    }
}

struct Files<'r>(Arc<[Arc<dyn FileTasks + 'r>]>);

impl<'r> OpenSource<'r> for Files<'r> {
    fn size(&self) -> Size {
        self.0.iter().map(|file| file.size()).sum()
    }

    fn can_read_again(&self) -> bool {
        self.0.iter().all(|file| file.can_read_again())
    }

    fn read(&self, request: Request<'r>) -> Result<Stream<'r>> {
        let files = self.0.clone();
        let mut starts = vec![0];
        files.iter().for_each(|file| starts.push(starts[starts.len() - 1] + file.count()));
        let are_skipped: Vec<_> = files.iter().map(|file| Skipped::new(file.count())).collect();
        Meter::count(Figure::Files, files.len() as u64);
        let mut stream = Stream::new(starts[files.len()], self.size().bytes, move |task, index, sink| {
            let file = starts.partition_point(|&start| start <= index) - 1;
            if files[file].read(task, index - starts[file], &request, sink)? == Reading::Skipped {
                are_skipped[file].note();
            }
            Ok(())
        });
        stream.goes_in_turn = self.0.iter().any(|file| file.goes_in_turn());
        Ok(stream)
    }
}

/// Counts a file as skipped once all its tasks have been.
struct Skipped {
    tasks_left: AtomicUsize,
}

impl Skipped {
    fn new(tasks: usize) -> Self {
        Self { tasks_left: tasks.into() }
    }

    fn note(&self) {
        Meter::count(Figure::FilesSkipped, (self.tasks_left.fetch_sub(1, Relaxed) == 1).into());
    }
}
