//! From text to a syntax tree and back. Knows nothing of what the statements mean.

pub mod ast;
