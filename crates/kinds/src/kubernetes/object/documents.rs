//! The objects in a `manifest`.

use std::collections::HashSet;
use std::sync::Arc;

use kst_core::value::Value;
use kst_data::Dialect;
use kst_resource::{Attributes, Invalid};
use kst_system::kubernetes::discovery::{group, key};
use kst_system::kubernetes::manifest::{DEFINITION, Manifest, encode_string_data};
use kst_system::kubernetes::marks::Slot;
use kst_system::kubernetes::{Quoting, names};
use serde_json::Value as Json;

use crate::kubernetes::cluster::{check, checked};

/// The server sets these. They come with `kubectl get -o yaml`, and an apply that names them fails.
const SERVER_METADATA: [&str; 6] = [
    "managedFields",
    "resourceVersion",
    "uid",
    "creationTimestamp",
    "generation",
    "selfLink",
];

/// One object, parts of which may not be known yet.
pub struct Document {
    pub api_version: String,
    pub kind: String,
    pub namespace: Option<String>,
    pub name: String,
    value: Value,
}

impl Document {
    /// Namespaces and definitions come first; the rest keep their order.
    pub fn all(attributes: &Attributes) -> Result<Vec<Self>, Invalid> {
        let mut values = Vec::new();
        collect(
            attributes,
            attributes.raw("manifest").unwrap_or(&Value::Null),
            &mut values,
        )?;
        let mut documents = values
            .into_iter()
            .map(|value| Self::read(attributes, value))
            .collect::<Result<Vec<_>, _>>()?;
        let mut seen = HashSet::new();
        if let Some(twice) = documents
            .iter()
            .find(|document| !seen.insert(document.identity()))
        {
            let error = attributes.invalid(
                "manifest",
                format!("the manifest has {} twice", twice.identity()),
            );
            return Err(error.help("merge the two, or rename one").into());
        }
        documents
            .sort_by_key(|document| document.kind != "Namespace" && document.kind != DEFINITION);
        Ok(documents)
    }

    fn read(attributes: &Attributes, value: Value) -> Result<Self, Invalid> {
        let text = |path: &[&str]| match at(&value, path) {
            Value::Unknown(_) => Err(Invalid::Later),
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.to_string())),
            _ => {
                let error = attributes.invalid(
                    "manifest",
                    format!("an object's `{}` is no string", path.join(".")),
                );
                Err(error.help("put it in quotes").into())
            }
        };
        let required = |path: &[&str]| {
            let error =
                attributes.invalid("manifest", format!("an object has no `{}`", path.join(".")));
            let missing = error.help("each object needs `apiVersion`, `kind` and `metadata.name`");
            text(path)?
                .filter(|text| !text.is_empty())
                .ok_or(Invalid::Error(missing))
        };
        let (api_version, kind, name) = (
            required(&["apiVersion"])?,
            required(&["kind"])?,
            required(&["metadata", "name"])?,
        );
        let namespace = text(&["metadata", "namespace"])?.filter(|namespace| !namespace.is_empty());
        check(
            attributes,
            "manifest",
            "API version",
            &api_version,
            names::api_version,
        )?;
        check(attributes, "manifest", "name", &name, names::object)?;
        if let Some(namespace) = &namespace {
            check(
                attributes,
                "manifest",
                "namespace",
                namespace,
                names::namespace,
            )?;
        }
        for (label, text) in at(&value, &["metadata", "labels"])
            .as_map()
            .into_iter()
            .flatten()
        {
            check(attributes, "manifest", "label key", label, names::key)?;
            text.as_str().map_or(Ok(()), |text| {
                check(attributes, "manifest", "label value", text, names::value)
            })?;
        }
        let namespace = namespace.or(checked(
            attributes,
            "namespace",
            "namespace",
            names::namespace,
        )?);
        Ok(Self {
            api_version,
            kind,
            namespace,
            name,
            value,
        })
    }

    /// The same in every version of the API.
    pub fn identity(&self) -> String {
        key(&self.sort(), self.namespace.as_deref(), &self.name)
    }

    /// Its kind and group: `Deployment.apps`.
    pub fn sort(&self) -> String {
        qualified(&self.kind, group(&self.api_version))
    }

    /// The [`Self::sort`] that it defines, if it is a definition.
    pub fn defined_sort(&self) -> Option<String> {
        let (kind, group) = (
            at(&self.value, &["spec", "names", "kind"]),
            at(&self.value, &["spec", "group"]),
        );
        (self.kind == DEFINITION).then_some(qualified(kind.as_str()?, group.as_str()?))
    }

    /// The labels, annotations and taints that it sets.
    pub fn marks(&self) -> impl Iterator<Item = Slot> {
        let keys = |map| {
            at(&self.value, &["metadata", map])
                .as_map()
                .into_iter()
                .flatten()
                .map(|(key, _)| key.to_string())
        };
        let taints = at(&self.value, &["spec", "taints"])
            .as_list()
            .into_iter()
            .flatten()
            .filter_map(|taint| {
                let [key, effect] =
                    ["key", "effect"].map(|field| at(taint, &[field]).as_str().map(str::to_owned));
                Some(Slot::Taint {
                    key: key?,
                    effect: effect?,
                })
            });
        keys("labels")
            .map(Slot::Label)
            .chain(keys("annotations").map(Slot::Annotation))
            .chain(taints)
    }

    pub fn manifest(self, attributes: &Attributes) -> Result<Manifest, Invalid> {
        let is_secret = self.api_version == "v1" && self.kind == "Secret";
        let quoting = if is_secret || attributes.is_secret("manifest") {
            Quoting::Never
        } else {
            Quoting::Openly
        };
        let mut body = if self.value.holds_unknown() {
            Json::Null
        } else {
            self.body(attributes)?
        };
        if is_secret {
            encode_string_data(&mut body);
        }
        let Self {
            api_version,
            kind,
            namespace,
            name,
            ..
        } = self;
        Ok(Manifest {
            api_version,
            kind,
            namespace,
            name,
            body: Arc::new(body),
            quoting,
        })
    }

    fn body(&self, attributes: &Attributes) -> Result<Json, Invalid> {
        let mut body = kst_data::json::to_serde(&self.value).map_err(|error| {
            let error = attributes.invalid(
                "manifest",
                format!("{} cannot be sent: {error}", self.identity()),
            );
            error.help("use only strings, numbers, bools, lists and maps")
        })?;
        if let Some(metadata) = body
            .get_mut("metadata")
            .and_then(|metadata| metadata.as_object_mut())
        {
            metadata.retain(|field, _| !SERVER_METADATA.contains(&field.as_str()));
        }
        Ok(body)
    }
}

