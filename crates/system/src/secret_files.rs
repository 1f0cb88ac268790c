//! The host's record of the files that were given a secret, by the declared path and by the file that it leads to.

use kst_core::AbsPath;
use kst_host::Op;
use kst_world::{Halt, Record, Stored, View};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
struct Mark {
    path: AbsPath,
    /// Where symlinks led, which has a mark too. Knowing that saves an unchanged host a round trip.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    real: Option<AbsPath>,
}

fn record(view: &View, path: &AbsPath) -> Record<Mark> {
    Record::new(view.state_dir(), "secrets", path.as_bytes())
}

/// The file that `path` leads to, if symlinks make that another path.
pub fn real_path(view: &View, path: &AbsPath) -> Result<Option<AbsPath>, Halt> {
    match view.resolve(path) {
        Ok(resolved) if resolved.target.path != *path => Ok(Some(resolved.target.path)),
        Err(Halt::Need) => Err(Halt::Need),
        _ => Ok(None),
    }
}

/// An error if the record cannot be looked at.
pub fn is_marked(view: &View, path: &AbsPath) -> Result<bool, Halt> {
    let (marked, real) = (view.exists(&record(view, path).path), real_path(view, path));
    match (marked?, real?) {
        (false, Some(real)) => view.exists(&record(view, &real).path),
        (marked, _) => Ok(marked),
    }
}

/// What it takes to have the file marked. Before a change, the mark of the real file is not taken for granted.
pub fn mark(view: &View, path: &AbsPath, is_changing: bool) -> Result<Vec<Op>, Halt> {
    let (stored, real) = (record(view, path).look(view), real_path(view, path));
    let (stored, real) = (stored?, real?);
    if matches!(stored, Stored::Sound(mark) if real.is_none() || mark.real == real && !is_changing)
    {
        return Ok(Vec::new());
    }
    let of_real = real.iter().map(|real| {
        record(view, real).write(&Mark {
            path: real.clone(),
            real: None,
        })
    });
    let own = record(view, path).write(&Mark {
        path: path.clone(),
        real: real.clone(),
    });
    Ok(of_real.chain([own]).collect())
}

pub fn unmark(view: &View, path: &AbsPath) -> Result<Vec<Op>, Halt> {
    Ok(real_path(view, path)?
        .iter()
        .chain([path])
        .map(|path| record(view, path).remove())
        .collect())
}
