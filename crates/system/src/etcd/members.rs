//! Asking a cluster who its members are, and which of them work.

use std::collections::BTreeSet;
use std::time::Duration;

use futures_util::future::{join_all, try_join_all};
use kst_core::limits;
use kst_world::{Failure, Fetched, HostConnection, Observation, Touched};
use serde::Deserialize;
use url::Url;

use crate::http::{Client, HttpError, Request, Response, Route, Tls};

/// The topic of the members.
pub(super) const MEMBERS: &str = "etcd members";
const LONGEST_ANSWER: Duration = Duration::from_secs(10);

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Cluster {
    /// The peer URLs at which to ask, in this order.
    pub peers: Vec<Url>,
    pub tls: Tls,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize)]
pub struct Member {
    pub id: u64,
    /// Empty for one that was added and has not started.
    #[serde(default)]
    pub name: String,
    #[serde(rename = "peerURLs", default)]
    peer_urls: Vec<String>,
    #[serde(rename = "clientURLs", default)]
    client_urls: Vec<String>,
    #[serde(rename = "isLearner", default)]
    pub is_learner: bool,
}

impl Member {
    pub fn has_started(&self) -> bool {
        !self.client_urls.is_empty()
    }

    pub fn is_at(&self, url: &Url) -> bool {
        self.peer_urls
            .iter()
            .any(|own| own.parse().as_ref() == Ok(url))
    }

    pub fn peer_url(&self) -> &str {
        self.peer_urls.first().map_or("", String::as_str)
    }

    /// Its name, or its id as etcdctl prints it.
    pub fn label(&self) -> String {
        match self.name.as_str() {
            "" => format!("{:x}", self.id),
            name => name.into(),
        }
    }

    /// The member with this peer URL, or else with this name.
    pub fn find<'a>(members: &'a [Self], name: &str, url: &Url) -> Option<&'a Self> {
        let by_url = members.iter().find(|member| member.is_at(url));
        by_url.or_else(|| members.iter().find(|member| member.name == name))
    }

    /// The name and peer URL of each member. The one at `url` is called `name`, which it has yet to tell the others.
    pub fn named(
        members: &[Self],
        name: &str,
        url: &Url,
    ) -> impl Iterator<Item = (String, String)> {
        members.iter().map(move |member| {
            let label = if member.is_at(url) {
                name.into()
            } else {
                member.label()
            };
            (label, member.peer_url().into())
        })
    }

    pub(super) fn endpoint(&self, path: &str) -> Option<Url> {
        self.client_urls
            .first()?
            .parse::<Url>()
            .ok()?
            .join(path)
            .ok()
    }
}

/// How many of so many voters must work.
pub fn quorum(voters: usize) -> usize {
    voters / 2 + 1
}

/// What etcd reads from its environment when it starts without data. `members` are names with their peer URLs.
pub fn environment(state: &str, members: impl Iterator<Item = (String, String)>) -> String {
    let entry = |(name, url): (String, String)| format!("{name}={}", url.trim_end_matches('/'));
    let entries = Vec::from_iter(members.map(entry).collect::<BTreeSet<_>>());
    format!(
        "ETCD_INITIAL_CLUSTER_STATE={state}\nETCD_INITIAL_CLUSTER={}\n",
        entries.join(",")
    )
}

impl Cluster {
    /// None if the member does not answer.
    pub(super) async fn send(
        &self,
        connection: &HostConnection,
        request: Request,
    ) -> Result<Option<Response>, Failure> {
        let client = Client::new(
            Route::Host(connection.host.clone()),
            self.tls.clone(),
            LONGEST_ANSWER,
        );
        match client.send(&request, limits::DATA_BYTES).await {
            Ok(response) => Ok(Some(response)),
            Err(error @ (HttpError::Link(_) | HttpError::Invalid(_))) => Err(error.into()),
            Err(_) => Ok(None),
        }
    }

    pub(super) async fn members(
        &self,
        connection: &HostConnection,
    ) -> Result<Option<Vec<Member>>, Failure> {
        for url in self
            .peers
            .iter()
            .filter_map(|peer| peer.join("/members").ok())
        {
            let response = self.send(connection, Request::get(url)).await?;
            let members =
                response.and_then(|it| serde_json::from_slice::<Vec<Member>>(&it.body).ok());
            // One that is just joining has yet to learn of the others.
            if members.as_ref().is_some_and(|members| !members.is_empty()) {
                return Ok(members);
            }
        }
        Ok(None)
    }

    /// The voters that can reach a quorum.
    pub(super) async fn healthy(
        &self,
        connection: &HostConnection,
        members: &[Member],
    ) -> Result<Vec<Member>, Failure> {
        let mut asked = Vec::new();
        for member in members.iter().filter(|member| !member.is_learner) {
            asked.extend(member.endpoint("/health").map(|url| async move {
                let response = self.send(connection, Request::get(url)).await?;
                Ok::<_, Failure>(
                    response
                        .filter(|it| it.status.is_success())
                        .map(|_| member.clone()),
                )
            }));
        }
        Ok(try_join_all(asked).await?.into_iter().flatten().collect())
    }
}

/// None if no member answers.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Members(pub Cluster);

impl Observation for Members {
    type Output = Option<Vec<Member>>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        Ok(join_all(
            batch
                .iter()
                .map(|Self(cluster)| cluster.members(connection)),
        )
        .await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(MEMBERS)
    }
}

/// Those of these members that vote, and can reach a quorum.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Healthy(pub Cluster, pub Vec<Member>);

impl Observation for Healthy {
    type Output = Vec<Member>;

    async fn fetch(batch: &[Self], connection: &HostConnection) -> Fetched<Self::Output> {
        Ok(join_all(
            batch
                .iter()
                .map(|Self(cluster, members)| cluster.healthy(connection, members)),
        )
        .await)
    }

    fn is_stale(&self, touched: &Touched) -> bool {
        touched.topic(MEMBERS)
    }
}
