//! What the etcd kinds share: the way to the cluster, and which member is meant.

use indexmap::IndexMap;
use kst_core::AbsPath;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_resource::{Attributes, Claim, Invalid, Links};
use kst_system::etcd::{Cluster, Member, quorum};
use kst_system::http::{ClientIdentity, Tls, Trust};
use kst_world::{Halt, View};
use url::Url;

const PEM_FILES: [&str; 3] = ["ca_cert", "cert", "key"];

pub struct Access {
    pub name: String,
    pub peer_url: Url,
    pub peers: IndexMap<String, Url>,
    files: [AbsPath; 3],
}

impl Access {
    pub fn attributes(schema: Schema) -> Schema {
        schema
            .required(
                "peers",
                Type::map(Type::Url),
                "The peer URL of every member, by its name.",
            )
            .optional(
                "member",
                Type::String,
                "The member's name. The default is the host's.",
            )
            .required("ca_cert", Type::Path, "A file with etcd's CA.")
            .required(
                "cert",
                Type::Path,
                "A file with a certificate that etcd accepts from peers and from clients.",
            )
            .required("key", Type::Path, "A file with the key of `cert`.")
    }

    pub fn links(attributes: &Attributes, links: &mut Links) {
        for name in PEM_FILES {
            links.by_attribute(name, Claim::Uses, attributes.known::<AbsPath>(name));
        }
    }

    pub fn read(attributes: &Attributes) -> Result<Self, Invalid> {
        let name = attributes
            .get("member")?
            .unwrap_or_else(|| attributes.host().to_string());
        let peers: IndexMap<String, Url> = attributes.require("peers")?;
        let is_odd = |text: &str| {
            text.is_empty() || text.contains(|c: char| c.is_whitespace() || "=,'\"\\".contains(c))
        };
        if let Some((odd, _)) = peers
            .iter()
            .find(|(name, url)| is_odd(name) || is_odd(url.as_str()))
        {
            let error = attributes.invalid(
                "peers",
                format!("etcd cannot have the member {odd:?} at that URL"),
            );
            return Err(error
                .help("leave spaces, quotes, `=` and `,` out of names and URLs")
                .into());
        }
        let Some(peer_url) = peers.get(&name).cloned() else {
            let error = attributes.invalid("peers", "`peers` has no entry for this member");
            return Err(error
                .help("add its peer URL under the name in `member`, or else the host's")
                .into());
        };
        let [ca, cert, key] = PEM_FILES.map(|name| attributes.require(name));
        Ok(Self {
            name,
            peer_url,
            peers,
            files: [ca?, cert?, key?],
        })
    }

    /// None while one of the files is missing. The member itself is asked first if `asks_itself`, else last.
    pub fn cluster(&self, view: &View, asks_itself: bool) -> Result<Option<Cluster>, Halt> {
        let [ca, chain, key] = self.files.each_ref().map(|path| view.read_masked(path));
        let (Some(ca), Some(chain), Some(key)) = (ca?, chain?, key?) else {
            return Ok(None);
        };
        let mut peers: Vec<_> = self.peers.values().cloned().collect();
        peers.sort_by_key(|url| (*url == self.peer_url) != asks_itself);
        let identity = ClientIdentity {
            chain: chain.to_vec(),
            key: key.to_vec(),
        };
        let tls = Tls {
            trust: Trust::Bundle(ca.to_vec()),
            identity: Some(identity),
            server_name: None,
        };
        Ok(Some(Cluster { peers, tls }))
    }

    pub fn no_credentials(&self) -> Halt {
        let [ca, cert, key] = &self.files;
        Halt::failed(format!(
            "one of {ca}, {cert} and {key} does not exist; declare what writes it"
        ))
    }

    pub fn find<'a>(&self, members: &'a [Member]) -> Option<&'a Member> {
        Member::find(members, &self.name, &self.peer_url)
    }
}

/// Says so if too few of these `voters` work for a quorum.
pub fn shortfall(voters: &[&Member], works: impl Fn(&Member) -> bool) -> Option<String> {
    let missing: Vec<_> = voters
        .iter()
        .filter(|it| !works(it))
        .map(|it| it.label())
        .collect();
    let needed = quorum(voters.len());
    (voters.len() - missing.len() < needed).then(|| {
        format!(
            "it needs {needed} of its {} voters, and would lack {}",
            voters.len(),
            missing.join(" and ")
        )
    })
}

pub fn voters(members: &[Member]) -> Vec<&Member> {
    members.iter().filter(|member| !member.is_learner).collect()
}
