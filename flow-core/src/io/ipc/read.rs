//! Reads the file format by its footer, and the stream format from its start.

use std::{
    fs::File,
    io::{self, BufReader, Read, Seek, SeekFrom},
    ops::Range,
    sync::{Arc, Mutex, OnceLock},
};

use arrow_array::RecordBatch;
use arrow_buffer::{Buffer, MutableBuffer};
use arrow_ipc::{
    Block,
    reader::{FileDecoder, StreamReader, read_footer_length},
};
use arrow_schema::SchemaRef;
use serde::{Deserialize, Serialize};

use crate::{
    batch::Sink,
    condition::Sieve,
    error::{Result, lock},
    io::{
        arrow::{Binding, Failure, decoding},
        columns::Wanted,
        format::{FileTasks, Reading},
        paths::InputFile,
        request::{Request, Size},
    },
    run::Task,
};

const FORMAT: &str = "Arrow IPC";
/// The file format begins with this, and goes on as the stream format does.
const MAGIC: &[u8; 8] = b"ARROW1\0\0";

pub type Batches = StreamReader<Box<dyn Read + Send>>;

#[derive(Serialize, Deserialize)]
pub struct Outline {
    binding: Binding,
    /// Each task's blocks; `None` for a stream.
    tasks: Option<Vec<Range<usize>>>,
}

struct Footer {
    schema: SchemaRef,
    decoder: FileDecoder,
    blocks: Vec<Block>,
}

enum Opened {
    File(File),
    Stream(Box<Batches>),
}

/// Follows a stream's bytes. `arrow_ipc` would take a stream that was cut between two batches as whole.
struct Cut;

impl Read for Cut {
    fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
        Err(io::Error::other("it stops before its end marker, so its writer did not finish"))
    }
}

