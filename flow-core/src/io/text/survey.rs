//! A pass over a whole text on one thread, with no row type.

use std::ops::ControlFlow;

use super::{
    lookahead::{Lookahead, Sample},
    records::{Stretch, Syntax, too_long},
};
use crate::{
    error::{Error, Result},
    io::{
        findings::{Findings, Remedy, STEP_BYTES},
        format::FileSpec,
    },
};

const STRETCH_BYTES: usize = 256 << 10;

type Visit<'a> = dyn FnMut(&[u8], &Stretch) -> Result<ControlFlow<()>> + 'a;

pub struct Survey<'a> {
    pub spec: &'a FileSpec,
    pub(super) lookahead: Lookahead<'a>,
}

impl Survey<'_> {
    pub fn sample(&mut self, findings: &mut Findings<'_>) -> Result<Sample<'_>> {
        let sample = self.lookahead.sample()?;
        let is_cut_short = |error: std::str::Utf8Error| error.error_len().is_none();
        if str::from_utf8(sample.bytes).is_err_and(|error| !is_cut_short(error)) {
            return Err(not_text(self.spec, findings));
        }
        Ok(sample)
    }

    /// Gives `visit` each stretch after the `skipped` bytes of the sample, with so many columns, and counts its bad rows.
    pub fn each_stretch(
        self,
        syntax: &dyn Syntax,
        layout: (usize, usize),
        findings: &mut Findings<'_>,
        visit: &mut dyn FnMut(&str, &Stretch, &mut Findings<'_>),
    ) -> Result<()> {
        let spec = self.spec;
        let mut unreported = 0;
        let failure = self.walk(syntax, layout, &mut |bytes, stretch| {
            let text = simdutf8::basic::from_utf8(bytes).map_err(|_| not_text(spec, findings))?;
            let faults = stretch.faults.iter().filter(|(record, _)| !syntax.is_blank(record.of(text)));
            findings.bad_rows += faults.count() as u64 + u64::from(stretch.warning.is_some());
            visit(text, stretch, findings);
            unreported += stretch.used as u64;
            (0..unreported / STEP_BYTES).for_each(|_| findings.bar.advance());
            unreported %= STEP_BYTES;
            Ok(ControlFlow::Continue(()))
        })?;
        failure.map_or(Ok(()), |reason| Err(Error::data(reason)))
    }

    /// Splits the text until `visit` has seen enough. If its syntax ends the walk early, this gives the reason.
    pub fn walk(
        mut self,
        syntax: &dyn Syntax,
        (skipped, columns): (usize, usize),
        visit: &mut Visit<'_>,
    ) -> Result<Option<String>> {
        self.lookahead.consume(skipped);
        let mut splitter = syntax.splitter();
        let mut stretch = Stretch::default();
        let mut wanted = STRETCH_BYTES;
        loop {
            let (bytes, is_last) = self.lookahead.peek(wanted)?;
            stretch.reset(columns);
            splitter.split(bytes, usize::MAX, &mut stretch);
            if visit(&bytes[..stretch.used], &stretch)?.is_break() {
                return Ok(None);
            }
            let failure = match stretch.used {
                _ if stretch.fatal.is_some() => stretch.fatal.take(),
                0 if is_last => splitter.ending(bytes),
                0 if wanted > self.spec.max_record_bytes => Some(too_long(self.spec.max_record_bytes)),
                _ => None,
            };
            if failure.is_some() || (stretch.used == 0 && is_last) {
                let line = self.lookahead.lines_before(stretch.used) + 1;
                return Ok(failure.map(|reason| format!("line {line}: {reason}")));
            }
            wanted = if stretch.used == 0 { wanted * 4 } else { STRETCH_BYTES };
            self.lookahead.consume(stretch.used);
        }
    }
}

fn not_text(spec: &FileSpec, findings: &mut Findings<'_>) -> Error {
    if spec.encoding.is_none() {
        findings.remedies.insert(0, Remedy::Encoding);
    }
    Error::data("some bytes are not text; name the file's encoding with `encoding(label)`")
}
