//! How a registry is reached.

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Transport {
    Verified,
    /// Any certificate, or plain HTTP.
    Insecure,
}
