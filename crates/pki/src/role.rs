//! What a certificate may do.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Leaf,
    Authority {
        /// How many CAs may stand below it.
        path_length: Option<u32>,
    },
}
