//! The exit codes, which are a promise to users.

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Exit {
    Done = 0,
    /// A resource or a host failed, or output was lost.
    Failed = 1,
    /// Invalid states, data or usage. Nothing was touched.
    Invalid = 2,
    /// Something would change, where a flag asks for that; or a conversion has left work for a person.
    Pending = 3,
    Interrupted = 130,
}
