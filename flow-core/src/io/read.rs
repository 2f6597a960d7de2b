//! Opens the files of a source, binds their columns, and gives their rows as one stream.

use std::sync::Mutex;

use serde::{Deserialize, Serialize};

use super::{
    FileSpec, Rejects, Wanted, csv,
    files::FileTasks,
    format::Format,
    json, lines,
    paths::{InputFile, expand},
    text::{Opening, Syntax, TextFile, TextLayout, Window},
};
use crate::{
    error::{Error, Result, lock},
    exchange::Stream,
    run::Run,
};

/// What is learnt from a file before any row runs. On a cluster, the driver learns it for all.
#[derive(Serialize, Deserialize)]
enum Layout {
    Csv(TextLayout, csv::Layout),
    Json(TextLayout, json::Layout),
    Lines(TextLayout),
    #[cfg(feature = "parquet")]
    Parquet(super::arrow::parquet::Layout),
    #[cfg(feature = "ipc")]
    Ipc(super::arrow::ipc::Layout),
}

/// What each format needs to go on with a pipe, whose start has been read already.
#[derive(Default)]
struct Piped {
    window: Option<Window>,
    #[cfg(feature = "parquet")]
    copy: Option<std::fs::File>,
    #[cfg(feature = "ipc")]
    batches: Option<Box<super::arrow::ipc::Batches>>,
}

pub fn read_files<'r>(run: &Run, spec: &'r FileSpec, wanted: Wanted<'r>, rejects: &mut Rejects) -> Result<Stream<'r>> {
    let inputs = run.decide(|| expand(&spec.path))?;
    if let Some(pipe) = inputs.iter().find(|input| input.size().is_none() && !run.is_local()) {
        return Err(Error::usage(format_args!("workers cannot read {pipe}; save it to a file that all hosts can see")));
    }
    let piped: Vec<Mutex<Piped>> = inputs.iter().map(|_| Mutex::default()).collect();
    let layouts = run.decide(|| {
        let threads = if run.is_local() { run.threads } else { 1 };
        run.parallel(threads, inputs.iter().zip(&piped).collect(), |(input, piped)| {
            examine(run, spec, input, wanted, &mut lock(piped))
        })
    })?;
    let topic = rejects.add(spec)?;

    let (mut files, mut starts) = (Vec::<Box<dyn FileTasks + 'r>>::new(), vec![0]);
    let mut texts = Vec::new();
    for ((input, layout), piped) in inputs.into_iter().zip(layouts).zip(piped) {
        let piped = std::mem::take(&mut *lock(&piped));
        let text = |layout, syntax: Box<dyn Syntax + 'r>| {
            std::sync::Arc::new(TextFile::new(
                run,
                Opening { spec, input: input.clone() },
                layout,
                syntax,
                wanted,
                topic,
                piped.window,
            ))
        };
        let text = match layout {
            Layout::Csv(layout, own) => text(layout, Box::new(own.syntax(wanted))),
            Layout::Json(layout, own) => text(layout, Box::new(own.syntax(wanted))),
            Layout::Lines(layout) => text(layout, Box::new(lines::LineSyntax)),
            #[cfg(feature = "parquet")]
            Layout::Parquet(layout) => {
                files.push(Box::new(layout.reader(input, wanted, piped.copy)));
                continue;
            }
            #[cfg(feature = "ipc")]
            Layout::Ipc(layout) => {
                files.push(Box::new(layout.reader(input, wanted, piped.batches)));
                continue;
            }
        };
        texts.push(text.clone());
        files.push(Box::new(text));
    }
    if !run.is_local() {
        super::text::survey_on_cluster(run, &texts)?;
    }
    files.iter().for_each(|file| starts.push(starts[starts.len() - 1] + file.count()));
    let bytes = files.iter().map(|file| file.bytes()).sum();
    Ok(Stream::new(starts[files.len()], bytes, move |task, index, sink| {
        let file = starts.partition_point(|&start| start <= index) - 1;
        files[file].read(task, index - starts[file], sink)
    }))
}

fn examine(run: &Run, spec: &FileSpec, input: &InputFile, wanted: Wanted<'_>, piped: &mut Piped) -> Result<Layout> {
    let (format, is_pipe) = (spec.format_of(input.path()), input.size().is_none());
    format.check(input.path())?;
    #[cfg(feature = "parquet")]
    if format == Format::Parquet {
        let (layout, file) = super::arrow::parquet::Layout::of(input, wanted)?;
        piped.copy = file.filter(|_| is_pipe);
        return Ok(Layout::Parquet(layout));
    }
    #[cfg(feature = "ipc")]
    if format == Format::Ipc {
        let (layout, batches) = super::arrow::ipc::Layout::of(input, wanted, run.config.task_bytes)?;
        piped.batches = batches.filter(|_| is_pipe);
        return Ok(Layout::Ipc(layout));
    }
    let _ = run;
    let (mut text, mut window) = Opening { spec, input: input.clone() }.start()?;
    let (sample, fields) = (window.sample().map_err(|error| input.failed(error))?, wanted.fields);
    let layout = match format {
        Format::Json | Format::JsonLines => {
            json::Layout::of(sample, format == Format::Json, fields, &mut text).map(|own| Layout::Json(text, own))
        }
        Format::Lines => lines::check(fields).map(|()| Layout::Lines(text)),
        _ => csv::Layout::of(sample, spec, format, fields, &mut text).map(|own| Layout::Csv(text, own)),
    };
    piped.window = is_pipe.then_some(window);
    layout.map_err(|error| error.within(input))
}
