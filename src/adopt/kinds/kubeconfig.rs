//! The current context of a kubeconfig. Credentials are declared only where the file names them by path.

use kst_core::AbsPath;
use kst_core::value::Value;
use kst_data::Dialect;
use kst_world::{Halt, View};

use super::files;
use crate::adopt::Draft;

const LISTS: [&str; 3] = ["clusters", "users", "contexts"];

/// A part of the document, which may be missing.
#[derive(Clone, Copy)]
struct Part<'a>(Option<&'a Value>);

impl<'a> Part<'a> {
    fn get(self, key: &str) -> Self {
        Self(self.0.and_then(|value| value.as_map()?.get(key)))
    }

    fn text(self, key: &str) -> Option<&'a str> {
        self.get(key).0?.as_str().filter(|text| !text.is_empty())
    }

    fn entries(self, list: &str) -> &'a [Value] {
        self.get(list)
            .0
            .and_then(Value::as_list)
            .unwrap_or_default()
    }

    /// The name and the body of an entry: that which is named, else the first.
    fn entry(self, sort: &str, name: Option<&str>) -> Option<(&'a str, Self)> {
        let mut entries = self
            .entries(&format!("{sort}s"))
            .iter()
            .map(|entry| Self(Some(entry)));
        let found = entries.find(|entry| name.is_none() || entry.text("name") == name)?;
        Some((found.text("name")?, found.get(sort)))
    }
}

/// With `has_cert`, a `kubeconfig_cert` manages its credentials.
pub fn kubeconfig(view: &View, path: &AbsPath, has_cert: bool) -> Result<Draft, Halt> {
    let (_, stat) = files::regular(view, path)?;
    let bytes = view.read_masked(path)?.unwrap_or_default();
    // The parser's reason is dropped, since it could quote a credential.
    let documents =
        kst_data::from_yaml_documents(&String::from_utf8_lossy(&bytes), Dialect::Kubernetes)
            .unwrap_or_default();
    let root = Part(documents.first());
    if LISTS.iter().all(|list| root.entries(list).is_empty()) {
        return Err(Halt::failed(format!("{path} is no kubeconfig")));
    }
    match declared(path, root, has_cert) {
        Some(draft) => draft.with_permissions(view, &stat),
        None => files::closed(
            view,
            path,
            &stat,
            "it has no context with a cluster and a user",
        ),
    }
}

fn declared(path: &AbsPath, root: Part, has_cert: bool) -> Option<Draft> {
    let current = root.text("current-context");
    let (context_name, context) = root.entry("context", current)?;
    let (cluster_name, cluster) = root.entry("cluster", Some(context.text("cluster")?))?;
    let (user_name, user) = root.entry("user", Some(context.text("user")?))?;
    let file = |part: Part, key: &str| {
        if part.text(&format!("{key}-data")).is_some() {
            return None;
        }
        let relative = part.text(key)?;
        Some(path.join("..").join(relative).to_string())
    };
    let ca = file(cluster, "certificate-authority");
    let has_only_files = user
        .0
        .and_then(Value::as_map)
        .is_some_and(|user| user.len() == 2);
    let (cert, key) = match (file(user, "client-certificate"), file(user, "client-key")) {
        (Some(cert), Some(key)) if has_only_files => (Some(cert), Some(key)),
        _ => (None, None),
    };
    let is_shared = has_cert || LISTS.iter().any(|list| root.entries(list).len() > 1);
    let mut draft = Draft::new("kubeconfig", path)
        // An address may hold a password.
        .maybe(
            "server",
            cluster
                .text("server")
                .filter(|url| url.starts_with("http") && !url.contains('@')),
        )
        .maybe("tls_server_name", cluster.text("tls-server-name"))
        .with("cluster", cluster_name)
        .with("user", user_name)
        .with("context", context_name)
        .maybe("namespace", context.text("namespace"))
        .maybe("current", current.is_none().then_some(false))
        .maybe("exclusive", is_shared.then_some(false))
        .maybe("embed", (ca.is_some() || cert.is_some()).then_some(false));
    if cert.is_none() && !has_cert {
        draft =
            draft.noting("Its credentials stay in the file, and are not managed until you give `client` or `token`.");
    }
    Some(
        draft
            .maybe("ca_cert", ca)
            .maybe("client_cert", cert)
            .maybe("client_key", key),
    )
}
