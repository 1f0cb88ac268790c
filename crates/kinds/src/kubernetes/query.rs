//! `query`: the live objects that fit a selector.

use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource};
use kst_system::kubernetes::discovery::TypeName;
use kst_system::kubernetes::objects::Selection;
use kst_system::kubernetes::{ObjectType, names};
use kst_world::{Halt, Observation, View};
use serde_json::Value as Json;

use super::cluster::{Cluster, all_of, checked};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::ReadOnly,
};

const ALL_NAMESPACES: &str = "*";

fn schema() -> Schema {
    Schema::new(
        "query",
        "Reads the objects of a cluster that fit a selector. It changes nothing.",
    )
    .including(Cluster::attributes)
    .required(
        "kind",
        Type::String,
        "As kubectl takes it: `Node`, `nodes`, `deploy` or `deployments.apps`.",
    )
    .optional(
        "selector",
        Type::String,
        "A label selector, such as `\"region=infra,zone in (a, b)\"`.",
    )
    .optional(
        "field_selector",
        Type::String,
        "A field selector, such as `\"spec.unschedulable=false\"`.",
    )
    .optional(
        "namespace",
        Type::String,
        "`\"*\"` for all. The default is that of the context.",
    )
    .field(
        "items",
        Type::list(Type::Any),
        FieldOrigin::Host,
        "The objects. A Secret is secret as a whole.",
    )
    .field(
        "names",
        Type::list(Type::String),
        FieldOrigin::Host,
        "Their names, sorted by namespace and name.",
    )
    .field("count", Type::INT, FieldOrigin::Host, "How many there are.")
}

fn links(attributes: &Attributes, links: &mut Links) {
    Cluster::links(attributes, links);
    links.by_attribute(
        "kind",
        Claim::Uses,
        attributes.known::<String>("kind").as_deref().map(all_of),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let one_or_all = |text: &str| {
        if text == ALL_NAMESPACES {
            Ok(())
        } else {
            names::namespace(text)
        }
    };
    Ok(Box::new(Query {
        labels: checked(attributes, "selector", "selector", names::selector)?,
        namespace: checked(attributes, "namespace", "namespace", one_or_all)?,
        kind: TypeName::Loose(attributes.require("kind")?),
        fields: attributes.get("field_selector")?,
        cluster: Cluster::read(attributes)?,
        ensure: attributes.ensure(),
    }))
}

struct Query {
    cluster: Cluster,
    kind: TypeName,
    namespace: Option<String>,
    labels: Option<String>,
    fields: Option<String>,
    ensure: Ensure,
}

impl Query {
    fn run<'a>(&self, view: &View<'a>) -> Result<(Selection, &'a [Json]), Halt> {
        let session = self.cluster.connect(view)?;
        let namespace = self.namespace.as_ref().unwrap_or(&session.access.namespace);
        let selection = Selection {
            access: session.access.clone(),
            ty: session
                .find_type(&self.kind)?
                .ok_or_else(|| session.no_such_type(&self.kind))?
                .clone(),
            namespace: Some(namespace.clone()).filter(|namespace| namespace != ALL_NAMESPACES),
            labels: self.labels.clone(),
            fields: self.fields.clone(),
        };
        Ok((selection.clone(), session.observe(selection)?))
    }
}

impl Resource for Query {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        if self.ensure == Ensure::Present {
            self.run(view)?;
        }
        Ok(Decision::default())
    }

    fn field(&self, name: &str, view: &View) -> Result<Value, Halt> {
        let (selection, items) = self.run(view)?;
        if view.expects(|planned| selection.is_stale(planned)) {
            return Err(Halt::Unknown(format!(
                "earlier changes may alter which {} fit",
                selection.ty.plural
            )));
        }
        let hidden = |item: Value| {
            if selection.ty == ObjectType::secret() {
                item.into_secret()
            } else {
                item
            }
        };
        Ok(match name {
            "count" => Value::Int(items.len().try_into().unwrap_or(i64::MAX)),
            "names" => items
                .iter()
                .filter_map(|item| item["metadata"]["name"].as_str())
                .collect(),
            _ => items
                .iter()
                .map(kst_data::json::from_serde)
                .map(hidden)
                .collect(),
        })
    }
}
