//! What a tag names in a registry, asked from the host's network with the host's logins.

use std::time::Duration;

use futures_util::future::join_all;
use http::StatusCode;
use http::header::{ACCEPT, AUTHORIZATION, WWW_AUTHENTICATE};
use kst_host::{Command, Digest};
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use serde_json::Value;
use url::Url;

use super::Transport;
use crate::http::{Client, Request, Response, Route, Tls, Trust, is_transient};

pub(super) const TOPIC: &str = "registries";
const TIME_LIMIT: Duration = Duration::from_secs(30);
const LARGEST_ANSWER: usize = 4 << 20;
const HUB: &str = "docker.io";
const MANIFESTS: &str = "application/vnd.oci.image.manifest.v1+json, application/vnd.oci.image.index.v1+json, \
    application/vnd.docker.distribution.manifest.v2+json, application/vnd.docker.distribution.manifest.list.v2+json";

/// Prints the logins of podman and docker, one JSON document after another.
const LOGINS: &str = r#"for file in "$REGISTRY_AUTH_FILE" "${XDG_RUNTIME_DIR:-/nonexistent}/containers/auth.json" "/run/containers/$(id -u)/auth.json" \
    ~/.config/containers/auth.json "${DOCKER_CONFIG:-$HOME/.docker}/config.json"; do [ ! -r "$file" ] || cat "$file"; done"#;

/// The digests that identify what a reference names: its manifest's and, for one platform, its configuration's.
/// None if the registry does not have it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct PublishedImage {
    pub reference: String,
    pub transport: Transport,
}

/// The registry, the repository, and the tag or digest.
fn parts(reference: &str) -> (&str, String, &str) {
    let (name, digest) = reference
        .split_once('@')
        .map_or((reference, None), |(name, digest)| (name, Some(digest)));
    let (name, tag) = name
        .rsplit_once(':')
        .filter(|(_, tag)| !tag.contains('/'))
        .unwrap_or((name, "latest"));
    let named = name
        .split_once('/')
        .filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost");
    let (registry, path) = named.unwrap_or((HUB, name));
    let path = if registry == HUB && !path.contains('/') {
        format!("library/{path}")
    } else {
        path.into()
    };
    (registry, path, digest.unwrap_or(tag))
}

impl PublishedImage {
    async fn ask(&self, connection: &HostConnection) -> Result<Option<Vec<String>>, Failure> {
        let (registry, path, version) = parts(&self.reference);
        let trust = if self.transport == Transport::Insecure {
            Trust::Anyone
        } else {
            Trust::System
        };
        let client = Client::new(
            Route::Host(connection.host.clone()),
            Tls {
                trust,
                ..Tls::default()
            },
            TIME_LIMIT,
        );
        let get = async |url: &Url, authorization: Option<&str>| -> Result<Response, Failure> {
            let mut request = Request::get(url.clone()).header(ACCEPT, MANIFESTS);
            if let Some(authorization) = authorization {
                request = request.header(AUTHORIZATION, authorization);
            }
            Ok(client.follow(request).await?.whole(LARGEST_ANSWER).await?)
        };
        let server = if registry == HUB {
            "registry-1.docker.io"
        } else {
            registry
        };
        let mut url = Url::parse(&format!("https://{server}/v2/{path}/manifests/{version}"))
            .map_err(|error| Failure::new(format!("{}: {error}", self.reference)))?;
        let mut answer = match get(&url, None).await {
            Err(_) if self.transport == Transport::Insecure && url.set_scheme("http").is_ok() => {
                get(&url, None).await?
            }
            answer => answer?,
        };
        if answer.status == StatusCode::UNAUTHORIZED {
            let mut authorization = login(connection, registry).await?;
            let is_safe =
                |issuer: &Url| issuer.scheme() == "https" || self.transport == Transport::Insecure;
            if let Some(issuer) = token_issuer(&answer, &path).filter(is_safe) {
                authorization = bearer(&get(&issuer, authorization.as_deref()).await?);
            }
            answer = get(&url, authorization.as_deref()).await?;
        }
        match answer.status {
            StatusCode::OK => {
                let manifest: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
                let configuration = manifest["config"]["digest"].as_str().map(String::from);
                Ok(Some(
                    [format!("sha256:{}", Digest::of(&answer.body))]
                        .into_iter()
                        .chain(configuration)
                        .collect(),
                ))
            }
            StatusCode::NOT_FOUND => Ok(None),
            status @ (StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN) => Err(Failure::new(
                format!("{registry} answers {status}; log in to it on the host"),
            )),
            status if is_transient(status) => {
                Err(Failure::transient(format!("{registry} answers {status}")))
            }
            status => Err(Failure::new(format!("{registry} answers {status}"))),
        }
    }
}

/// The value for an `Authorization` header, if the host has logged in to the registry.
async fn login(connection: &HostConnection, registry: &str) -> Result<Option<String>, Failure> {
    let files = connection
        .run(Command::new(["sh", "-c", LOGINS]), None)
        .await?
        .stdout;
    let names = [
        registry,
        if registry == HUB {
            "https://index.docker.io/v1/"
        } else {
            registry
        },
    ];
    let mut documents = serde_json::Deserializer::from_slice(&files)
        .into_iter::<Value>()
        .map_while(Result::ok);
    Ok(documents.find_map(|logins| {
        names
            .iter()
            .find_map(|name| Some(format!("Basic {}", logins["auths"][name]["auth"].as_str()?)))
    }))
}

/// From a challenge such as `Bearer realm="…",service="…"`.
fn token_issuer(answer: &Response, repository: &str) -> Option<Url> {
    let challenge = answer
        .headers
        .get(WWW_AUTHENTICATE)?
        .to_str()
        .ok()?
        .strip_prefix("Bearer ")?;
    let parameter = |name: &str| {
        challenge
            .split_once(&format!("{name}=\""))?
            .1
            .split('"')
            .next()
    };
    let mut issuer = Url::parse(parameter("realm")?).ok()?;
    let service = parameter("service").map(|service| ("service", service));
    issuer
        .query_pairs_mut()
        .append_pair("scope", &format!("repository:{repository}:pull"))
        .extend_pairs(service);
    Some(issuer)
}

/// The value for an `Authorization` header, from the answer of a token's issuer.
fn bearer(answer: &Response) -> Option<String> {
    let issued: Value = serde_json::from_slice(&answer.body).ok()?;
    issued["token"]
        .as_str()
        .or(issued["access_token"].as_str())
        .map(|token| format!("Bearer {token}"))
}

impl Observation for PublishedImage {
    type Output = Option<Vec<String>>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        Ok(join_all(batch.iter().map(|image| image.ask(connection))).await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.thing(TOPIC, &self.reference)
    }
}