/// The decoders of `arrow_ipc` neither swap bytes nor check that they need not.
fn native(schema: Option<arrow_ipc::Schema<'_>>) -> Result<arrow_ipc::Schema<'_>, Failure> {
    match schema.ok_or("it has no schema")? {
        schema if schema.endianness().equals_to_target_endianness() => Ok(schema),
        _ => Err("it was written in another byte order than this machine's".into()),
    }
}

fn open(input: &InputFile) -> Result<Opened> {
    let mut reader = input.reader()?;
    let mut head = Vec::new();
    reader.by_ref().take(8).read_to_end(&mut head).map_err(|error| input.failed(error))?;
    if head == MAGIC && input.size().is_some() {
        return input.open().map(Opened::File);
    }
    let stream = decoding(input, FORMAT, || -> Result<_, Failure> {
        // Some writers pad the magic to 64 bytes.
        while head == MAGIC || head == [0; 8] {
            reader.read_exact(&mut head)?;
        }
        if !head.starts_with(&[0xff; 4]) {
            return Err("it does not begin as one".into());
        }
        let schema_len = u32::from_le_bytes(head[4..].try_into()?);
        reader.by_ref().take(schema_len.into()).read_to_end(&mut head)?;
        let message = arrow_ipc::root_as_message(&head[8..]).map_err(|error| error.to_string())?;
        native(message.header_as_schema())?;
        let reader: Box<dyn Read + Send> = Box::new(BufReader::new(io::Cursor::new(head).chain(reader).chain(Cut)));
        Ok(StreamReader::try_new(reader, None)?)
    });
    stream.map(|stream| Opened::Stream(Box::new(stream)))
}

/// A damaged length must fail here, before it is allocated.
fn read_at(mut file: &File, start: u64, len: u64) -> Result<Buffer, Failure> {
    if start.saturating_add(len) > file.metadata()?.len() {
        return Err("a block lies past the end of the file".into());
    }
    let mut buffer = MutableBuffer::from_len_zeroed(len as usize);
    file.seek(SeekFrom::Start(start))?;
    file.read_exact(&mut buffer)?;
    Ok(buffer.into())
}

fn read_block(file: &File, block: &Block) -> Result<Buffer, Failure> {
    read_at(file, block.offset() as u64, (block.bodyLength() as u64).saturating_add(block.metaDataLength() as u64))
}

fn footer(input: &InputFile, file: &File, projection: Vec<usize>) -> Result<Footer> {
    decoding(input, FORMAT, || -> Result<_, Failure> {
        let end = file.metadata()?.len().saturating_sub(10);
        let len = read_footer_length(read_at(file, end, 10)?[..].try_into()?)? as u64;
        let bytes = read_at(file, end.saturating_sub(len), len)?;
        let footer = arrow_ipc::root_as_footer(&bytes).map_err(|error| error.to_string())?;
        let schema = Arc::new(arrow_ipc::convert::try_fb_to_schema(native(footer.schema())?)?);
        let mut decoder = FileDecoder::new(schema.clone(), footer.version()).with_projection(projection);
        for block in footer.dictionaries().into_iter().flatten() {
            decoder.read_dictionary(block, &read_block(file, block)?)?;
        }
        Ok(Footer { schema, decoder, blocks: footer.recordBatches().into_iter().flatten().copied().collect() })
    })
}

pub fn schema(input: &InputFile) -> Result<SchemaRef> {
    match open(input)? {
        Opened::File(file) => Ok(footer(input, &file, Vec::new())?.schema),
        Opened::Stream(stream) => Ok(stream.schema()),
    }
}

impl Outline {
    /// Gives the rest of a stream too.
    pub fn of(input: &InputFile, wanted: Wanted<'_>, task_bytes: usize) -> Result<(Self, Option<Box<Batches>>)> {
        let bind = |schema: &SchemaRef| Binding::new(schema, wanted).map_err(|error| error.within(input));
        let Footer { schema, blocks, .. } = match open(input)? {
            Opened::File(file) => footer(input, &file, Vec::new())?,
            Opened::Stream(stream) => {
                return Ok((Self { binding: bind(&stream.schema())?, tasks: None }, Some(stream)));
            }
        };
        let mut end = 0;
        let same_task = |a: &Block, b: &Block| a.offset() / task_bytes as i64 == b.offset() / task_bytes as i64;
        let tasks = blocks.chunk_by(same_task).map(|own| (end, end += own.len()).0..end).collect();
        Ok((Self { binding: bind(&schema)?, tasks: Some(tasks) }, None))
    }

    pub fn reader(self, input: InputFile, wanted: Wanted<'_>, piped: Option<Box<Batches>>) -> Reader<'_> {
        Reader { outline: self, input, wanted, piped: Mutex::new(piped), footer: OnceLock::new() }
    }
}

pub struct Reader<'a> {
    outline: Outline,
    input: InputFile,
    wanted: Wanted<'a>,
    piped: Mutex<Option<Box<Batches>>>,
    footer: OnceLock<Result<Footer>>,
}

impl Reader<'_> {
    fn give(
        &self,
        task: &Task<'_>,
        binding: &Binding,
        number: usize,
        batch: &RecordBatch,
        sink: Sink<'_>,
    ) -> Result<()> {
        binding.read(
            task,
            self.wanted,
            batch,
            &|row| format!("{}, batch {}, row {}", self.input, number + 1, row + 1),
            sink,
        )
    }

    fn read_task(&self, task: &Task<'_>, index: usize, sink: Sink<'_>) -> Result<()> {
        let input = &self.input;
        let piped = lock(&self.piped).take();
        match piped.map_or_else(|| open(input), |stream| Ok(Opened::Stream(stream)))? {
            Opened::Stream(mut stream) => {
                for number in 0.. {
                    let Some(batch) = decoding(input, FORMAT, || stream.next().transpose())? else { break };
                    self.give(task, &self.outline.binding, number, &batch, sink)?;
                }
            }
            Opened::File(file) => {
                let (places, binding) = self.outline.binding.projected();
                let footer = self.footer.get_or_init(|| footer(input, &file, places)).as_ref().map_err(Clone::clone)?;
                for number in self.outline.tasks.iter().flat_map(|tasks| tasks[index].clone()) {
                    let block = &footer.blocks[number];
                    let batch = decoding(input, FORMAT, || -> Result<_, Failure> {
                        Ok(footer
                            .decoder
                            .read_record_batch(block, &read_block(&file, block)?)?
                            .ok_or("a block is empty")?)
                    })?;
                    self.give(task, &binding, number, &batch, sink)?;
                }
            }
        }
        Ok(())
    }
}

impl FileTasks for Reader<'_> {
    fn count(&self) -> usize {
        self.outline.tasks.as_ref().map_or(1, Vec::len)
    }

    fn size(&self) -> Size {
        const FIELD_BYTES: usize = 8;
        let rows = self.input.size().unwrap_or(1 << 28) as usize / self.wanted.fields.len().max(1) / FIELD_BYTES;
        Size { rows, bytes: rows * self.wanted.used.len() * FIELD_BYTES }
    }

    fn read(&self, task: &Task<'_>, index: usize, request: &Request<'_>, sink: Sink<'_>) -> Result<Reading> {
        let read = Sieve::after_reading(&request.conditions, |sink| self.read_task(task, index, sink), sink);
        self.input.checked(read).map(|()| Reading::Done)
    }
}
