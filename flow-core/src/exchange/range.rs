//! Puts one range of a merge in order. It comes as many small pieces of sorted runs, each of
//! which is read once, forwards.

use crate::{
    batch::{BATCH_ROWS, Batch, Builder, ColumnId, POSITION, Sink},
    error::Result,
    keys::{SortColumn, sorted_rows},
    run::Task,
    value::values,
};

/// Rows that share a position move as one stretch, if there are this many to a stretch.
const LONG_STRETCH: usize = 12;

/// Positions serve only to give the order, so they are left out.
pub(super) fn merge_in_memory(task: &Task<'_>, order: &[SortColumn], pieces: Vec<Batch>, sink: Sink<'_>) -> Result<()> {
    let Some(first) = pieces.first() else { return Ok(()) };
    let ids: Vec<ColumnId> = first.ids().filter(|&id| id != POSITION).collect();
    let sink = &mut |batch| task.check().and_then(|()| sink(batch));
    if let Some(stretches) = (order.len() == 1 && order[0].key.id == POSITION).then(|| stretches(&pieces)).flatten() {
        return give_stretches(&pieces, &ids, stretches, sink);
    }
    let order_ids: Vec<_> = order.iter().map(|by| by.key.id).collect();
    let sorted =
        sorted_rows(order, &Batch::concat(&pieces.iter().map(|piece| piece.project(&order_ids)).collect::<Vec<_>>()));
    let mut places = vec![0; sorted.len()];
    sorted.into_iter().zip(0..).for_each(|(row, place)| places[row as usize] = place);
    let pieces: Vec<_> = pieces.into_iter().map(|piece| piece.without(POSITION)).collect();
    let merged = Batch::scatter(&pieces, &places);
    drop(pieces);
    merged.chunks(BATCH_ROWS).try_for_each(sink)
}

/// A position, a piece, and the rows of that piece which have it.
type Stretch = (u64, usize, std::ops::Range<usize>);

/// Gives `None` if they are short.
fn stretches(pieces: &[Batch]) -> Option<Vec<Stretch>> {
    let (most, mut found) = (pieces.iter().map(Batch::rows).sum::<usize>() / LONG_STRETCH, Vec::new());
    for (number, piece) in pieces.iter().enumerate() {
        let mut start = 0;
        for stretch in values::<u64>(piece.column(POSITION)).chunk_by(u64::eq) {
            found.push((stretch[0], number, start..start + stretch.len()));
            start += stretch.len();
        }
        if found.len() > most {
            return None;
        }
    }
    found.sort_by_key(|(position, ..)| *position);
    Some(found)
}

fn give_stretches(pieces: &[Batch], ids: &[ColumnId], stretches: Vec<Stretch>, sink: Sink<'_>) -> Result<()> {
    let mut rest = &stretches[..];
    while !rest.is_empty() {
        let mut rows = 0;
        let count =
            rest.iter().take_while(|(.., stretch)| rows < BATCH_ROWS && (rows += stretch.len(), true).1).count();
        let taken = rest.split_off(..count).expect("they were counted");
        let column = |&id: &ColumnId| {
            let mut builder: Builder = pieces[0].column(id).builder(rows);
            taken.iter().for_each(|(_, piece, rows)| builder.append(pieces[*piece].column(id).slice_of(rows.clone())));
            (id, builder.finish())
        };
        Batch::new(rows, ids.iter().map(column)).chunks(2 * BATCH_ROWS).try_for_each(&mut *sink)?;
    }
    Ok(())
}
