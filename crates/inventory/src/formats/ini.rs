//! Ansible's INI inventories.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::{Diagnostic, Span};
use kst_data::{Entries, Entry, Node, Reader};

use super::python;
use super::range::add_hosts;
use crate::address::{is_ipv6, split_port};
use crate::files::Files;
use crate::roster::{GroupId, Roster, UNGROUPED};

/// After this many, more errors only bury the first.
const MOST_ERRORS: usize = 20;

#[derive(Clone, Copy)]
enum Section {
    Hosts(GroupId),
    Children(GroupId),
    Vars(GroupId),
    /// Its header was wrong, so its lines cannot be judged.
    Unknown,
}

pub fn read(reader: &Reader, files: &Files, roster: &mut Roster) -> Result<(), Vec<Diagnostic>> {
    let declared = (0..roster.groups.len()).collect();
    let mut ini = Ini {
        reader,
        files,
        roster,
        section: Section::Hosts(UNGROUPED),
        declared,
        used: Vec::new(),
        vars: IndexMap::new(),
    };
    let mut start = 0;
    let lines = reader.source.text.split(['\n', '\r']).filter_map(|line| {
        let at = start + line.len() - line.trim_start().len();
        start += line.len() + 1;
        let line = line.trim();
        (!line.is_empty() && !line.starts_with(['#', ';']))
            .then(|| (line, reader.source.span(at..at + line.len())))
    });
    let mut errors: Vec<_> = lines
        .filter_map(|(line, span)| ini.line(line, span).err())
        .take(MOST_ERRORS)
        .collect();
    if errors.is_empty() {
        let undeclared = ini
            .used
            .iter()
            .filter(|(group, _)| !ini.declared.contains(group));
        errors.extend(
            undeclared
                .take(MOST_ERRORS)
                .map(|(group, span)| ini.undeclared(*group, *span)),
        );
    }
    errors.extend(
        ini.vars
            .into_iter()
            .filter_map(|(group, vars)| ini.roster.add_group_vars(group, vars).err()),
    );
    if errors.is_empty() {
        Ok(())
    } else {
        Err(errors)
    }
}

struct Ini<'a> {
    reader: &'a Reader<'a>,
    files: &'a Files,
    roster: &'a mut Roster,
    section: Section,
    /// Groups with a section of hosts or children, and those of earlier inventories.
    declared: HashSet<GroupId>,
    used: Vec<(GroupId, Span)>,
    vars: IndexMap<GroupId, Entries>,
}

