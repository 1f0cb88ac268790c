//! `block`: lines of a file between two marker comments.

use kst_core::AbsPath;
use kst_core::catalog::Ensure;
use kst_core::schema::Schema;
use kst_core::value::Type;
use kst_edit::{BlockEdit, Edit};
use kst_resource::{
    Attributes, Footprint, Invalid, Kind, Links, Resource, StoredDeclaration, Thing,
};

use super::edited_file::{self, EditedFile, IfMissing, placement};
use super::validate;

pub const KIND: Kind = Kind {
    schema,
    links,
    build,
    footprint: Footprint::Bounded,
};

fn schema() -> Schema {
    Schema::new("block", "Lines of a text file between two marker comments.")
        .named(
            Type::String,
            "The marker: the block stands between `# BEGIN name` and `# END name`.",
        )
        .including(edited_file::path_attribute)
        .needed("content", Type::String, "The lines between the markers.")
        .optional(
            "marker",
            Type::String,
            "The text in the two marker comments. The default is the name.",
        )
        .optional(
            "comment",
            Type::String,
            "What starts a comment, `\"#\"` by default; or a form such as `\"<!-- %s -->\"`.",
        )
        .recordable()
        .including(edited_file::placement_attributes)
        .including(validate::attribute)
}

fn links(attributes: &Attributes, links: &mut Links) {
    edited_file::links(attributes, links);
    let Some(path) = attributes.known::<AbsPath>("path") else {
        return;
    };
    let marker = attributes.get::<String>("marker").ok().flatten();
    let block = Thing::Named(
        "block",
        format!(
            "`{}` of {path}",
            marker.as_deref().unwrap_or(attributes.name())
        ),
    );
    links.holds_part(
        Some(block),
        vec![path.into()],
        StoredDeclaration::removal(attributes, &["path", "comment", "marker"]),
    );
}

fn build(attributes: &Attributes) -> Result<Box<dyn Resource>, Invalid> {
    let comment = attributes
        .get::<String>("comment")?
        .unwrap_or_else(|| "#".to_owned());
    if comment.trim().is_empty() || comment.contains(['\n', '\r']) {
        let error = attributes.invalid("comment", "`comment` is empty or holds a line break");
        return Err(error
            .help("give the sign that starts a comment in this file, such as `\"//\"`")
            .into());
    }
    let placement = placement(attributes)?;
    let content = (attributes.ensure() == Ensure::Present)
        .then(|| attributes.require::<String>("content"))
        .transpose()?;
    let marker = attributes.get::<String>("marker")?;
    if marker
        .as_ref()
        .is_some_and(|it| it.trim().is_empty() || it.contains(['\n', '\r']))
    {
        return Err(attributes
            .invalid("marker", "`marker` is empty or holds a line break")
            .help("write one line, or leave it out")
            .into());
    }
    let edit = BlockEdit::new(
        marker.as_deref().unwrap_or(attributes.name()),
        &comment,
        content.as_deref(),
        placement,
    )
    .ok_or_else(|| {
        attributes
            .invalid("content", "`content` holds the block's own marker")
            .help("leave the markers out: kst adds them")
    })?;
    EditedFile::build(attributes, Edit::Block(edit), "content", IfMissing::Fail)
}
