//! Files, directories and edits of them. Text is edited in [`crate::edit`]; the controller's own files are read in
//! [`crate::system`].

mod archive;
mod block;
mod dir;
mod directory;
mod download;
mod edited_file;
mod file;
mod line;
mod link;
mod mirror;
mod origin;
mod placed;
mod placement;
mod read;
mod removal;
mod setting;
mod survey;
mod sweep;
mod tally;
mod tree;
mod validate;

pub use placed::Placed;

use super::Kind;

pub const KINDS: &[Kind] = &[
    file::KIND,
    dir::KIND,
    link::KIND,
    tree::KIND,
    line::KIND,
    block::KIND,
    setting::KIND,
    download::KIND,
    read::KIND,
    archive::KIND,
];
