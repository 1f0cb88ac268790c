//! Finding a role, and reading all of it but its tasks.

use std::path::{Path, PathBuf};

use kst_core::Diagnostic;
use kst_data::Node;

use super::files::{Inputs, below, child, items, named, words_below};
use crate::model::{Role, words_in};
use crate::text::plain;

/// `beside` are the playbook's directory and that of the role which names this one.
pub fn find(inputs: &Inputs, name: &str, beside: &[&Path]) -> Option<PathBuf> {
    let mut places = Vec::from_iter(beside.first().map(|it| it.join("roles").join(name)));
    places.extend(inputs.roles_path.iter().map(|it| it.join(name)));
    places.extend(
        beside
            .iter()
            .skip(1)
            .filter_map(|it| Some(it.parent()?.join(name))),
    );
    if let [namespace, collection, role] = Vec::from_iter(name.split('.'))[..] {
        let inside = format!("ansible_collections/{namespace}/{collection}/roles/{role}");
        let own = beside.first().map(|it| it.join("collections"));
        places.extend(
            own.iter()
                .chain(&inputs.collections_path)
                .map(|it| it.join(&inside)),
        );
    }
    places.extend(beside.first().map(|it| it.join(name)));
    places.into_iter().find(|it| it.is_dir())
}

pub fn read(inputs: &Inputs, directory: &Path, entry: &str) -> Result<Role, Diagnostic> {
    let files = |part: &str, name: &str| -> Result<Vec<(PathBuf, Node)>, Diagnostic> {
        named(&directory.join(part), name)
            .into_iter()
            .map(|path| Ok((path.clone(), inputs.yaml(&path)?)))
            .collect()
    };
    let (meta, specs) = (files("meta", "main")?, files("meta", "argument_specs")?);
    let about = |path: &[&str]| {
        specs
            .iter()
            .chain(&meta)
            .find_map(|(_, node)| path.iter().try_fold(node, |node, key| child(node, key)))
    };
    let description = about(&["argument_specs", entry, "short_description"])
        .or(about(&["galaxy_info", "description"]));
    let variables = files("vars", "main")?;
    let others = below(&directory.join("vars"))
        .into_iter()
        .filter(|path| variables.iter().all(|(own, _)| own != path));
    let mut role = Role {
        directory: directory.to_owned(),
        description: description
            .and_then(|it| plain(&it.value))
            .unwrap_or_default(),
        defaults: files("defaults", "main")?,
        options: about(&["argument_specs", entry, "options"])
            .and_then(|it| it.value.as_map().cloned())
            .unwrap_or_default(),
        dependencies: about(&["dependencies"]).map_or(Ok(Vec::new()), items)?,
        includable: others
            .filter_map(|path| Some(inputs.yaml(&path).ok()?.value))
            .collect(),
        words: words_below(
            directory,
            &["tasks", "handlers", "templates", "defaults", "vars", "meta"],
        ),
        template_words: words_below(directory, &["templates"]),
        variables,
        ..Role::default()
    };
    let values = role
        .declared()
        .chain(role.included())
        .filter(|(_, it)| it.holds_jinja());
    role.data_words = values.flat_map(|(_, it)| words_in(it)).collect();
    Ok(role)
}
