//! Topics as Markdown: the page of the manual, and what an editor shows on hover.

use std::fmt::Write;

use super::{Chapter, Class, Topic};

pub fn manual(chapters: &[Chapter]) -> String {
    let mut page = String::from(
        "# Kinds, states and functions\n\n<!-- Written by `kst doc --markdown`. Change the schemas and doc comments, not this page. -->\n\n\
         Every kind, standard state, function and built-in name. `kst doc NAME` prints one of them in the terminal.\n\n",
    );
    for Chapter { title, topics } in chapters {
        let link = |name: &str| {
            format!(
                "[{name}](#{})",
                name.to_lowercase()
                    .replace(' ', "-")
                    .replace(['.', '/'], "")
            )
        };
        let entries: Vec<_> = topics
            .iter()
            .filter(|topic| has_section(topic))
            .map(|topic| link(&topic.name))
            .collect();
        _ = writeln!(
            page,
            "- {}{}{}",
            link(title),
            if entries.is_empty() { "" } else { ": " },
            entries.join(", ")
        );
    }
    for Chapter { title, topics } in chapters {
        _ = writeln!(page, "\n## {title}");
        if !topics.iter().any(has_section) {
            page.push_str("\n| Form | Meaning |\n|---|---|\n");
            topics.iter().for_each(|topic| {
                _ = writeln!(
                    page,
                    "| {} | {} |",
                    code_cell(&topic.form),
                    cell(&topic.doc)
                )
            });
        }
        topics
            .iter()
            .filter(|topic| has_section(topic))
            .for_each(|topic| section(&mut page, topic));
    }
    page
}

/// Others are one row of their chapter's table.
fn has_section(topic: &Topic) -> bool {
    matches!(
        topic.class,
        Class::Kind | Class::State | Class::Module | Class::Value
    )
}

fn section(page: &mut String, topic: &Topic) {
    _ = writeln!(page, "\n### {}", topic.name);
    if topic.form != topic.name {
        _ = writeln!(page, "\n`{}`", topic.form);
    }
    if !topic.doc.is_empty() {
        _ = writeln!(page, "\n{}", topic.doc);
    }
    for (title, parts) in topic.parts() {
        _ = writeln!(
            page,
            "\n| {title} | {} | Meaning |\n|---|---|---|",
            if topic.class == Class::Module {
                "Form"
            } else {
                "Type"
            }
        );
        for part in parts {
            _ = writeln!(
                page,
                "| `{}` | {} | {} |",
                part.name,
                code_cell(&part.form),
                cell(&part.doc)
            );
        }
    }
}

fn cell(text: &str) -> String {
    text.replace('|', "\\|")
        .replace("\n\n", " ")
        .replace('\n', " ")
}

fn code_cell(text: &str) -> String {
    if text.is_empty() {
        String::new()
    } else {
        format!("`{}`", cell(text))
    }
}

impl Topic {
    /// Without tables, which few editors draw.
    pub fn markdown(&self) -> String {
        let typed = matches!(self.class, Class::Attribute | Class::Field);
        let heading = match (typed, self.form.as_str()) {
            (_, "") => self.name.clone(),
            (true, form) => format!("{}: {form}", self.name),
            (false, form) => form.to_owned(),
        };
        let mut text = format!("```kst\n{heading}\n```\n\n{}", self.doc)
            .trim_end()
            .to_owned();
        if !matches!(self.class, Class::Kind | Class::State | Class::Module) {
            return text;
        }
        for (title, parts) in self.parts() {
            _ = write!(text, "\n\n{title}s:\n");
            for part in parts {
                _ = write!(
                    text,
                    "\n{}",
                    format!("- `{}` {}", part.name, part.summary()).trim_end()
                );
            }
        }
        text
    }
}
