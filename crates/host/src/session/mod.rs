//! A `sh` on the host, through ssh or on this machine, through sudo or not, and the start of a back end in it.
//! Knows nothing of what the back ends then say.

mod agents;
mod askpass;
mod connection;
mod forward;
mod login;
mod process;
mod settings;
mod ssh;
mod start;
mod stderr;

pub use agents::AgentDirectory;
pub use askpass::answer_ssh;
pub use connection::Session;
pub use forward::forward;
pub use login::log_in;
pub use process::Pipes;
pub use start::{Started, quote, without_comments};
pub use stderr::one_line;
