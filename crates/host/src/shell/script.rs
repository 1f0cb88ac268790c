//! Commands for a `sh` that reads them from a pipe. Values are always quoted words, and never reach an argument list
//! unless a script puts them there.

use kst_core::AbsPath;

use crate::Permissions;

/// The words of one simple command.
#[derive(Clone)]
pub struct Line {
    text: Vec<u8>,
    has_nul: bool,
}

impl Line {
    /// `start` is taken as written.
    pub fn new(start: &'static str) -> Self {
        Self {
            text: start.into(),
            has_nul: false,
        }
    }

    pub fn word(mut self, word: impl AsRef<[u8]>) -> Self {
        self.text.extend(b" '");
        for byte in word.as_ref() {
            match byte {
                0 => self.has_nul = true,
                b'\'' => self.text.extend(br"'\''"),
                _ => self.text.push(*byte),
            }
        }
        self.text.push(b'\'');
        self
    }

    pub fn words(self, words: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        words.into_iter().fold(self, Self::word)
    }

    pub fn path(self, path: &AbsPath) -> Self {
        self.word(path.as_bytes())
    }

    /// Three words, each empty if not given. Five digits make chmod clear a directory's set-id bits.
    pub fn permissions(self, Permissions { uid, gid, mode }: Permissions) -> Self {
        let (uid, gid) = (
            uid.map(|uid| uid.to_string()),
            gid.map(|gid| gid.to_string()),
        );
        self.words(
            [uid, gid, mode.map(|mode| format!("{mode:05o}"))].map(Option::unwrap_or_default),
        )
    }

    /// A format that makes `printf` print any bytes.
    pub fn printed(self, bytes: &[u8]) -> Self {
        let mut format = Vec::with_capacity(bytes.len());
        for &byte in bytes {
            match byte {
                b'\\' | b'%' | b'-' | ..b' ' | 127.. => {
                    format.extend([
                        b'\\',
                        b'0' + (byte >> 6),
                        b'0' + (byte >> 3 & 7),
                        b'0' + (byte & 7),
                    ]);
                }
                _ => format.push(byte),
            }
        }
        self.word(format)
    }

    /// In braces, so that a command cut off by a lost link is a syntax error rather than a shorter command.
    pub fn bytes(&self) -> Vec<u8> {
        self.within("")
    }

    /// As the argument of one of the scripts' functions. A word that `sh` cannot hold makes it fail.
    pub fn within(&self, function: &str) -> Vec<u8> {
        let text = if self.has_nul {
            b"fail 'a NUL character cannot be passed on'"
        } else {
            &self.text[..]
        };
        [b"{ ", function.as_bytes(), b" ", text, b"; }\n"].concat()
    }
}

/// The groups of `paths` that each fit an argument list.
pub fn batches(paths: &[AbsPath]) -> impl Iterator<Item = &[AbsPath]> {
    const MOST_BYTES: usize = 48 << 10;
    let mut bytes = 0;
    paths.chunk_by(move |_, next| {
        bytes += next.as_bytes().len() + size_of::<usize>();
        bytes < MOST_BYTES || std::mem::take(&mut bytes) == 0
    })
}
