//! The picture in Graphviz's language.

use super::label;
use super::mark::Appearance;
use super::picture::{Item, Picture};

const OPENING: &str = r##"digraph kst {
  graph [rankdir=LR, fontname="Helvetica", labeljust=l, style=rounded, color="#adb5bd"];
  node [shape=box, style="rounded,filled", fontname="Helvetica", fillcolor="#ffffff", color="#868e96"];
  edge [color="#495057"];
"##;

pub fn render(picture: &Picture) -> String {
    let mut text = OPENING.to_owned();
    picture
        .hosts
        .iter()
        .for_each(|host| write_item(picture, Item::Frame(*host), "  ", &mut text));
    for arrow in picture.arrows() {
        let style = match () {
            () if arrow.crosses_hosts(picture) => r##" [penwidth=2, color="#1c7ed6"]"##,
            () if arrow.is_evident() => " [style=dashed]",
            () => "",
        };
        text += &format!(
            "  r{} -> r{}{style};\n",
            arrow.from.index(),
            arrow.to.index()
        );
    }
    text + "}\n"
}

fn write_item(picture: &Picture, item: Item, indent: &str, text: &mut String) {
    match item {
        Item::Resource(node) => {
            let colours = |Appearance { fill, stroke, .. }| {
                format!(r#", fillcolor="{fill}", color="{stroke}""#)
            };
            let colours = picture
                .mark(node)
                .map(|mark| colours(mark.appearance()))
                .unwrap_or_default();
            *text += &format!(
                "{indent}r{} [label={}{colours}];\n",
                node.index(),
                quoted(&picture.title(node))
            );
        }
        Item::Frame(number) => {
            let (frame, inner) = (&picture.frames[number], format!("{indent}  "));
            *text += &format!(
                "{indent}subgraph cluster_{number} {{\n{inner}label={};\n",
                quoted(&frame.title)
            );
            frame
                .items
                .iter()
                .for_each(|item| write_item(picture, *item, &inner, text));
            *text += &format!("{indent}}}\n");
        }
    }
}

/// Graphviz reads escapes such as `\N`, and HTML's entities, even in a plain label.
fn quoted(text: &str) -> String {
    format!(
        "\"{}\"",
        label(text)
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('&', "&amp;")
    )
}
