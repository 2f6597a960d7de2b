//! Cuts a text file into tasks.
//!
//! A task owns the lines that start in its range of bytes, and the records that start in those
//! lines. So all that it needs from the task before is one bit: whether its first line is inside a
//! quoted field. Each task works out the next one's bit as soon as it has read its bytes.

use std::{
    io::{self, Seek, SeekFrom},
    sync::{Arc, Mutex, OnceLock},
};

use super::{
    input::{TextInput, TextShape},
    lookahead::{Lookahead, count_lines, line_after},
    records::{Records, Syntax},
};
use crate::{
    batch::{Batch, Sink},
    condition::Sieve,
    error::{Result, lock},
    io::{
        columns::Wanted,
        format::{FileTasks, Opening, Reading},
        paths::InputFile,
        request::{Request, Size},
    },
    run::{Phase, Run, Task, Topic},
    value::{column_of, values},
};

pub struct TextFile<'a> {
    origin: TextInput<'a>,
    shape: TextShape,
    syntax: Box<dyn Syntax + 'a>,
    wanted: Wanted<'a>,
    rejects: Option<Topic>,
    piped: Mutex<Option<Lookahead>>,
    task_bytes: u64,
    /// Empty if the file is one stream.
    ends: Vec<End>,
}

/// What holds at the end of a task's lines.
#[derive(Default)]
struct End {
    is_inside: OnceLock<Result<bool>>,
    /// The number of the next line.
    line: OnceLock<u64>,
}

/// A task's lines, at `skipped..skipped + len` in the lookahead.
struct Lines {
    lookahead: Lookahead,
    skipped: usize,
    len: usize,
}

impl Lines {
    fn bytes(&self) -> &[u8] {
        &self.lookahead.buffer[self.skipped..][..self.len]
    }
}

thread_local! {
    /// A new buffer for each task would cost a page fault for each 4 KiB.
    static SPARE: std::cell::Cell<Vec<u8>> = const { std::cell::Cell::new(Vec::new()) };
}

impl<'a> TextFile<'a> {
    pub fn new(
        opening: Opening<'a>,
        input: InputFile,
        shape: TextShape,
        syntax: Box<dyn Syntax + 'a>,
        piped: Option<Lookahead>,
    ) -> Self {
        let Opening { run, spec, wanted, rejects, .. } = opening;
        let origin = TextInput { spec, input, memory_limit: run.memory.limit };
        let task_bytes = run.config.task_bytes as u64;
        let piped = Mutex::new(piped);
        let mut file = Self { origin, shape, syntax, wanted, rejects, piped, task_bytes, ends: Vec::new() };
        if let Some(range) = file.record_bytes() {
            file.ends.resize_with(range.end.saturating_sub(range.start).div_ceil(task_bytes) as usize, End::default);
        }
        file
    }

    fn record_bytes(&self) -> Option<std::ops::Range<u64>> {
        Some((self.shape.seekable_after? + self.shape.skipped.0) as u64..self.origin.input.size()?)
    }

    fn lines(&self, index: usize) -> Result<Lines> {
        let file = self.origin.input.open()?;
        self.origin.input.checked(self.read_lines(file, index).map_err(|error| self.origin.input.failed(error)))
    }

    fn read_lines(&self, mut file: std::fs::File, index: usize) -> io::Result<Lines> {
        const AHEAD: usize = 4 << 10;
        // The byte before the range tells whether a line starts at its first byte.
        let behind = usize::from(index > 0);
        let range = self.record_bytes().expect("the file has tasks");
        file.seek(SeekFrom::Start(range.start + index as u64 * self.task_bytes - behind as u64))?;
        let mut buffer = SPARE.take();
        buffer.clear();
        let mut lookahead = Lookahead::new(buffer, Box::new(file));
        let end = behind + self.task_bytes as usize;
        let (bytes, _) = lookahead.peek(end + AHEAD)?;
        let next_line = |bytes: &[u8], from: usize| {
            Some(line_after(bytes, from + memchr::memchr2(b'\n', b'\r', bytes.get(from..)?)?))
        };
        let skipped = if index == 0 { 0 } else { next_line(bytes, 0).unwrap_or(usize::MAX) };
        if skipped >= end.min(bytes.len()) {
            return Ok(Lines { lookahead, skipped: 0, len: 0 });
        }
        let mut ahead = AHEAD;
        let end = loop {
            let (bytes, is_last) = lookahead.peek(end + ahead)?;
            match next_line(bytes, end - 1) {
                Some(end) => break end,
                // Reading the records will refuse a line that is too long.
                None if is_last || ahead > self.origin.spec.max_record_bytes => break bytes.len(),
                None => ahead *= 4,
            }
        };
        Ok(Lines { lookahead, skipped, len: end - skipped })
    }

    fn starts_inside(&self, index: usize) -> Result<bool> {
        let known = (0..index).rfind(|&earlier| self.ends[earlier].is_inside.get().is_some()).unwrap_or(0);
        let survey = |_, earlier: usize| {
            self.ends[earlier].is_inside.get_or_init(|| self.survey(earlier, &self.lines(earlier)?)).clone()
        };
        (known..index).try_fold(false, survey)
    }

