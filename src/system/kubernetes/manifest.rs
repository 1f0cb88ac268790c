//! One declared object.

use std::sync::Arc;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value as Json;

use super::discovery::TypeName;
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

impl Manifest {
    pub fn type_name(&self) -> TypeName {
        TypeName::Exact { api_version: self.api_version.clone(), kind: self.kind.clone() }
    }

    pub fn address(&self, ty: &ObjectType, access: &Access) -> Address {
        ty.at(self.namespace.as_ref().unwrap_or(&access.namespace), &self.name)
    }

    /// What the cluster serves once it has accepted this definition; nothing for any other object.
    pub fn defines(&self) -> Vec<TypeName> {
        let spec = &self.body["spec"];
        let (Some(group), Some(kind)) = (spec["group"].as_str(), spec["names"]["kind"].as_str()) else {
            return Vec::new();
        };
        let versions = spec["versions"].as_array().into_iter().flatten().filter(|_| self.kind == DEFINITION);
        let served =
            versions.filter(|version| version["served"] == true).filter_map(|version| version["name"].as_str());
        served.map(|version| TypeName::Exact { api_version: format!("{group}/{version}"), kind: kind.into() }).collect()
    }
}

/// Moves a Secret's `stringData` into its `data`. Sent as it is, a key could never be removed again, because the
/// server records no owner for what it converts. What is no string stays, for the server to refuse.
pub fn encode_string_data(secret: &mut Json) {
    let Some(secret) = secret.as_object_mut() else { return };
    let Some(Json::Object(plain)) = secret.get("stringData") else { return };
    let encoded = plain.iter().map(|(key, text)| Some((key.clone(), BASE64_STANDARD.encode(text.as_str()?).into())));
    let Some(encoded) = encoded.collect::<Option<Vec<(String, Json)>>>() else { return };
    let data = secret.entry("data").or_insert(Json::Null);
    if data.is_null() {
        *data = Json::Object(serde_json::Map::new());
    }
    if let Some(data) = data.as_object_mut() {
        data.extend(encoded);
        secret.shift_remove("stringData");
    }
}
