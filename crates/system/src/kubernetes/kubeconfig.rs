//! Reading kubeconfigs as kubectl does, from the host's files as they will be after the planned changes.

use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::value::Value;
use kst_core::{AbsPath, nearest};
use kst_data::Dialect;
use kst_host::Command;
use kst_world::{Halt, View};
use serde_json::json;
use url::Url;

use super::access::{Access, Credential};
use crate::http::{ClientIdentity, Tls, Trust};

/// Where kubeadm leaves the administrator's kubeconfig.
pub const ADMIN: &str = "/etc/kubernetes/admin.conf";
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);

/// Without a path, searches as kubectl does and then tries [`ADMIN`].
pub fn resolve(view: &View, path: Option<&AbsPath>, context: Option<&str>) -> Result<Access, Halt> {
    let files = find(view, path)?;
    let config = Merged(&files);
    let context_name = context.or_else(|| {
        files
            .iter()
            .find_map(|file| file.root().text("current-context"))
    });
    let context_name =
        context_name.ok_or_else(|| config.fault("has no current context; give `context`"))?;
    let context = config.entry("context", context_name)?;
    let cluster = config.entry("cluster", context.text("cluster").unwrap_or_default())?;
    let user = context
        .text("user")
        .map(|name| config.entry("user", name))
        .transpose()?;
    let user = user.unwrap_or(Section {
        value: &Value::Null,
        ..context
    });

    let [ca, cert, key] = [
        (cluster, "certificate-authority"),
        (user, "client-certificate"),
        (user, "client-key"),
    ]
    .map(|(section, name)| section.pem(view, name));
    let credential = user.credential(view, cluster, ca.as_ref().ok().and_then(Option::as_deref));
    let identity = match (cert?, key?) {
        (Some(chain), Some(key)) => Some(ClientIdentity { chain, key }),
        (Some(_), None) => return Err(user.fault("has a client certificate without its key")),
        (None, _) => None,
    };
    let trust = match (ca?, cluster.is_set("insecure-skip-tls-verify")) {
        (Some(_), true) => {
            return Err(cluster.fault("has both a CA and `insecure-skip-tls-verify`; remove one"));
        }
        (Some(pem), false) => Trust::Bundle(pem),
        (None, true) => Trust::Anyone,
        (None, false) => Trust::System,
    };
    let tls = Tls {
        trust,
        identity,
        server_name: cluster.text("tls-server-name").map(str::to_owned),
    };
    let usual_scheme = if tls == Tls::default() {
        "http"
    } else {
        "https"
    };
    let server = cluster
        .url("server", usual_scheme)?
        .ok_or_else(|| cluster.fault("names no `server`"))?;
    Ok(Access {
        // Like kubectl, never in the clear.
        credential: if server.scheme() == "https" {
            credential?
        } else {
            Credential::None
        },
        server,
        proxy: cluster.url("proxy-url", "http")?,
        tls,
        impersonation: user.impersonation(),
        namespace: context.text("namespace").unwrap_or("default").to_owned(),
        context: context_name.to_owned(),
        files: files.iter().map(|file| file.path.clone()).collect(),
    })
}

struct File {
    path: AbsPath,
    document: Value,
}

impl File {
    fn read(view: &View, path: &AbsPath) -> Result<Option<Self>, Halt> {
        let Some(bytes) = view.read_masked(path)? else {
            return Ok(None);
        };
        let documents =
            kst_data::from_yaml_documents(&String::from_utf8_lossy(&bytes), Dialect::Kubernetes)
                .map_err(|error| Halt::failed(format!("{path} is not a kubeconfig: {error}")))?;
        match documents.into_iter().next().unwrap_or(Value::Null) {
            document @ (Value::Map(_) | Value::Null) => Ok(Some(Self {
                path: path.clone(),
                document,
            })),
            _ => Err(Halt::failed(format!(
                "{path} is not a kubeconfig: it holds no map"
            ))),
        }
    }

    fn root(&self) -> Section<'_> {
        Section {
            file: &self.path,
            value: &self.document,
        }
    }
}

