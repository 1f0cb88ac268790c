//! The picture as a Mermaid flowchart.

use super::label;
use super::mark::{Appearance, Mark};
use super::picture::{Item, Picture};

pub fn render(picture: &Picture) -> String {
    let mut text = "flowchart LR\n".to_owned();
    picture
        .hosts
        .iter()
        .for_each(|host| write_item(picture, Item::Frame(*host), "  ", &mut text));
    for arrow in picture.arrows() {
        let line = match () {
            () if arrow.crosses_hosts(picture) => "==>",
            () if arrow.is_evident() => "-.->",
            () => "-->",
        };
        text += &format!("  r{} {line} r{}\n", arrow.from.index(), arrow.to.index());
    }
    if picture.plan.is_some() {
        for mark in Mark::ALL {
            let Appearance { fill, stroke, .. } = mark.appearance();
            text += &format!("  classDef {mark:?} fill:{fill},stroke:{stroke},color:#212529\n");
        }
    }
    text
}

fn write_item(picture: &Picture, item: Item, indent: &str, text: &mut String) {
    match item {
        Item::Resource(node) => {
            let class = picture
                .mark(node)
                .map(|mark| format!(":::{mark:?}"))
                .unwrap_or_default();
            *text += &format!(
                "{indent}r{}({}){class}\n",
                node.index(),
                quoted(&picture.title(node))
            );
        }
        Item::Frame(number) => {
            let (frame, inner) = (&picture.frames[number], format!("{indent}  "));
            *text += &format!(
                "{indent}subgraph f{number}[{}]\n{inner}direction LR\n",
                quoted(&frame.title)
            );
            frame
                .items
                .iter()
                .for_each(|item| write_item(picture, *item, &inner, text));
            *text += &format!("{indent}end\n");
        }
    }
}

/// A label may be read as HTML, Markdown, mathematics or an icon's name, so only harmless characters stay themselves.
fn quoted(text: &str) -> String {
    let spell = |(place, letter): (usize, char)| {
        let is_harmless = letter.is_alphanumeric() || place > 0 && " /.-[],".contains(letter);
        if is_harmless {
            letter.to_string()
        } else {
            format!("#{};", u32::from(letter))
        }
    };
    format!(
        "\"{}\"",
        label(text).char_indices().map(spell).collect::<String>()
    )
}
