//! The picture as one HTML page that needs no network. The page lays it out, since folding a frame changes the layout.

use kst_engine::graph::NodeId;
use serde_json::{Value, json};

use super::mark::Mark;
use super::picture::{Arrow, Frame, Item, Picture};
use crate::report::{json::Document, printable};

const STYLE: &str = include_str!("page.css");
const SCRIPTS: [&str; 5] = [
    include_str!("model.js"),
    include_str!("layout.js"),
    include_str!("canvas.js"),
    include_str!("panel.js"),
    include_str!("main.js"),
];

pub fn render(picture: &Picture) -> String {
    // Without a `<`, no name can end the element that holds the data.
    let data = data(picture).to_string().replace('<', r"\u003c");
    format!(
        include_str!("page.html"),
        style = STYLE,
        data = data,
        script = SCRIPTS.join("\n")
    )
}

/// `model.js` declares its type.
fn data(picture: &Picture) -> Value {
    let number = |node: NodeId| picture.resources.get_index_of(&node);
    let resource = |&node: &NodeId| {
        let declaration = &picture.graph[node].declaration;
        json!({
            "kind": declaration.id.kind,
            "name": printable(&declaration.id.name),
            "key": [picture.graph[node].host.as_str(), declaration.id.to_string()],
            "place": picture.sources.locate(declaration.span),
            "mark": picture.mark(node).map(|mark| mark.appearance().word),
        })
    };
    let item = |item: &Item| match *item {
        Item::Resource(node) => json!({ "resource": number(node) }),
        Item::Frame(frame) => json!({ "frame": frame }),
    };
    let frame = |frame: &Frame| {
        json!({
            "title": printable(&frame.title),
            "place": frame.call.map(|span| picture.sources.locate(span)),
            "items": Vec::from_iter(frame.items.iter().map(item)),
        })
    };
    let arrow = |arrow: Arrow| {
        json!({
            "from": number(arrow.from),
            "to": number(arrow.to),
            "evident": arrow.is_evident(),
            "crossing": arrow.crosses_hosts(picture),
            "reasons": arrow.reasons(picture),
        })
    };
    json!({
        "resources": Vec::from_iter(picture.resources.iter().map(resource)),
        "frames": Vec::from_iter(picture.frames.iter().map(frame)),
        "arrows": Vec::from_iter(picture.arrows().map(arrow)),
        "looks": Mark::ALL.map(Mark::appearance),
        "plan": picture.plan.map(|hosts| Document::new(hosts, None, None)),
    })
}
