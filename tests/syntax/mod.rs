//! The parser and the formatter.

mod command;
mod formatting;
mod generator;
mod grammar;
mod limits;
mod mistakes;
mod outline;
mod parsing;
mod properties;
mod recovery;
