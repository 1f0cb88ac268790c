//! The parser and the formatter.

mod outline;
mod parsing;
