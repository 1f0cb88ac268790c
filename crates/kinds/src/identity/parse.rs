//! Reading PEM. A resource decides several times, and many share one CA, so each text is read once.

use kst_pki::{Bundle, Error, PrivateKey};
use kst_world::View;

pub fn bundle(view: &View, text: impl AsRef<[u8]>) -> Result<Bundle, Error> {
    view.parsed(text.as_ref(), |text| Bundle::from_pem(text))
}

pub fn key(view: &View, text: impl AsRef<[u8]>) -> Result<PrivateKey, Error> {
    view.parsed(text.as_ref(), |text| PrivateKey::from_pem(text))
}
