//! Chooses the back end.

use std::sync::Arc;

use super::{Access, Host, LinkError, Route, Sudo, in_process};

pub async fn connect(route: &Route, access: &Access) -> Result<Arc<dyn Host>, LinkError> {
    match (route, &access.sudo) {
        (Route::Local, Sudo::No) => Ok(Arc::new(in_process::start().await?)),
        _ => Err(LinkError("only `local` without sudo can be reached so far".into())),
    }
}