fn find(view: &View, path: Option<&AbsPath>) -> Result<Vec<File>, Halt> {
    let account = view.account();
    let searches = match (
        path,
        account
            .kubeconfig
            .as_deref()
            .filter(|list| !list.is_empty()),
    ) {
        (Some(path), _) => vec![vec![path.clone()]],
        (None, list) => {
            let listed = list
                .unwrap_or(".kube/config")
                .split(':')
                .filter(|path| !path.is_empty());
            vec![
                listed.map(|path| account.home.join(path)).collect(),
                vec![AbsPath::fixed(ADMIN)],
            ]
        }
    };
    let read = |paths: &Vec<AbsPath>| {
        paths
            .iter()
            .map(|path| File::read(view, path))
            .collect::<Vec<_>>()
    };
    for found in searches.iter().map(read).collect::<Vec<_>>() {
        let files = found
            .into_iter()
            .filter_map(Result::transpose)
            .collect::<Result<Vec<_>, _>>()?;
        if !files.is_empty() {
            return Ok(files);
        }
    }
    let tried = searches
        .concat()
        .iter()
        .map(AbsPath::to_string)
        .collect::<Vec<_>>()
        .join(" or ");
    Err(Halt::failed(format!(
        "there is no kubeconfig at {tried}; set `kubeconfig` to one that the host has"
    )))
}

/// Of several files, the first that has a name wins.
struct Merged<'a>(&'a [File]);

impl<'a> Merged<'a> {
    fn entry(&self, sort: &str, name: &str) -> Result<Section<'a>, Halt> {
        let list = format!("{sort}s");
        let entries = || self.0.iter().flat_map(|file| file.root().items(&list));
        if let Some(entry) = entries().find(|entry| entry.text("name").unwrap_or_default() == name)
        {
            return Ok(entry.child(sort));
        }
        let offer = nearest(name, entries().filter_map(|entry| entry.text("name")));
        let offer = offer
            .map(|near| format!("; did you mean `{near}`?"))
            .unwrap_or_default();
        Err(self.fault(&format!("has no {sort} `{name}`{offer}")))
    }

    fn fault(&self, fault: &str) -> Halt {
        let paths: Vec<_> = self.0.iter().map(|file| file.path.to_string()).collect();
        Halt::failed(format!("the kubeconfig {} {fault}", paths.join(":")))
    }
}

/// A part of a kubeconfig. Paths in it are relative to its file.
#[derive(Clone, Copy)]
struct Section<'a> {
    file: &'a AbsPath,
    value: &'a Value,
}

impl<'a> Section<'a> {
    fn child(self, key: &str) -> Self {
        Self {
            value: self
                .value
                .as_map()
                .and_then(|map| map.get(key))
                .unwrap_or(&Value::Null),
            ..self
        }
    }

