//! Reactions that a resource still owes, such as a restart, recorded on its host.
//!
//! A record is written before the change that calls for the reaction, and removed after the reaction. Each is one
//! file, `pending/<digest>.json` in the state directory.

use serde::{Deserialize, Serialize};

use crate::base::{AbsPath, ResourceId};
use crate::host::{Content, Digest, Expect, Op, Permissions};
use crate::world::{Halt, View};

const VERSION: u32 = 1;

#[derive(Serialize, Deserialize)]
struct Record {
    version: u32,
    #[serde(default)]
    resource: String,
    #[serde(default)]
    trigger: String,
    /// The first change that called for the reaction.
    #[serde(default)]
    cause: String,
}

pub(super) fn path(state_dir: &AbsPath, resource: &ResourceId, trigger: &str) -> AbsPath {
    state_dir.join(format!("pending/{:.32}.json", Digest::of(format!("{resource}\n{trigger}")).to_string()))
}

pub(super) fn record(state_dir: &AbsPath, resource: &ResourceId, trigger: &str, cause: String) -> Op {
    let record = Record { version: VERSION, resource: resource.to_string(), trigger: trigger.into(), cause };
    write_private(path(state_dir, resource, trigger), &serde_json::json!(record))
}

/// Creates one of kst's own records.
pub(super) fn write_private(path: AbsPath, record: &serde_json::Value) -> Op {
    let permissions = Permissions { mode: Some(0o600), ..Permissions::default() };
    Op::Write {
        path,
        content: Content::bytes(format!("{record}\n")),
        permissions,
        expect: Expect::Anything,
        validate: None,
    }
}

/// What the reaction is owed to, if it is.
pub(super) fn recorded(view: &View, resource: &ResourceId, trigger: &str) -> Result<Option<String>, Halt> {
    let path = path(view.state_dir(), resource, trigger);
    let Some(bytes) = view.read(&path)? else { return Ok(None) };
    match serde_json::from_slice::<Record>(&bytes) {
        Ok(Record { version: VERSION, cause, .. }) => Ok(Some(cause)),
        Ok(Record { version, .. }) => {
            Err(Halt::failed(format!("{path} has format {version}, from a newer kst; upgrade kst")))
        }
        // That it is there says all that matters.
        Err(_) => Ok(Some("an earlier change".into())),
    }
}
