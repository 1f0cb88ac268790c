//! A Markdown page of the repository.

use std::fs;
use std::path::{Path, PathBuf};

use kst_testkit::repository;
use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

const DIRECTORIES: [&str; 7] = [
    "",
    "docs",
    "docs/start",
    "docs/guides",
    "docs/stdlib",
    "docs/reference",
    "docs/contributing",
];

pub struct Page {
    /// From the top of the repository.
    pub path: PathBuf,
    pub blocks: Vec<Block>,
    pub links: Vec<String>,
    headings: Vec<String>,
}

/// A fenced block of code.
pub struct Block {
    pub language: String,
    pub text: String,
    pub line: usize,
}

/// A block that starts with `# PATH` is that file. With `# PATH, continued` it goes to the file's end.
pub struct File<'a> {
    pub path: &'a str,
    pub text: &'a str,
    pub is_continued: bool,
}

impl Block {
    pub fn as_file(&self) -> Option<File<'_>> {
        let (first, text) = self.text.split_once('\n')?;
        let label = first
            .trim_start_matches('{')
            .strip_prefix("# ")?
            .trim_end_matches(" #}");
        let path = label.trim_end_matches(", continued");
        (path.contains('.') && !path.contains(' ')).then_some(File {
            path,
            text,
            is_continued: path != label,
        })
    }
}

impl Page {
    /// Those at the top of the repository and in the manual.
    pub fn all() -> Vec<Page> {
        let paths = DIRECTORIES.into_iter().flat_map(|directory| {
            let entries = fs::read_dir(repository().join(directory)).unwrap();
            entries.map(move |entry| Path::new(directory).join(entry.unwrap().file_name()))
        });
        paths
            .filter(|path| path.extension().is_some_and(|it| it == "md"))
            .map(Page::read)
            .collect()
    }

    pub fn read(path: impl AsRef<Path>) -> Page {
        let source = fs::read_to_string(repository().join(&path)).unwrap();
        let mut page = Page {
            path: path.as_ref().into(),
            blocks: Vec::new(),
            links: Vec::new(),
            headings: Vec::new(),
        };
        let (mut text, mut language) = (String::new(), String::new());
        for (event, range) in Parser::new_ext(&source, Options::ENABLE_TABLES).into_offset_iter() {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => text.clear(),
                Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(named))) => {
                    (text, language) = (String::new(), named.into_string());
                }
                Event::Text(part) | Event::Code(part) => text.push_str(&part),
                Event::End(TagEnd::Heading(_)) => page.headings.push(text.clone()),
                Event::End(TagEnd::CodeBlock) => {
                    let line = source[..range.start].lines().count() + 1;
                    page.blocks.push(Block {
                        language: std::mem::take(&mut language),
                        text: text.clone(),
                        line,
                    });
                }
                _ => {}
            }
        }
        page
    }

    pub fn blocks_in(&self, language: &str) -> impl Iterator<Item = &Block> {
        self.blocks
            .iter()
            .filter(move |block| block.language == language)
    }

    /// Whether GitHub gives one of the headings this anchor.
    pub fn has_anchor(&self, anchor: &str) -> bool {
        let is_kept = |letter: char| letter.is_alphanumeric() || "-_".contains(letter);
        let slug = |heading: &String| {
            heading
                .to_lowercase()
                .replace(' ', "-")
                .replace(|it| !is_kept(it), "")
        };
        self.headings.iter().map(slug).any(|slug| slug == anchor)
    }
}
