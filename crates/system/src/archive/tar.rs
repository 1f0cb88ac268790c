//! The entries of a tar archive.

use std::cell::Cell;
use std::io::{self, Read};

use tar::{Archive, Entry, EntryType, Header};

use super::error::ArchiveError;
use super::store::{EntryKind, Store};

const BLOCK: usize = 512;
/// The tar crate holds an entry's headers in memory, whatever size they claim.
const LARGEST_HEADERS: u64 = 1 << 20;
/// Padding after the last entry.
const LARGEST_TRAILER: u64 = 16 << 20;

struct Limited<'a, R> {
    source: R,
    remaining: &'a Cell<u64>,
}

impl<R: Read> Read for Limited<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.source.read(buffer)?;
        let left = self.remaining.get().checked_sub(count as u64);
        self.remaining
            .set(left.ok_or_else(|| io::Error::other("an entry has more than 1 MiB of headers"))?);
        Ok(count)
    }
}

pub fn read(mut source: impl Read, store: &mut Store) -> Result<(), ArchiveError> {
    let mut first = Vec::new();
    source.by_ref().take(BLOCK as u64).read_to_end(&mut first)?;
    if !is_header(&first) {
        return Err(ArchiveError::UnknownFormat);
    }
    let remaining = Cell::new(LARGEST_HEADERS);
    let mut archive = Archive::new(Limited {
        source: first.as_slice().chain(source),
        remaining: &remaining,
    });
    for entry in archive.entries()? {
        store.spend(LARGEST_HEADERS - remaining.replace(u64::MAX))?;
        add(entry?, store)?;
        remaining.set(LARGEST_HEADERS);
    }
    // A compression's own checksum comes last.
    io::copy(
        &mut archive.into_inner().source.take(LARGEST_TRAILER),
        &mut io::sink(),
    )?;
    Ok(())
}

/// An empty archive starts with a block of zeros.
fn is_header(block: &[u8]) -> bool {
    if block.len() != BLOCK {
        return false;
    }
    let mut header = Header::from_byte_slice(block).clone();
    let stated = header.cksum().ok();
    header.set_cksum();
    stated == header.cksum().ok() || block.iter().all(|byte| *byte == 0)
}

fn add(mut entry: Entry<impl Read>, store: &mut Store) -> Result<(), ArchiveError> {
    let (name, size) = (entry.path_bytes().into_owned(), entry.size());
    let target = entry.link_name_bytes().unwrap_or_default().into_owned();
    let kind = match entry.header().entry_type() {
        EntryType::Regular if name.ends_with(b"/") => Some(EntryKind::Directory),
        EntryType::Regular | EntryType::Continuous | EntryType::GNUSparse => {
            let mut extensions = entry.pax_extensions()?.into_iter().flatten().flatten();
            if extensions.any(|extension| extension.key_bytes().starts_with(b"GNU.sparse.")) {
                return Err(ArchiveError::entry(
                    &name,
                    "is a sparse file in pax form; pack it without `--sparse`",
                ));
            }
            return store.add_file(name, entry.header().mode()?, size, entry);
        }
        EntryType::Directory => Some(EntryKind::Directory),
        EntryType::Symlink => Some(EntryKind::Symlink(target)),
        EntryType::Link => Some(EntryKind::HardLink(target)),
        EntryType::XGlobalHeader => None,
        _ => {
            return Err(ArchiveError::entry(
                &name,
                "is neither a file, a directory nor a link",
            ));
        }
    };
    store.spend(size)?;
    io::copy(&mut entry, &mut io::sink())?;
    kind.map_or(Ok(()), |kind| store.add(name, entry.header().mode()?, kind))
}