fn qualified(kind: &str, group: &str) -> String {
    if group.is_empty() {
        kind.to_owned()
    } else {
        format!("{kind}.{group}")
    }
}

/// Null if it is missing; unknown if anything on the way is.
fn at<'a>(value: &'a Value, path: &[&str]) -> &'a Value {
    path.iter().fold(value.exposed(), |value, key| match value {
        Value::Unknown(_) => value,
        _ => value
            .as_map()
            .and_then(|map| map.get(*key))
            .map_or(&Value::Null, Value::exposed),
    })
}

fn collect(
    attributes: &Attributes,
    value: &Value,
    objects: &mut Vec<Value>,
) -> Result<(), Invalid> {
    let mistake = |message: String, fix: &str| {
        Invalid::from(attributes.invalid("manifest", message).help(fix))
    };
    let values = match value.exposed() {
        Value::Unknown(_) => return Err(Invalid::Later),
        Value::List(items) => {
            return items
                .iter()
                .try_for_each(|item| collect(attributes, item, objects));
        }
        Value::String(text) => {
            kst_data::from_yaml_documents(text, Dialect::Kubernetes).map_err(|error| {
                mistake(
                    format!("the manifest is not YAML: {error}"),
                    "lines count from the start of the manifest",
                )
            })?
        }
        other => vec![other.clone()],
    };
    for value in values {
        let is_list = at(&value, &["kind"])
            .as_str()
            .is_some_and(|kind| kind.ends_with("List"));
        let members = match at(&value, &["items"]).as_list() {
            Some(items) if is_list => items,
            _ => std::slice::from_ref(&value),
        };
        for member in members {
            match member.exposed() {
                Value::Map(_) => objects.push(member.clone()),
                Value::Unknown(_) => return Err(Invalid::Later),
                _ => {
                    let fix = "give a map or YAML; for a file, write `read(\"app.yaml\")`";
                    return Err(mistake(
                        "the manifest holds something that is no object".into(),
                        fix,
                    ));
                }
            }
        }
    }
    Ok(())
}
