//! The picture as text for a terminal: each resource once, with what it waits for.

use anstyle::Style;
use kst_core::Palette;

use super::picture::{Item, Picture};
use crate::report::styled;

const HEADING: Style = Style::new().bold();
const QUIET: Style = Style::new().dimmed();

struct Tree<'a> {
    picture: &'a Picture<'a>,
    palette: Palette,
    text: String,
}

pub fn render(picture: &Picture, palette: Palette) -> String {
    let mut tree = Tree {
        picture,
        palette,
        text: String::new(),
    };
    for host in &picture.hosts {
        tree.item(Item::Frame(*host), "", "");
    }
    tree.text
}

impl Tree<'_> {
    /// `first` leads the item's own line, and `rest` the lines below it.
    fn item(&mut self, item: Item, first: &str, rest: &str) {
        let picture = self.picture;
        match item {
            Item::Resource(node) => {
                self.line(first, Style::new(), &picture.title(node));
                for arrow in picture.arrows_to(node) {
                    let earlier = picture.graph[arrow.from]
                        .reference()
                        .seen_from(&picture.graph[node].host);
                    self.line(rest, QUIET, &format!("  after {earlier}"));
                }
            }
            Item::Frame(frame) => {
                let frame = &picture.frames[frame];
                self.line(first, HEADING, &frame.title);
                for (place, item) in frame.items.iter().enumerate() {
                    let (branch, stem) = if place + 1 == frame.items.len() {
                        ("└─ ", "   ")
                    } else {
                        ("├─ ", "│  ")
                    };
                    self.item(*item, &format!("{rest}{branch}"), &format!("{rest}{stem}"));
                }
            }
        }
    }

    fn line(&mut self, lead: &str, style: Style, text: &str) {
        self.text += lead;
        self.text += &(styled(text, style, self.palette) + "\n");
    }
}
