//! The attributes `url` and `sha256`, and the content behind them.

use kst_host::Content;
use kst_resource::{Attributes, Invalid};
use kst_system::download::Download;
use kst_world::{FailureKind, Halt, Touched, View};
use url::Url;

pub fn download(attributes: &Attributes) -> Result<Download, Invalid> {
    let (sha256, url) = (attributes.get("sha256")?, attributes.require::<Url>("url")?);
    if !matches!(url.scheme(), "http" | "https") {
        let error = attributes.invalid("url", "only http:// and https:// can be downloaded");
        return Err(error
            .help("for a file on the controller, use `source` in a `file` or an `archive`")
            .into());
    }
    Ok(Download {
        url,
        sha256,
        timeout: attributes.timeout(),
    })
}

pub fn fetch<'a>(view: &View<'a>, download: &Download) -> Result<&'a Content, Halt> {
    match view.observe(download.clone()) {
        // The transfer has been retried already, so only a change planned before it is worth waiting for.
        Err(Halt::Failed(failure)) if failure.kind == FailureKind::Transient => {
            Err(if view.expects(Touched::by_task) {
                Halt::Unknown(failure.message)
            } else {
                Halt::failed(failure.message)
            })
        }
        outcome => outcome,
    }
}