    /// Nearly every line starts outside quotes, so that is tried before the task before is known.
    fn survey(&self, index: usize, lines: &Lines) -> Result<bool> {
        let guess = self.syntax.ends_inside(lines.bytes(), false);
        Ok(if self.starts_inside(index)? { self.syntax.ends_inside(lines.bytes(), true) } else { guess })
    }

    fn first_line(&self, index: usize) -> Result<u64> {
        let known = (0..index).rfind(|&earlier| self.ends[earlier].line.get().is_some());
        let mut line = known.and_then(|known| self.ends[known].line.get().copied()).unwrap_or(self.shape.skipped.1 + 1);
        for earlier in known.map_or(0, |known| known + 1)..index {
            line += count_lines(self.lines(earlier)?.bytes());
            self.ends[earlier].line.get_or_init(|| line);
        }
        Ok(line)
    }

    fn records<'t>(&'t self, task: &'t Task<'t>, first_line: &'t dyn Fn() -> Result<u64>) -> Records<'t> {
        let Self { origin, shape, syntax, wanted, rejects, .. } = self;
        Records { origin, shape, syntax: &**syntax, wanted: *wanted, rejects: *rejects, task, first_line }
    }

    fn read_range(&self, task: &Task<'_>, index: usize, sink: Sink<'_>) -> Result<()> {
        let mut own = None;
        let end = &self.ends[index];
        end.is_inside.get_or_init(|| self.survey(index, own.insert(self.lines(index)?))).clone()?;
        let lines = own.map_or_else(|| self.lines(index), Ok)?;
        let rest =
            if self.starts_inside(index)? { self.syntax.rest_of_record(lines.bytes()).unwrap_or(lines.len) } else { 0 };
        let Lines { mut lookahead, skipped, len } = lines;
        lookahead.consume(skipped);
        let not_own = lookahead.lines_before(0);
        lookahead.consume(rest);
        let first_line = || Ok(self.first_line(index)? - not_own);
        let read = self.records(task, &first_line).read(&mut lookahead, Some(len - rest), sink);
        if lookahead.buffer.capacity() <= 16 << 20 {
            SPARE.set(lookahead.buffer);
        }
        read
    }

    fn read_stream(&self, task: &Task<'_>, sink: Sink<'_>) -> Result<()> {
        let piped = lock(&self.piped).take();
        let mut lookahead = piped.map_or_else(|| self.origin.start().map(|(_, lookahead)| lookahead), Ok)?;
        lookahead.peek(self.shape.skipped.0).map_err(|error| self.origin.input.failed(error))?;
        lookahead.consume(self.shape.skipped.0);
        self.records(task, &|| Ok(1)).read(&mut lookahead, None, sink)
    }
}

impl FileTasks for TextFile<'_> {
    fn count(&self) -> usize {
        if self.record_bytes().is_some() { self.ends.len() } else { 1 }
    }

    fn size(&self) -> Size {
        const COMPRESSION: u64 = 4;
        const FIELD_BYTES: usize = 10;
        let text =
            (self.origin.input.size().unwrap_or(1 << 26) * if self.ends.is_empty() { COMPRESSION } else { 1 }) as usize;
        let fields = self.wanted.fields.len().max(1);
        Size { rows: text / fields / FIELD_BYTES, bytes: text * 3 / 2 * self.wanted.used.len() / fields }
    }

    /// Every used cell is checked, so the conditions come after that.
    fn read(&self, task: &Task<'_>, index: usize, request: &Request<'_>, sink: Sink<'_>) -> Result<Reading> {
        let read = |sink: Sink<'_>| {
            if self.ends.is_empty() { self.read_stream(task, sink) } else { self.read_range(task, index, sink) }
        };
        self.origin.input.checked(Sieve::after_reading(&request.conditions, read, sink)).map(|()| Reading::Done)
    }
}

/// Workers cannot wait for each other, so a stage of its own works out what holds at every border.
pub fn survey_on_cluster(run: &Run, files: &[Arc<TextFile<'_>>]) -> Result<()> {
    let borders: Vec<_> =
        files.iter().flat_map(|file| (0..file.ends.len().saturating_sub(1)).map(move |index| (file, index))).collect();
    let mut outcome = run.phase(&Phase::new(0..borders.len(), &[]), &|task, _| {
        let (file, index) = borders[task.index];
        let lines = file.lines(index)?;
        let [from_outside, from_inside] =
            [false, true].map(|start| u64::from(file.syntax.ends_inside(lines.bytes(), start)));
        let summary = count_lines(lines.bytes()) << 2 | from_inside << 1 | from_outside;
        task.note(Topic::Phase, Batch::new(1, [(0, column_of(vec![summary]))]))
    })?;
    let summaries = outcome.accept(run)?.load(run)?;
    let mut state = (false, 0);
    for (&(file, index), summary) in borders.iter().zip(summaries.find(0).map(values::<u64>).unwrap_or_default()) {
        let (is_inside, line) = if index == 0 { (false, file.shape.skipped.1 + 1) } else { state };
        state = (summary >> u32::from(is_inside) & 1 == 1, line + (summary >> 2));
        file.ends[index].is_inside.get_or_init(|| Ok(state.0));
        file.ends[index].line.get_or_init(|| state.1);
    }
    Ok(())
}
