//! One thing that has a name and documentation.

use kst_core::Span;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum Class {
    Kind,
    State,
    Function,
    Module,
    Type,
    Keyword,
    /// A binding, a parameter seen from inside its state, or a built-in name such as `facts`.
    Value,
    /// Of a kind; also a parameter seen from outside its state.
    Attribute,
    /// Also an output of a state.
    Field,
    /// One declared resource.
    Resource,
    /// A word or a literal that an attribute accepts.
    Choice,
}

#[derive(Debug, Clone)]
pub struct Topic {
    pub class: Class,
    pub name: String,
    /// How it is written; for an attribute or a field, its type.
    pub form: String,
    /// Markdown.
    pub doc: String,
    /// What a kind or a state takes, or the keys of a record.
    pub attributes: Vec<Topic>,
    /// What may follow after a dot.
    pub fields: Vec<Topic>,
    /// The literals that an attribute accepts, if they can be listed.
    pub choices: Vec<String>,
    /// Where it is declared, unless it is built in.
    pub place: Option<Span>,
}

impl Topic {
    pub fn new(
        class: Class,
        name: impl Into<String>,
        form: impl Into<String>,
        doc: impl Into<String>,
    ) -> Self {
        let (name, form, doc) = (name.into(), form.into(), doc.into());
        Self {
            class,
            name,
            form,
            doc,
            attributes: Vec::new(),
            fields: Vec::new(),
            choices: Vec::new(),
            place: None,
        }
    }

    pub fn at(self, place: Span) -> Self {
        Self {
            place: Some(place),
            ..self
        }
    }

    /// The first sentence of the documentation, on one line.
    pub fn summary(&self) -> String {
        let paragraph = self
            .doc
            .split("\n\n")
            .next()
            .unwrap_or_default()
            .replace('\n', " ");
        paragraph
            .split_once(". ")
            .map_or_else(|| paragraph.clone(), |(first, _)| format!("{first}."))
    }

    /// The lists that document its parts, each with its title.
    pub(super) fn parts(&self) -> impl Iterator<Item = (&'static str, &[Topic])> {
        let (takes, gives) = match self.class {
            Class::State => ("Parameter", "Output"),
            Class::Module => ("", "Name"),
            _ => ("Attribute", "Field"),
        };
        [(takes, &self.attributes[..]), (gives, &self.fields[..])]
            .into_iter()
            .filter(|(_, parts)| !parts.is_empty())
    }
}
