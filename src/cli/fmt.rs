//! `kst fmt`.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::Args;
use kst_core::{Diagnostic, LoadError, decode, limits, read_at_most, real_path};

use super::context::Context;
use super::exit::Exit;
use super::refusal::{Refusal, cannot};
use super::replacement::Replacement;
use crate::report::{printable_line, to_stdout};

const STDIN: &str = "-";

#[derive(Args)]
pub struct Fmt {
    /// Change nothing; list the files that would change, and exit with 1 if there are any
    #[arg(long)]
    check: bool,

    /// Files, directories to search for .kst files, or `-` to format standard input to standard output
    #[arg(value_name = "PATH", default_value = ".")]
    paths: Vec<PathBuf>,
}

#[derive(PartialEq, Eq)]
enum Layout {
    Canonical,
    Other,
}

impl Fmt {
    pub fn run(self, context: &Context) -> Result<Exit, Refusal> {
        let (mut files, mut errors) = (Vec::new(), Vec::new());
        for path in &self.paths {
            errors.extend(
                collect(path, &mut files)
                    .err()
                    .map(|error| cannot("search", path, error)),
            );
        }
        let mut seen = HashSet::new();
        let mut exit = Exit::Done;
        for path in files.iter().filter(|path| seen.insert(real_path(path))) {
            match self.format(context, path) {
                Ok(Layout::Other) if self.check => exit = Exit::Failed,
                Ok(_) => {}
                Err(more) => errors.extend(more),
            }
        }
        if errors.is_empty() {
            Ok(exit)
        } else {
            Err(errors.into())
        }
    }

    /// Gives the layout that the file had.
    fn format(&self, context: &Context, path: &Path) -> Result<Layout, Vec<Diagnostic>> {
        let is_stdin = path.as_os_str() == STDIN;
        let name = if is_stdin {
            Path::new("(standard input)")
        } else {
            path.strip_prefix(".").unwrap_or(path)
        };
        let read = if is_stdin {
            read(io::stdin())
        } else {
            File::open(path).map_err(LoadError::Io).and_then(read)
        };
        let (bytes, text) = read.map_err(|error| vec![cannot("read", name, error)])?;
        let formatted = kst_syntax::format(&context.sources.add(name, text))?;
        let layout = if formatted.as_bytes() == bytes {
            Layout::Canonical
        } else {
            Layout::Other
        };
        if is_stdin && !self.check {
            to_stdout(&formatted);
        } else if layout == Layout::Other {
            if !self.check {
                let written =
                    Replacement::of(path).and_then(|new| new.commit(formatted.as_bytes()));
                written.map_err(|error| vec![cannot("write", name, error)])?;
            }
            to_stdout(&printable_line(&name.to_string_lossy()));
        }
        Ok(layout)
    }
}

/// In a directory, hidden entries are passed over, and so are links to other directories.
fn collect(path: &Path, files: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.as_os_str() == STDIN || !path.is_dir() {
        files.push(path.to_owned());
        return Ok(());
    }
    let mut entries = path.read_dir()?.collect::<io::Result<Vec<_>>>()?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries
        .iter()
        .filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."))
    {
        let path = entry.path();
        if entry.file_type()?.is_dir()
            || path.extension().is_some_and(|it| it == "kst") && path.is_file()
        {
            collect(&path, files)?;
        }
    }
    Ok(())
}

/// The bytes as they are, and the text that they stand for.
fn read(from: impl Read) -> Result<(Vec<u8>, String), LoadError> {
    let bytes = read_at_most(from, limits::SOURCE_BYTES)?;
    Ok((bytes.clone(), decode(bytes)?))
}
