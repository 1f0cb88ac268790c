//! `etcd_member`: a host's place in an etcd cluster.

use std::time::Duration;

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_host::{Command, Content};
use kst_resource::managed_file::ManagedFile;
use kst_resource::ownership::Ownership;
use kst_resource::{
    Attributes, Change, Claim, Decision, Footprint, Invalid, Kind, Links, Resource,
};
use kst_system::etcd::{
    ChangeMember, Cluster, Healthy, Member, MemberChange, Members, environment,
};
use kst_system::tool::RunTool;
use kst_world::{Copied, Halt, View};

use super::access::{Access, shortfall, voters};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

const USUAL_TIMEOUT: Duration = Duration::from_secs(300);
/// The fields that the members ask of each other.
const HAS_DATA: &str = "has_data";
const STAYS: &str = "stays";

fn schema() -> Schema {
    Schema::new(
        "etcd_member",
        "A member of an etcd cluster. Declare it twice: with `data_directory` before etcd's service, where it joins as \
         a learner, and without it afterwards, where it is promoted. An absent one leaves, unless all of them do.",
    )
    .named(Type::String, "Any name that is the same on all members.")
    .including(Access::attributes)
    .optional("data_directory", Type::Path, "Where etcd keeps its data. A member that has none replaces its old self.")
    .optional("environment_file", Type::Path, "Where to write the variables with which etcd must first start.")
    .field("founds", Type::Bool, FieldOrigin::Host, "Whether it has no data, and is about to help found a new cluster.")
    .with_namesakes()
}

fn links(attributes: &Attributes, links: &mut Links) {
    Access::links(attributes, links);
    links.by_attribute(
        "environment_file",
        Claim::Owns,
        attributes.known::<AbsPath>("environment_file"),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let start = match (
        attributes.get::<AbsPath>("data_directory")?,
        attributes.get("environment_file")?,
    ) {
        (Some(directory), Some(path)) => Some(Start {
            data: directory.join("member"),
            file: ManagedFile::new(path, Ownership::default().with_mode(0o600)),
        }),
        (None, None) => None,
        _ => {
            let error =
                attributes.invalid_name("`data_directory` and `environment_file` go together");
            return Err(error.help("give both, or neither").into());
        }
    };
    let access = Access::read(attributes)?;
    Ok(Box::new(EtcdMember {
        ensure: attributes.ensure(),
        is_own: access.name == attributes.host().as_str(),
        access,
        start,
        timeout: attributes.timeout().unwrap_or(USUAL_TIMEOUT),
    }))
}

struct EtcdMember {
    ensure: Ensure,
    access: Access,
    /// Whether the member is this host.
    is_own: bool,
    start: Option<Start>,
    timeout: Duration,
}

/// What a member starts from.
struct Start {
    data: AbsPath,
    file: ManagedFile,
}

impl Start {
    fn has_data(&self, view: &View) -> Result<bool, Halt> {
        view.exists(&self.data.join("wal"))
    }

    fn prepare(
        &self,
        view: &View,
        text: String,
        reason: &str,
        decision: &mut Decision,
    ) -> Result<(), Halt> {
        let mut own = Decision::default();
        self.file.fill(view, Content::bytes(text), &mut own)?;
        if !own.changes.is_empty() {
            decision.change(Change::created().because(reason));
            decision.actions.extend(own.actions);
        }
        Ok(())
    }
}

impl Resource for EtcdMember {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let mut decision = Decision {
            irrevocable: Some("the members of etcd change only with the states"),
            ..Decision::default()
        };
        match (self.ensure, &self.start) {
            (Ensure::Present, Some(start)) => self.join(view, start, &mut decision)?,
            (Ensure::Present, None) => self.promote(view, &mut decision)?,
            (Ensure::Absent, None) => self.leave(view, &mut decision)?,
            (Ensure::Absent, Some(start)) => {
                let removed = start.file.remove(view, &mut decision)?;
                decision.changes.extend(removed.then(Change::removed));
            }
        }
        Ok(decision)
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        Ok(Value::Bool(match (name, &self.start) {
            (STAYS, _) => self.ensure == Ensure::Present,
            (_, None) => false,
            (HAS_DATA, Some(start)) => start.has_data(view)?,
            (_, Some(start)) => {
                let is_new = |text: &[u8]| text.starts_with(b"ETCD_INITIAL_CLUSTER_STATE=new");
                !start.has_data(view)? && start.file.read(view)?.as_deref().is_some_and(is_new)
            }
        }))
    }
}

impl EtcdMember {
    fn task(&self, cluster: &Cluster, change: MemberChange) -> ChangeMember {
        ChangeMember {
            cluster: cluster.clone(),
            name: self.access.name.clone(),
            peer_url: self.access.peer_url.clone(),
            change,
            timeout: self.timeout,
        }
    }

