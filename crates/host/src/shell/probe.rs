//! Probes in stages: what is there, then listings, then all digests together, then contents.

use std::collections::{BTreeSet, HashMap};

use kst_core::{AbsPath, limits};

use super::paths::{Paths, naming};
use super::record::Ended;
use super::script::{Line, batches};
use super::worker::{Broken, Pool, Worker};
use crate::{Answer, Digest, Entry, ErrorKind, FileKind, HostError, Listed, Mounts, Probe, Reach};

type Outcome<T> = Result<T, HostError>;

pub async fn answer(pool: &Pool, probes: &[Probe]) -> Result<Vec<Outcome<Answer>>, Broken> {
    if probes.is_empty() {
        return Ok(Vec::new());
    }
    let mut pooled = pool.acquire().await?;
    let worker = &mut pooled.worker;
    let mut paths = Paths::default();
    let found = paths
        .entries(worker, &probes.iter().map(Probe::path).collect::<Vec<_>>())
        .await?;
    let mut answers: Vec<_> = probes
        .iter()
        .zip(found)
        .map(|(probe, entries)| check_kind(probe, entries?))
        .collect();
    list(worker, &mut paths, probes, &mut answers).await?;
    hash(worker, probes, &mut answers).await?;
    read(worker, probes, &mut answers).await?;
    pooled.release();
    Ok(answers)
}

/// Refuses what is of the wrong kind. The entries stand in for the answer until a later stage has it.
fn check_kind(probe: &Probe, entries: Vec<Entry>) -> Outcome<Answer> {
    let refuse = |kind, action, reason| Err(HostError::cannot(kind, action, probe.path(), reason));
    match (probe, leads_to(&entries)) {
        (Probe::Examine(_), _) => Ok(Answer::Examined(entries, None)),

        (Probe::Stat(_), _)
        | (Probe::Walk { .. }, Some(FileKind::Directory))
        | (Probe::Hash(_) | Probe::Read { .. }, Some(FileKind::File)) => {
            Ok(Answer::Entries(entries))
        }
        (Probe::Walk { .. }, None) => {
            refuse(ErrorKind::NotFound, "list", "No such file or directory")
        }
        (Probe::Walk { .. }, Some(_)) => refuse(ErrorKind::NotFound, "list", "Not a directory"),
        (_, None) => refuse(ErrorKind::NotFound, "read", "No such file or directory"),
        (_, Some(_)) => refuse(ErrorKind::Other, "read", "it is not a regular file"),
    }
}

fn leads_to(entries: &[Entry]) -> Option<&FileKind> {
    Some(&entries.last()?.stat.as_ref()?.kind)
}

/// The probes that have not failed.
fn open<'a>(
    probes: &'a [Probe],
    answers: &'a mut [Outcome<Answer>],
) -> impl Iterator<Item = (&'a Probe, &'a mut Outcome<Answer>)> {
    probes
        .iter()
        .zip(answers)
        .filter(|(_, answer)| answer.is_ok())
}

async fn list(
    worker: &mut Worker,
    paths: &mut Paths,
    probes: &[Probe],
    answers: &mut [Outcome<Answer>],
) -> Result<(), Ended> {
    let mounts = mounts(worker, probes).await?;
    let (mut lines, mut waiting) = (Vec::new(), Vec::new());
    for (probe, answer) in open(probes, answers) {
        let (Probe::Walk { path, reach }, Ok(Answer::Entries(entries))) = (probe, &*answer) else {
            continue;
        };
        let mut points = BTreeSet::new();
        if *reach == Reach::Children {
            lines.push(Line::new("children").path(path));
        } else {
            let real = entries.last().map_or(path, |entry| &entry.path);
            points.extend(
                mounts
                    .points_below(real)
                    .filter_map(|point| Some(path.join(point.below(real)?))),
            );
            let stop_at =
                |line: Line, point| line.words(["-o", "-path"]).word(literal_pattern(point));
            lines.push(points.iter().fold(Line::new("walk").path(path), stop_at));
        }
        waiting.push((path, points, answer));
    }
    let records = worker.ask(lines).await?;
    let stats = records
        .iter()
        .filter_map(|record| paths.stats(&record.printed))
        .flatten();
    let links: Vec<AbsPath> = stats
        .filter_map(|(path, stat)| stat.is_link().then_some(path))
        .collect();
    for record in worker
        .ask(
            batches(&links)
                .map(|some| naming("targets", some))
                .collect::<Vec<_>>(),
        )
        .await?
    {
        paths.note_targets(&record);
    }
    for ((top, points, answer), record) in waiting.into_iter().zip(records) {
        *answer = match record.trying("list", top) {
            Ok(printed) => {
                let stats = paths
                    .stats(&printed)
                    .filter(|stats| stats.iter().all(|(path, _)| path.starts_with(top)));
                let stats = stats.ok_or(Ended)?.into_iter();
                let listed = |(path, stat)| Listed {
                    is_mount: points.contains(&path),
                    path,
                    stat,
                    digest: None,
                };
                let mut listing: Vec<_> = stats.map(listed).collect();
                listing.sort_unstable_by(|one, other| one.path.cmp(&other.path));
                Ok(Answer::Listing(listing))
            }
            // The directory is there, so a file that vanished halfway must not read as its absence.
            Err(error) if error.kind == ErrorKind::NotFound => Err(HostError {
                kind: ErrorKind::Other,
                ..error
            }),
            Err(error) => Err(error),
        };
    }
    Ok(())
}