    fn items(self, key: &str) -> impl Iterator<Item = Self> + use<'a> {
        self.child(key)
            .value
            .as_list()
            .unwrap_or_default()
            .iter()
            .map(move |value| Self { value, ..self })
    }

    fn text(self, key: &str) -> Option<&'a str> {
        self.child(key)
            .value
            .as_str()
            .filter(|text| !text.is_empty())
    }

    fn texts(self, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        self.items(key).filter_map(|item| item.value.as_str())
    }

    fn is_set(self, key: &str) -> bool {
        self.child(key).value.as_bool() == Some(true)
    }

    fn path(self, relative: &str) -> AbsPath {
        self.file.join("..").join(relative)
    }

    fn fault(self, fault: &str) -> Halt {
        Halt::failed(format!("the kubeconfig {} {fault}", self.file))
    }

    fn url(self, key: &str, usual_scheme: &str) -> Result<Option<Url>, Halt> {
        let Some(text) = self.text(key) else {
            return Ok(None);
        };
        let parsed = if text.contains("://") {
            text.parse()
        } else {
            format!("{usual_scheme}://{text}").parse()
        };
        parsed
            .map(Some)
            .map_err(|error| self.fault(&format!("has a `{key}` that is no URL: {error}")))
    }

    fn file(self, view: &View, key: &str) -> Result<Option<Vec<u8>>, Halt> {
        let Some(path) = self.text(key).map(|relative| self.path(relative)) else {
            return Ok(None);
        };
        let missing = || self.fault(&format!("has the `{key}` {path}, which does not exist"));
        Ok(Some(view.read_masked(&path)?.ok_or_else(missing)?.to_vec()))
    }

    /// Embedded as `KEY-data`, or in the file at `KEY`.
    fn pem(self, view: &View, key: &str) -> Result<Option<Vec<u8>>, Halt> {
        let Some(encoded) = self.text(&format!("{key}-data")) else {
            return self.file(view, key);
        };
        let decoded = BASE64_STANDARD.decode(encoded.replace(['\r', '\n'], ""));
        decoded
            .map(Some)
            .map_err(|_| self.fault(&format!("has a `{key}-data` that is not base64")))
    }

    fn credential(self, view: &View, cluster: Self, ca: Option<&[u8]>) -> Result<Credential, Halt> {
        let bearer = |token: &str| Credential::Header(format!("Bearer {}", token.trim()));
        match (self.file(view, "tokenFile"), self.text("token")) {
            (Ok(Some(token)), _) => return Ok(bearer(&String::from_utf8_lossy(&token))),
            (Ok(None) | Err(Halt::Failed(_)), Some(token)) => return Ok(bearer(token)),
            (Err(halt), _) => return Err(halt),
            (Ok(None), None) => {}
        }
        let (provider, exec) = (self.child("auth-provider"), self.child("exec"));
        if let Some(name) = self.text("username") {
            let pair = format!("{name}:{}", self.text("password").unwrap_or_default());
            Ok(Credential::Header(format!(
                "Basic {}",
                BASE64_STANDARD.encode(pair)
            )))
        } else if exec.value.as_map().is_some() {
            exec.plugin(cluster, ca).map(Credential::Plugin)
        } else if provider.value.as_map().is_some() {
            let unsupported = || {
                self.fault(
                    "uses an `auth-provider`; use a certificate, a token or an `exec` plugin",
                )
            };
            provider
                .child("config")
                .text("id-token")
                .map(bearer)
                .ok_or_else(unsupported)
        } else {
            Ok(Credential::None)
        }
    }

    fn plugin(self, cluster: Self, ca: Option<&[u8]>) -> Result<Command, Halt> {
        let program = self
            .text("command")
            .ok_or_else(|| self.fault("has an `exec` without a `command`"))?;
        let version = self
            .text("apiVersion")
            .ok_or_else(|| self.fault("has an `exec` without an `apiVersion`"))?;
        if self.text("interactiveMode") == Some("Always") {
            return Err(
                self.fault("has an `exec` plugin that needs a terminal, and kst gives it none")
            );
        }
        let mut info = json!({ "apiVersion": version, "kind": "ExecCredential", "spec": { "interactive": false } });
        if self.is_set("provideClusterInfo") {
            let mut extensions = cluster.items("extensions");
            let extension = extensions
                .find(|item| item.text("name") == Some("client.authentication.k8s.io/exec"));
            info["spec"]["cluster"] = json!({
                "server": cluster.text("server"),
                "tls-server-name": cluster.text("tls-server-name"),
                "insecure-skip-tls-verify": cluster.is_set("insecure-skip-tls-verify"),
                "certificate-authority-data": ca.map(|pem| BASE64_STANDARD.encode(pem)),
                "proxy-url": cluster.text("proxy-url"),
                "config": extension.and_then(|item| kst_data::json::to_serde(item.child("extension").value).ok()),
            });
        }
        let program = if program.contains('/') {
            self.path(program).to_string()
        } else {
            program.to_owned()
        };
        let mut command = Command {
            timeout: Some(PLUGIN_TIMEOUT),
            ..Command::new([program]).args(self.texts("args"))
        };
        for variable in self.items("env") {
            if let Some(name) = variable.text("name") {
                command = command.env(name, variable.text("value").unwrap_or_default());
            }
        }
        Ok(command.env("KUBERNETES_EXEC_INFO", info.to_string()))
    }

    fn impersonation(self) -> Vec<(&'static str, String)> {
        let single = [("impersonate-user", "as"), ("impersonate-uid", "as-uid")];
        let single = single
            .into_iter()
            .filter_map(|(header, key)| Some((header, self.text(key)?)));
        let groups = self
            .texts("as-groups")
            .map(|group| ("impersonate-group", group));
        single
            .chain(groups)
            .map(|(header, value)| (header, value.to_owned()))
            .collect()
    }
}
