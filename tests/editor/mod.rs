//! What helps while writing states: the language server, highlighting, the reference and the shell's completions.

mod errors;
mod highlighting;
mod navigation;
mod neovim;
mod protocol;
mod reference;
mod shell;
