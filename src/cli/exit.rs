//! The exit codes, which are a promise to users.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A resource or a host failed, or output was lost.
    Failed = 1,
    /// Invalid states, data or usage. Nothing was touched.
    Invalid = 2,
    /// Only where a flag asks for it: something would change.
    Pending = 3,
    Interrupted = 130,
}