    fn join(&self, view: &View, start: &Start, decision: &mut Decision) -> Result<(), Halt> {
        let access = &self.access;
        let has_data = start.has_data(view);
        // A member that is just starting knows less than the others.
        let cluster = access.cluster(view, has_data != Ok(false));
        let has_data = has_data?;
        let cluster = match cluster {
            Err(Halt::Unknown(_)) if has_data => return Ok(()),
            Err(Halt::Unknown(_)) if self.holder_of_data(view)?.is_some() => {
                decision.change(
                    Change::created()
                        .because("it joins as a learner, in place of any old member of its name"),
                );
                return Ok(());
            }
            Err(Halt::Unknown(_)) => return self.found(view, start, decision),
            cluster => cluster?.ok_or_else(|| access.no_credentials())?,
        };
        let Some(members) = view.observe(Members(cluster.clone()))? else {
            return if has_data {
                Ok(())
            } else {
                self.found(view, start, decision)
            };
        };
        let old = match access.find(members) {
            Some(own) if has_data => {
                if !own.is_at(&access.peer_url) {
                    decision.change(Change::new(
                        "peer_url",
                        own.peer_url(),
                        access.peer_url.as_str(),
                    ));
                    decision.task(self.task(&cluster, MemberChange::Move));
                }
                return Ok(());
            }
            Some(own) if !own.has_started() && own.is_at(&access.peer_url) => {
                // Only the founders have a name before they have started.
                let state = if own.name.is_empty() {
                    "existing"
                } else {
                    "new"
                };
                let text = environment(
                    state,
                    Member::named(members, &access.name, &access.peer_url),
                );
                return start.prepare(view, text, "the cluster is waiting for it", decision);
            }
            old => old,
        };
        let healthy = view.observe(Healthy(cluster.clone(), members.clone()))?;
        if old.is_some_and(|old| healthy.contains(old)) {
            return Err(Halt::failed(format!(
                "the member {} is running, but {} has no data; stop it, or move its data there",
                access.name, start.data
            )));
        }
        if let Some(shortfall) = shortfall(&voters(members), |member| healthy.contains(member)) {
            return Err(Halt::failed(format!(
                "etcd has no quorum to let {} join: {shortfall}; repair those, or restore a snapshot",
                access.name
            )));
        }
        let reason = match old {
            Some(_) => "it has lost its data, and joins as a learner in place of its old member",
            None => "it joins as a learner",
        };
        decision.change(Change::created().because(reason));
        if let Some(old) = old {
            decision.task(self.task(&cluster, MemberChange::Remove(old.id)));
        }
        if has_data {
            let aside = format!("{}.removed-{}", start.data, view.now().unix_timestamp());
            decision.warn(format!(
                "the data of a member that was removed is moved to {}.removed-TIME",
                start.data
            ));
            decision.task(RunTool(Command::new([
                "mv",
                "--",
                &start.data.to_string(),
                &aside,
            ])));
        }
        decision.task(self.task(&cluster, MemberChange::Add(start.file.path.clone())));
        Ok(())
    }

    /// No member answers. A second cluster must not arise beside one that is only down.
    fn found(&self, view: &View, start: &Start, decision: &mut Decision) -> Result<(), Halt> {
        if let Some(holder) = self.holder_of_data(view)? {
            return Err(Halt::Waiting(format!(
                "{holder} has etcd's data, but no member answers"
            )));
        }
        let peers = self
            .access
            .peers
            .iter()
            .map(|(name, url)| (name.clone(), url.to_string()));
        start.prepare(
            view,
            environment("new", peers),
            "no member has data, so they found a cluster",
            decision,
        )
    }

    fn holder_of_data(&self, view: &View) -> Result<Option<String>, Halt> {
        let mut unknown = None;
        for (other, has_data) in view.copies(HAS_DATA)? {
            match has_data {
                _ if !self.access.peers.contains_key(other.host.as_str()) => {}
                Ok(Value::Bool(true)) => return Ok(Some(other.host.to_string())),
                Ok(_) => {}
                Err(failure) => {
                    unknown = Some(format!(
                        "{} may have etcd's data: {}",
                        other.host, failure.message
                    ))
                }
            }
        }
        unknown.map_or(Ok(None), |message| Err(Halt::failed(message)))
    }

    fn promote(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let cluster = self
            .access
            .cluster(view, true)?
            .ok_or_else(|| self.access.no_credentials())?;
        let members = view
            .observe(Members(cluster.clone()))?
            .as_deref()
            .unwrap_or_default();
        if self.access.find(members).is_some_and(|own| own.is_learner) {
            decision.change(Change::new("role", "learner", "voter"));
            decision.task(self.task(&cluster, MemberChange::Promote));
        }
        Ok(())
    }

    fn leave(&self, view: &View, decision: &mut Decision) -> Result<(), Halt> {
        let access = &self.access;
        let Some(cluster) = access.cluster(view, false)? else {
            return Ok(());
        };
        // When all leave, each keeps its place, so that the data which they keep can run again.
        let stays = |(other, stays): &Copied| {
            access.peers.contains_key(other.host.as_str()) && *stays == Ok(Value::Bool(true))
        };
        if self.is_own && !view.copies(STAYS)?.iter().any(stays) {
            return Ok(());
        }
        let Some(members) = view.observe(Members(cluster.clone()))? else {
            // The cluster may be yet to start.
            return match self.is_own {
                true => Err(Halt::Waiting("no member of etcd answers".into())),
                false => Ok(()),
            };
        };
        let Some(own) = access.find(members) else {
            return Ok(());
        };
        let healthy = view.observe(Healthy(cluster.clone(), members.clone()))?;
        let (before, mut after) = (voters(members), voters(members));
        after.retain(|member| *member != own);
        let works = |member: &Member| healthy.contains(member);
        if let Some(shortfall) = shortfall(&before, works).or_else(|| shortfall(&after, works)) {
            return Err(Halt::Waiting(format!(
                "etcd cannot let {} leave: {shortfall}",
                access.name
            )));
        }
        decision.change(Change::removed().because(format!("{} leaves the cluster", access.name)));
        decision.task(self.task(&cluster, MemberChange::Remove(own.id)));
        Ok(())
    }
}
