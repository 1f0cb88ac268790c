//! The reference manual, put together from the schemas, the table of functions and the doc comments of the standard
//! library. `kst doc` and the language server both draw on it. Knows nothing of a project or of a host.

mod kinds;
mod language;
mod markdown;
mod module;
mod terminal;
mod topic;

pub use kinds::{common, kinds};
pub use language::{functions, statements, types, values};
pub use markdown::manual;
pub use module::Module;
pub use terminal::index;
pub use topic::{Class, Topic};

use kst_core::SourceMap;
use kst_eval::standard_alias;

pub struct Chapter {
    pub title: &'static str,
    pub topics: Vec<Topic>,
}

pub fn chapters() -> Vec<Chapter> {
    let chapter = |title, topics| Chapter { title, topics };
    vec![
        chapter("Kinds", [common()].into_iter().chain(kinds()).collect()),
        chapter(
            "Standard library",
            standard_modules().flat_map(with_its_states).collect(),
        ),
        chapter("Functions", functions().collect()),
        chapter("Built-in names", values().collect()),
        chapter("Statements", statements().collect()),
        chapter("Types", types().collect()),
    ]
}

/// Each by the path that imports it.
pub fn standard_modules() -> impl Iterator<Item = Topic> {
    kst_eval::standard_modules()
        .filter(|name| is_public(name))
        .map(|name| {
            let module = Module::new(
                SourceMap::default().add(name, kst_eval::standard_text(name).unwrap_or_default()),
            );
            Topic {
                place: None,
                ..module.topic(
                    name,
                    format!("import \"std/{0}\" as {0}", standard_alias(name)),
                )
            }
        })
}

/// A file in a module's folder is private unless the module's index imports it.
fn is_public(name: &str) -> bool {
    let index = format!("std/{}", standard_alias(name));
    let import = format!("\"{}.kst\"", name.trim_start_matches("std/"));
    name == index || kst_eval::standard_text(&index).is_some_and(|text| text.contains(&import))
}

/// A module with its documented types and bindings, then each of its documented states by its qualified name.
fn with_its_states(mut module: Topic) -> Vec<Topic> {
    let public = module
        .fields
        .drain(..)
        .filter(|topic| !topic.doc.is_empty() || topic.class == Class::Type);
    let (states, others): (Vec<_>, _) = public.partition(|topic| topic.class == Class::State);
    let prefix = format!("{}.", standard_alias(&module.name));
    let qualified = |state: Topic| Topic {
        name: prefix.clone() + &state.name,
        form: prefix.clone() + &state.form,
        ..state
    };
    [Topic {
        fields: others,
        ..module
    }]
    .into_iter()
    .chain(states.into_iter().map(qualified))
    .collect()
}
