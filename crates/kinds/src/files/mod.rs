//! Files, directories and edits of them. Text is edited in [`kst_edit`]; the controller's own files are read in
//! [`kst_system`].

mod archive;
mod block;
mod dir;
mod directory;
mod download;
mod edited_file;
mod file;
mod line;
mod link;
mod listing;
mod mirror;
mod origin;
mod placement;
mod read;
mod recursion;
mod removal;
mod replace;
mod selinux;
mod setting;
mod summary;
mod tree;
mod validate;

use kst_resource::Kind;

pub const KINDS: &[Kind] = &[
    file::KIND,
    dir::KIND,
    link::KIND,
    tree::KIND,
    line::KIND,
    block::KIND,
    replace::KIND,
    setting::KIND,
    download::KIND,
    read::KIND,
    archive::KIND,
];