impl Ini<'_> {
    fn line(&mut self, line: &str, span: Span) -> Result<(), Diagnostic> {
        let bare = line.split('#').next().unwrap_or_default().trim_end();
        if let Some(header) = bare
            .strip_prefix('[')
            .and_then(|rest| rest.strip_suffix(']'))
            && !header.contains(']')
            && !is_ipv6(header)
        {
            return self.header(header, span);
        }
        if bare.starts_with('[') && !bare.contains(']') {
            self.section = Section::Unknown;
            return Err(wrong(
                span,
                "this section's header has no `]`",
                "write it like [web] or [web:vars]",
            ));
        }
        match self.section {
            Section::Hosts(group) => self.host(line, span, group),
            Section::Children(_) if !is_group_name(bare) => Err(wrong(
                span,
                "expected the name of a group",
                "a :children section lists one group on each line",
            )),
            Section::Children(parent) => {
                let child = self.roster.add_group(bare);
                self.used.push((child, span));
                self.roster.add_child(parent, child, span)
            }
            Section::Vars(group) => {
                let (name, entry) = self.variable(line, span)?;
                self.vars.entry(group).or_default().insert(name, entry);
                Ok(())
            }
            Section::Unknown => Ok(()),
        }
    }

    fn header(&mut self, header: &str, span: Span) -> Result<(), Diagnostic> {
        self.section = Section::Unknown;
        let (name, kind) = header.split_once(':').unwrap_or((header, "hosts"));
        if !is_group_name(name) {
            return Err(wrong(
                span,
                "a group's name cannot be empty or hold spaces",
                "write it like [web]",
            ));
        }
        let group = self.roster.add_group(name);
        self.section = match kind {
            "hosts" => Section::Hosts(group),
            "children" => Section::Children(group),
            "vars" => Section::Vars(group),
            _ => {
                let error = wrong(
                    span,
                    "unknown kind of section",
                    "there are [NAME], [NAME:children] and [NAME:vars]",
                );
                return Err(error.suggest(kind, ["children", "vars"]));
            }
        };
        match self.section {
            Section::Vars(_) => self.used.push((group, span)),
            _ => self.declared.extend([group]),
        }
        Ok(())
    }

    fn host(&mut self, line: &str, span: Span, group: GroupId) -> Result<(), Diagnostic> {
        let words = self.words(line, span)?;
        let Some(((host, place), rest)) = words.split_first() else {
            return Ok(());
        };
        if host.contains('\u{a0}') {
            return Err(wrong(
                *place,
                "this holds a no-break space (U+00A0), as pasted text can",
                "make it a space",
            ));
        }
        if host == "---" || (host.ends_with(':') && !is_ipv6(host)) {
            self.section = Section::Unknown;
            return Err(wrong(
                span,
                "this looks like YAML in an INI inventory",
                "add a port after the colon, or name the file .yaml",
            ));
        }
        if host.contains('=') || rest.first().is_some_and(|(word, _)| word.starts_with('=')) {
            return Err(wrong(
                span,
                "expected a host, found a variable",
                "a group's variables go under [NAME:vars]",
            ));
        }
        if host.matches(':').count() == 1 && !host.contains('[') && split_port(host).is_none() {
            return Err(wrong(
                *place,
                "what follows the colon is no port",
                "write a host like web1 or web1:2222",
            ));
        }
        let vars = rest
            .iter()
            .map(|(word, span)| self.variable(word, *span))
            .collect::<Result<Entries, _>>()?;
        let vars = if vars.is_empty() {
            None
        } else {
            Some(Node::map(span, vars)?)
        };
        add_hosts(self.roster, host, *place, group, vars.as_ref())
    }

    fn variable(&self, text: &str, span: Span) -> Result<(Arc<str>, Entry), Diagnostic> {
        let (name, value) = text
            .split_once('=')
            .filter(|(name, _)| !name.trim().is_empty())
            .ok_or_else(|| {
                wrong(
                    span,
                    "expected NAME=VALUE",
                    "on a host's line, put a value that holds spaces in quotes",
                )
            })?;
        let value = if matches!(self.section, Section::Vars(_)) {
            value.trim()
        } else {
            value
        };
        let node = python::literal(self.reader, value, span)
            .unwrap_or_else(|| self.reader.text(span, value));
        Ok((name.trim().into(), Entry { key: span, node }))
    }

    /// Splits as Python's shlex does, which unlike a shell starts a comment in the middle of a word.
    fn words(&self, line: &str, span: Span) -> Result<Vec<(String, Span)>, Diagnostic> {
        let place = |from: usize, to: usize| {
            self.reader
                .source
                .span(span.range().start + from..span.range().start + to)
        };
        let (mut words, mut word, mut quote) = (Vec::new(), None::<(usize, String)>, None);
        let mut chars = line.char_indices().chain([(line.len(), '\n')]).peekable();
        while let Some((at, c)) = chars.next() {
            if quote.is_none() && matches!(c, ' ' | '\t' | '\n' | '#') {
                if c == '#' && word.is_some() {
                    let warning =
                        Diagnostic::warning("this `#` starts a comment, which cuts the word short");
                    self.files.warn(
                        warning
                            .label(place(at, at + 1), "here")
                            .help("put the value in quotes to keep it"),
                    );
                }
                words.extend(word.take().map(|(start, text)| (text, place(start, at))));
                if c == '#' {
                    break;
                }
                continue;
            }
            let (_, text) = word.get_or_insert((at, String::new()));
            match (quote, c) {
                (None, '\'' | '"') => quote = Some(c),
                (Some(open), _) if open == c => quote = None,
                (None, '\\') => text.push(
                    chars
                        .next_if(|(_, next)| *next != '\n')
                        .map_or(c, |(_, next)| next),
                ),
                (Some('"'), '\\') => {
                    text.push(
                        chars
                            .next_if(|(_, next)| matches!(next, '"' | '\\'))
                            .map_or(c, |(_, next)| next),
                    );
                }
                _ => text.push(c),
            }
        }
        match word {
            Some((start, _)) => Err(wrong(
                place(start, line.len()),
                "this quote is never closed",
                "close it on this line",
            )),
            None => Ok(words),
        }
    }

    fn undeclared(&self, group: GroupId, span: Span) -> Diagnostic {
        let declared = self
            .declared
            .iter()
            .map(|group| &*self.roster.groups[*group].name);
        let name = &self.roster.groups[group].name;
        wrong(
            span,
            &format!("there is no group `{name}`"),
            &format!("add a section [{name}], which may be empty"),
        )
        .suggest(name, declared)
    }
}

fn is_group_name(name: &str) -> bool {
    !name.is_empty()
        && !name.contains(|c: char| c.is_whitespace() || c.is_control() || c == ':' || c == ']')
}

fn wrong(span: Span, message: &str, help: &str) -> Diagnostic {
    Diagnostic::error(message).label(span, "here").help(help)
}
