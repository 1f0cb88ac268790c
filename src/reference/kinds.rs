//! The built-in kinds, from their schemas, and those of the prelude.

use kst_core::SourceMap;
use kst_core::schema::{AttributeSchema, FieldOrigin, FieldSchema, Presence, Schema};
use kst_core::value::Type;

use super::{Class, Module, Topic};

pub fn kinds() -> impl Iterator<Item = Topic> {
    let topics: Vec<_> = kst_kinds::builtin()
        .schemas()
        .values()
        .map(|schema| kind(schema))
        .collect();
    topics
        .into_iter()
        .chain(kst_eval::prelude().filter_map(of_prelude))
}

fn of_prelude(name: &str) -> Option<Topic> {
    let text = kst_eval::standard_text(&format!("std/prelude/{name}"))?;
    let module = Module::new(SourceMap::default().add(name, text));
    let own = module
        .topic(name, String::new())
        .fields
        .into_iter()
        .find(|it| it.class == Class::State && it.name == name)?;
    Some(Topic {
        class: Class::Kind,
        place: None,
        ..own
    })
}

/// What every resource and every use of a state takes.
pub fn common() -> Topic {
    let schema = Schema::common();
    let doc = "Every resource and every use of a state takes these attributes.";
    Topic {
        attributes: attributes(&schema),
        ..Topic::new(Class::Kind, "resource", "KIND \"name\" { … }", doc)
    }
}

fn kind(schema: &Schema) -> Topic {
    let form = format!(
        "{} \"{}\" {{ … }}",
        schema.kind,
        if schema.name == Type::Path {
            "/path"
        } else {
            "name"
        }
    );
    let doc = format!("{}\n\nName: {}", schema.doc, schema.name_doc);
    let fields = schema.fields.iter().map(field).collect();
    Topic {
        attributes: attributes(schema),
        fields,
        ..Topic::new(Class::Kind, schema.kind, form, doc)
    }
}

fn attributes(schema: &Schema) -> Vec<Topic> {
    let attribute = |attribute: &AttributeSchema| {
        let presence = match attribute.presence {
            Presence::Optional => "",
            Presence::Needed => " Required unless absent.",
            Presence::Required => " Required.",
        };
        let sets = schema
            .exclusive
            .iter()
            .filter(|set| set.contains(&attribute.name));
        let rivals = sets
            .flat_map(|set| set.iter())
            .filter(|other| **other != attribute.name);
        let rivals: Vec<_> = rivals.map(|other| format!("`{other}`")).collect();
        let excludes = if rivals.is_empty() {
            String::new()
        } else {
            format!(" Not with {}.", rivals.join(" or "))
        };
        typed(
            Class::Attribute,
            attribute.name,
            &attribute.ty,
            format!("{}{presence}{excludes}", attribute.doc),
        )
    };
    schema.attributes.iter().map(attribute).collect()
}

fn field(field: &FieldSchema) -> Topic {
    let when = if field.origin == FieldOrigin::Host {
        " Known once the resource has converged."
    } else {
        ""
    };
    typed(
        Class::Field,
        field.name,
        &field.ty,
        format!("{}{when}", field.doc),
    )
}

fn typed(class: Class, name: &str, ty: &Type, doc: String) -> Topic {
    let mut topic = Topic::new(class, name, ty.to_string(), doc);
    add_shape(&mut topic, ty);
    topic
}

fn add_shape(topic: &mut Topic, ty: &Type) {
    match ty {
        Type::Bool => topic.choices.extend(["true", "false"].map(String::from)),
        Type::Enum(words) => topic
            .choices
            .extend(words.iter().map(|word| format!("\"{word}\""))),
        Type::Record(keys) => {
            topic.attributes.extend(
                keys.iter()
                    .map(|key| typed(Class::Attribute, &key.name, &key.ty, String::new())),
            );
        }
        Type::List(inner) | Type::Optional(inner) => add_shape(topic, inner),
        Type::Union(members) => members.iter().for_each(|member| add_shape(topic, member)),
        _ => {}
    }
}
