//! Opening ports through firewalld, ufw, or a table of kst's own in nftables.

mod firewalld;
mod frontend;
mod login;
pub mod nftables;
mod opening;
mod policy;
mod reconfigure;
mod rules;
mod ufw;

pub use frontend::Frontend;
pub use login::{Login, OwnLogin};
pub use opening::{Opening, Ports, Protocol};
pub use policy::PolicyOf;
pub use reconfigure::{CLOSED, Reconfigure};
pub use rules::{Edit, Rules, Status, Store};
