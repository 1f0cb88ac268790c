//! `read`: a file of the host, as a value for other resources.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::{FieldOrigin, Schema};
use kst_core::value::{Type, Value};
use kst_resource::{Attributes, Claim, Decision, Footprint, Invalid, Kind, Links, Resource};
use kst_world::{Failure, Halt, View};

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::ReadOnly,
};

fn schema() -> Schema {
    Schema::new(
        "read",
        "Reads a text file of the host, after whatever writes it. Changes nothing.",
    )
    .named(Type::Path, "The path.")
    .optional("secret", Type::Bool, "Makes the content a secret.")
    .optional(
        "default",
        Type::String,
        "The content if the file is missing, which is otherwise an error.",
    )
    .field(
        "content",
        Type::String,
        FieldOrigin::Host,
        "The text of the file.",
    )
}

fn links(attributes: &Attributes, links: &mut Links) {
    links.by_name(Claim::Uses, attributes.path().ok());
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    Ok(Box::new(Read {
        ensure: attributes.ensure(),
        path: attributes.path()?,
        secret: attributes.get("secret")?.unwrap_or(false) || attributes.is_secret("default"),
        default: attributes.get("default")?,
    }))
}

struct Read {
    ensure: Ensure,
    path: AbsPath,
    secret: bool,
    default: Option<String>,
}

impl Read {
    fn text(&self, view: &View) -> Result<String, Halt> {
        let path = &self.path;
        match view.read(path)? {
            Some(bytes) => kst_core::decode(bytes.to_vec())
                .map_err(|_| Halt::failed(format!("{path} is not UTF-8 or UTF-16 text"))),
            None => self.default.clone().ok_or_else(|| {
                Halt::from(Failure::missing(format!(
                    "{path} does not exist; add `requires` for what makes it, or give a `default`"
                )))
            }),
        }
    }
}

impl Resource for Read {
    fn decide(&self, view: &View) -> Result<Decision, Halt> {
        if self.ensure == Ensure::Present {
            self.text(view)?;
        }
        Ok(Decision::default())
    }

    fn field(&self, _content: &str, view: &View) -> Result<Value, Halt> {
        let content = Value::from(self.text(view)?);
        Ok(if self.secret {
            content.into_secret()
        } else {
            content
        })
    }
}