/// Read only if some probe walks a tree.
async fn mounts(worker: &mut Worker, probes: &[Probe]) -> Result<Mounts, Ended> {
    if !probes.iter().any(|probe| {
        matches!(
            probe,
            Probe::Walk {
                reach: Reach::Tree | Reach::HashedTree,
                ..
            }
        )
    }) {
        return Ok(Mounts::default());
    }
    worker.mounts().await
}

/// A pattern of `find` that fits only this path.
fn literal_pattern(path: &AbsPath) -> Vec<u8> {
    let mut pattern = Vec::new();
    for byte in path.as_bytes() {
        if b"\\*?[".contains(byte) {
            pattern.push(b'\\');
        }
        pattern.push(*byte);
    }
    pattern
}

async fn hash(
    worker: &mut Worker,
    probes: &[Probe],
    answers: &mut [Outcome<Answer>],
) -> Result<(), Ended> {
    let is_file = |listed: &Listed| listed.stat.kind == FileKind::File;
    let mut files = Vec::new();
    for (probe, answer) in open(probes, answers) {
        match (probe, answer) {
            (Probe::Hash(path), _) => files.push(path.clone()),
            (Probe::Examine(path), Ok(Answer::Examined(entries, _)))
                if leads_to(entries) == Some(&FileKind::File) =>
            {
                files.push(path.clone());
            }
            (
                Probe::Walk {
                    reach: Reach::HashedTree,
                    ..
                },
                Ok(Answer::Listing(listing)),
            ) => {
                files.extend(
                    listing
                        .iter()
                        .filter(|listed| is_file(listed))
                        .map(|listed| listed.path.clone()),
                );
            }
            _ => {}
        }
    }
    let digests = digests(worker, files).await?;
    let digest = |path: &AbsPath| digests.get(path).cloned().ok_or(Ended);
    for (probe, answer) in open(probes, answers) {
        match (probe, &mut *answer) {
            (Probe::Hash(path), _) => *answer = digest(path)?.map(Answer::Digest),
            (Probe::Examine(path), Ok(Answer::Examined(_, found))) => {
                *found = digest(path).ok().and_then(Result::ok)
            }
            (
                Probe::Walk {
                    reach: Reach::HashedTree,
                    ..
                },
                Ok(Answer::Listing(listing)),
            ) => {
                let mut failure = None;
                for listed in listing.iter_mut().filter(|listed| is_file(listed)) {
                    listed.digest = digest(&listed.path)?
                        .map_err(|error| failure = Some(error))
                        .ok();
                }
                failure.into_iter().for_each(|error| *answer = Err(error));
            }
            _ => {}
        }
    }
    Ok(())
}

/// A file gets a process of its own only if `sha256sum` would escape its name, or has passed it over.
async fn digests(
    worker: &mut Worker,
    mut files: Vec<AbsPath>,
) -> Result<HashMap<AbsPath, Outcome<Digest>>, Ended> {
    let mut plain = files.clone();
    plain.retain(|path| !path.as_bytes().iter().any(|byte| b"\\\n\r".contains(byte)));
    let records = worker
        .ask(
            batches(&plain)
                .map(|some| naming("sha256sum", some))
                .collect::<Vec<_>>(),
        )
        .await?;
    let lines = records
        .iter()
        .flat_map(|record| record.printed.split(|byte| *byte == b'\n'));
    let listed: HashMap<&[u8], Digest> = lines
        .filter_map(|line| Some((line.get(66..)?, leading_digest(line)?)))
        .collect();
    let mut digests: HashMap<_, _> = plain
        .iter()
        .filter_map(|path| Some((path.clone(), Ok(*listed.get(path.as_bytes())?))))
        .collect();

    files.retain(|path| !digests.contains_key(path));
    let records = worker
        .ask(
            files
                .iter()
                .map(|path| Line::new("digest").path(path))
                .collect::<Vec<_>>(),
        )
        .await?;
    for (path, record) in files.into_iter().zip(records) {
        let digest = match record.trying("read", &path) {
            Ok(printed) => Ok(leading_digest(&printed).ok_or(Ended)?),
            Err(error) => Err(error),
        };
        digests.insert(path, digest);
    }
    Ok(digests)
}

fn leading_digest(line: &[u8]) -> Option<Digest> {
    let mut digest = [0; 32];
    hex::decode_to_slice(line.get(..64)?, &mut digest)
        .ok()
        .map(|()| Digest(digest))
}

async fn read(
    worker: &mut Worker,
    probes: &[Probe],
    answers: &mut [Outcome<Answer>],
) -> Result<(), Ended> {
    let (mut lines, mut waiting) = (Vec::new(), Vec::new());
    for (probe, answer) in open(probes, answers) {
        if let Probe::Read { path, limit } = probe {
            let limit = (*limit).min(limits::STRING_BYTES as u64);
            lines.push(
                Line::new("head -c")
                    .word((limit + 1).to_string())
                    .path(path),
            );
            waiting.push((path, limit, answer));
        }
    }
    for ((path, limit, answer), record) in waiting.into_iter().zip(worker.ask(lines).await?) {
        *answer = record
            .trying("read", path)
            .and_then(|bytes| match bytes.len() as u64 <= limit {
                true => Ok(Answer::Bytes(bytes)),
                false => Err(HostError::too_large(path, limit)),
            });
    }
    Ok(())
}
