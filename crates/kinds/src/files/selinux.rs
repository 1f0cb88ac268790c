//! The attribute `selinux`.

use kst_core::AbsPath;
use kst_core::schema::Schema;
use kst_core::value::{Type, Value};
use kst_resource::managed_file::follow;
use kst_resource::{Attributes, Change, Decision, Invalid, Resource, Undo};
use kst_system::selinux::{LabelOf, Labelling, SetLabel};
use kst_world::{Halt, View};

pub fn attribute(schema: Schema) -> Schema {
    let doc = "Its SELinux type, such as `\"httpd_sys_content_t\"`, or its whole context. Hosts without SELinux ignore it.";
    schema.optional("selinux", Type::String, doc)
}

/// Adds the label, if one is declared, to a resource that makes the thing at its path.
pub fn labelled(
    attributes: &Attributes,
    resource: impl Resource + 'static,
) -> Result<Box<dyn Resource>, Invalid> {
    let Some(label) = attributes.get::<String>("selinux")? else {
        return Ok(Box::new(resource));
    };
    let is_plain = |letter: char| letter.is_ascii_alphanumeric() || "_.,:-".contains(letter);
    let starts_well = label.starts_with(|first: char| first.is_ascii_alphabetic());
    if !starts_well || !label.chars().all(is_plain) || label.matches(':').count() == 1 {
        let error = attributes.invalid("selinux", "`selinux` is neither a type nor a context");
        let help = "write a type such as `\"etc_t\"`, or a context such as `\"system_u:object_r:etc_t:s0\"`";
        return Err(error.help(help).into());
    }
    if attributes.is_secret("selinux") {
        let error = attributes.invalid("selinux", "a label cannot be kept secret");
        return Err(error.help("write it as plain text").into());
    }
    Ok(Box::new(Labelled {
        resource,
        path: attributes.path()?,
        label,
    }))
}

struct Labelled<R> {
    resource: R,
    path: AbsPath,
    label: String,
}

impl<R: Resource> Resource for Labelled<R> {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        let labelling = view.observe(LabelOf(self.path.clone()));
        let mut decision = self.resource.decide(view)?;
        let current = match labelling? {
            Labelling::Disabled => return Ok(decision),
            Labelling::Missing => None,
            Labelling::Context(context) if self.label.contains(':') => Some(context.as_str()),
            Labelling::Context(context) => context.split(':').nth(2),
        };
        if current == Some(&self.label) {
            return Ok(decision);
        }
        let path = follow(view, &self.path)?.path;
        let set = |label: &str| SetLabel {
            path: path.clone(),
            label: label.into(),
        };
        if let Some(current) = current {
            let purpose = format!("give {path} its label back");
            let undo = Undo::command(purpose, set(current).command());
            decision.undo.push(undo);
        }
        let from = current.map_or(Value::Null, Value::from);
        decision.change(Change::new("selinux", from, self.label.as_str()));
        decision.task(set(&self.label));
        Ok(decision)
    }
}
