//! The compressions of a tar archive. Each may come in several frames, as parallel compressors write it.

use std::io::{self, BufRead, Read};

use bzip2::bufread::BzDecoder;
use flate2::bufread::GzDecoder;
use lzma_rust2::XzReader;
use ruzstd::decoding::errors::{FrameDecoderError, ReadFrameHeaderError};
use ruzstd::decoding::{BlockDecodingStrategy, FrameDecoder};

/// Twice what `xz -9` needs.
const XZ_MEMORY_KIB: u32 = 130 * 1024;

pub fn decompressed<'a>(mut archive: impl BufRead + 'a) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match archive.fill_buf()? {
        [0x1f, 0x8b, ..] => Box::new(Streams(Some(GzDecoder::new(archive)))),
        // With the mark of the first block, since a plain tar archive starts with any name.
        [
            b'B',
            b'Z',
            b'h',
            b'1'..=b'9',
            0x31,
            0x41,
            0x59,
            0x26,
            0x53,
            0x59,
            ..,
        ] => Box::new(Streams(Some(BzDecoder::new(archive)))),
        [0xfd, b'7', b'z', b'X', b'Z', 0, ..] => {
            Box::new(XzReader::new_mem_limit(archive, true, XZ_MEMORY_KIB))
        }
        [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => Box::new(Zstd {
            source: archive,
            frame: FrameDecoder::new(),
            open: false,
        }),
        _ => Box::new(archive),
    })
}

/// A decoder that stops at the end of one compressed stream.
trait Stream: Read {
    fn source(&mut self) -> &mut dyn BufRead;
    fn following(self) -> Self;
}

impl<R: BufRead> Stream for GzDecoder<R> {
    fn source(&mut self) -> &mut dyn BufRead {
        self.get_mut()
    }

    fn following(self) -> Self {
        Self::new(self.into_inner())
    }
}

impl<R: BufRead> Stream for BzDecoder<R> {
    fn source(&mut self) -> &mut dyn BufRead {
        self.get_mut()
    }

    fn following(self) -> Self {
        Self::new(self.into_inner())
    }
}

/// Unlike the crates' own readers of several streams, it accepts the zeros that bsdtar pads with.
struct Streams<S>(Option<S>);

impl<S: Stream> Read for Streams<S> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            self.0 = match stream.source().fill_buf()? {
                [] | [0, ..] => None,
                _ => self.0.take().map(S::following),
            };
        }
        Ok(0)
    }
}

struct Zstd<R> {
    source: R,
    frame: FrameDecoder,
    open: bool,
}

impl<R: BufRead> Read for Zstd<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            if !self.open {
                if self.source.fill_buf()?.is_empty() {
                    return Ok(0);
                }
                self.open_frame()?;
            } else if self.frame.can_collect() > 0 {
                return self.frame.read(buffer);
            } else if !self.frame.is_finished() {
                let one_block = BlockDecodingStrategy::UptoBlocks(1);
                self.frame
                    .decode_blocks(&mut self.source, one_block)
                    .map_err(io::Error::other)?;
            } else if self.is_damaged() {
                return Err(io::Error::other(
                    "the zstd stream does not match its own checksum",
                ));
            } else {
                self.open = false;
            }
        }
    }
}

impl<R: BufRead> Zstd<R> {
    /// Of a frame that has been read to its end. Not every frame has a checksum.
    fn is_damaged(&self) -> bool {
        self.frame
            .get_checksum_from_data()
            .is_some_and(|sum| Some(sum) != self.frame.get_calculated_checksum())
    }

    fn open_frame(&mut self) -> io::Result<()> {
        match self.frame.reset(&mut self.source) {
            Ok(()) => self.open = true,
            Err(FrameDecoderError::ReadFrameHeaderError(ReadFrameHeaderError::SkipFrame {
                length,
                ..
            })) => {
                io::copy(
                    &mut self.source.by_ref().take(length.into()),
                    &mut io::sink(),
                )?;
            }
            Err(error) => return Err(io::Error::other(error)),
        }
        Ok(())
    }
}
