//! Adding, promoting, moving and removing a member.

use std::time::Duration;

use async_trait::async_trait;
use http::Method;
use kst_core::AbsPath;
use kst_host::{Content, OutputSink};
use kst_world::{Effects, Failure, HostConnection, Subject, Task, write_private};
use serde_json::{Value as Json, json};
use url::Url;

use super::members::{Cluster, MEMBERS, Member, environment};
use crate::http::Request;
use crate::readiness::Deadline;

pub struct ChangeMember {
    pub cluster: Cluster,
    pub name: String,
    pub peer_url: Url,
    pub change: MemberChange,
    pub timeout: Duration,
}

pub enum MemberChange {
    /// As a learner. The file gets the environment that it must start with.
    Add(AbsPath),
    Promote,
    Move,
    Remove(u64),
}

impl ChangeMember {
    /// Succeeds only once the cluster shows the change, so a request whose answer was lost is not sent twice. etcd
    /// itself refuses a change for a while after a member has come or gone, and a second learner.
    async fn attempt(&self, connection: &HostConnection) -> Result<Vec<Member>, Failure> {
        let members = self.cluster.members(connection).await?;
        let members = members.ok_or_else(|| Failure::transient("no member of etcd answers"))?;
        let own = Member::find(&members, &self.name, &self.peer_url);
        let urls = [self.peer_url.as_str().trim_end_matches('/')];
        let (call, body) = match (&self.change, own) {
            (MemberChange::Add(_), None) => ("add", json!({ "peerURLs": urls, "isLearner": true })),
            (MemberChange::Promote, Some(own)) if own.is_learner => {
                ("promote", json!({ "ID": own.id.to_string() }))
            }
            (MemberChange::Move, Some(own)) if !own.is_at(&self.peer_url) => (
                "update",
                json!({ "ID": own.id.to_string(), "peerURLs": urls }),
            ),
            (MemberChange::Remove(id), Some(own)) if own.id == *id => {
                ("remove", json!({ "ID": id.to_string() }))
            }
            _ => return Ok(members),
        };
        let healthy = self.cluster.healthy(connection, &members).await?;
        let url = healthy
            .iter()
            .min_by_key(|member| Some(*member) == own)
            .and_then(|member| member.endpoint(&format!("/v3/cluster/member/{call}")))
            .ok_or_else(|| Failure::transient("no member of etcd is healthy"))?;
        let request = Request::new(Method::POST, url).body("application/json", body.to_string());
        let response = self.cluster.send(connection, request).await?;
        let answer = response.and_then(|it| serde_json::from_slice::<Json>(&it.body).ok());
        let refusal = answer
            .as_ref()
            .and_then(|answer| answer["message"].as_str());
        Err(Failure::transient(format!(
            "etcd does not {call} the member {}: {}",
            self.name,
            refusal.unwrap_or("the change does not show")
        )))
    }
}

#[async_trait]
impl Task for ChangeMember {
    async fn perform(
        &self,
        connection: &HostConnection,
        _live: OutputSink<'_>,
    ) -> Result<(), Failure> {
        let members = Deadline::after(self.timeout)
            .persist(|| self.attempt(connection))
            .await?;
        let MemberChange::Add(path) = &self.change else {
            return Ok(());
        };
        let named = Member::named(&members, &self.name, &self.peer_url);
        let content = Content::bytes(environment("existing", named));
        connection
            .apply(vec![write_private(path.clone(), content)])
            .await
    }

    fn effects(&self, effects: &mut Effects) {
        effects.mark_uncertain(Subject::Topic(MEMBERS));
        if let MemberChange::Add(path) = &self.change {
            effects.file(write_private(path.clone(), Content::Unknown));
        }
    }
}
