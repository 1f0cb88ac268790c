//! One declared object.

use std::sync::Arc;

use base64::alphabet::STANDARD;
use base64::engine::{GeneralPurpose, GeneralPurposeConfig};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::discovery::{self, TypeName};
use super::{Access, Address, ObjectType, Quoting};

pub const DEFINITION: &str = "CustomResourceDefinition";

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Manifest {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    /// Null in a plan that does not know all of it yet.
    pub body: Arc<Json>,
    pub quoting: Quoting,
}

pub struct ManifestError {
    pub message: String,
    pub fix: &'static str,
}

/// As Go reads it: line breaks and stray bits at the end do not matter.
fn is_base64(text: &str) -> bool {
    let lenient = GeneralPurpose::new(
        &STANDARD,
        GeneralPurposeConfig::new().with_decode_allow_trailing_bits(true),
    );
    lenient.decode(text.replace(['\r', '\n'], "")).is_ok()
}

impl Manifest {
    pub fn type_name(&self) -> TypeName {
        TypeName::Exact {
            api_version: self.api_version.clone(),
            kind: self.kind.clone(),
        }
    }

    pub fn address(&self, ty: &ObjectType, access: &Access) -> Address {
        ty.at(
            self.namespace.as_ref().unwrap_or(&access.namespace),
            &self.name,
        )
    }

    /// Names an entry that can only be text and is not. The server's own complaint about one would quote its value.
    pub fn check_entries(&self) -> Result<(), ManifestError> {
        let (texts, encoded): (&[&str], &[&str]) = match (&*self.api_version, &*self.kind) {
            ("v1", "Secret") => (&["stringData", "data"], &["data"]),
            ("v1", "ConfigMap") => (&["data", "binaryData"], &["binaryData"]),
            _ => (&[], &[]),
        };
        for map in ["metadata.labels", "metadata.annotations"]
            .iter()
            .chain(texts)
        {
            let entries = map
                .split('.')
                .fold(&*self.body, |json, key| &json[key])
                .as_object();
            for (key, value) in entries.into_iter().flatten() {
                let (fault, fix) = match value {
                    Json::String(text) if encoded.contains(map) && !is_base64(text) => (
                        "is not base64",
                        "encode it, or move it to the map for plain text",
                    ),
                    Json::String(_) | Json::Null => continue,
                    _ => ("must be a string", "put the value in quotes"),
                };
                let object = discovery::key(&self.kind, self.namespace.as_deref(), &self.name);
                return Err(ManifestError {
                    message: format!("cannot apply {object}: `{map}.{key}` {fault}"),
                    fix,
                });
            }
        }
        Ok(())
    }

    /// What the cluster serves once it has accepted this definition; nothing for any other object.
    pub fn defines(&self) -> Vec<TypeName> {
        let spec = &self.body["spec"];
        let (Some(group), Some(kind)) = (spec["group"].as_str(), spec["names"]["kind"].as_str())
        else {
            return Vec::new();
        };
        if self.kind != DEFINITION {
            return Vec::new();
        }
        let versions = spec["versions"].as_array().into_iter().flatten();
        let served = versions
            .filter(|version| version["served"] == true)
            .filter_map(|version| version["name"].as_str());
        served
            .map(|version| TypeName::Exact {
                api_version: format!("{group}/{version}"),
                kind: kind.into(),
            })
            .collect()
    }
}

/// Moves a Secret's `stringData` into its `data`. Sent as it is, a key could never be removed again, because the
/// server records no owner for what it converts. What is no string stays, to be refused.
pub fn encode_string_data(secret: &mut Json) {
    let Some(secret) = secret.as_object_mut() else {
        return;
    };
    let Some(Json::Object(plain)) = secret.get("stringData") else {
        return;
    };
    let encoded = plain
        .iter()
        .map(|(key, text)| Some((key.clone(), BASE64_STANDARD.encode(text.as_str()?).into())));
    let Some(encoded) = encoded.collect::<Option<Vec<(String, Json)>>>() else {
        return;
    };
    let data = secret.entry("data").or_insert(Json::Null);
    if data.is_null() {
        *data = Json::Object(serde_json::Map::new());
    }
    if let Some(data) = data.as_object_mut() {
        data.extend(encoded);
        secret.shift_remove("stringData");
    }
}
