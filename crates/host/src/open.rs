//! Connecting to a host.

use std::sync::Arc;

use tracing::{Instrument, info, info_span};

use super::custody::Custodian;
use super::logging::Logged;
use super::reboot::Rebootable;
use super::{Access, Host, LinkError, Route, Sudo};

/// Dropping the future ends whatever it has started.
pub async fn connect(route: &Route, access: &Access) -> Result<Arc<dyn Host>, LinkError> {
    let (to, via) = match route {
        Route::Local => ("local", "this machine"),
        Route::Ssh(route) => (route.destination.as_str(), "ssh"),
    };
    let span = info_span!("connection", to);
    info!(parent: &span, via, sudo = access.sudo != Sudo::No, "connecting");
    let host = Rebootable::connect(route, access).instrument(span.clone());
    let host = Box::new(host.await?);
    Custodian::start(Logged { host, span }, to, access.custody.clone())
}
