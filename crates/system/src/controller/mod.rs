//! Files on the controller that are sent to hosts. Each is read once in a run, however many hosts get it.

mod answers;
pub mod cache;
mod decryption;
mod digests;
mod disk;
mod member;
mod source_file;
mod source_tree;

pub use answers::answer_for;
pub use decryption::{Encrypted, decrypted_texts, set_keyring};
pub use disk::{blocking, copy_hashed, unreadable, unwritable, upload};
pub use member::{Body, Member};
pub use source_file::SourceFile;
pub use source_tree::SourceTree;
