//! A template with its parts, read and checked once for all hosts.

use std::collections::HashSet;
use std::sync::Arc;

use indexmap::IndexMap;
use kst_core::value::Map;
use kst_core::{Diagnostic, Source, Span, limits};
use kst_data::Secrecy;
use tera::{ErrorKind, Tera};

use super::guard::Guarded;
use super::shared::{Conversions, Renders};
use super::wanted::Wanted;
use super::{filters, scan};
use crate::compute::{Fault, Outcome};
use crate::hints;
use crate::host_data::{BUILTINS, is_builtin};
use crate::place::Place;

/// Tera's parser recurses for each `elif`, with no bound of its own.
const MOST_ELIFS: usize = 2000;

pub struct Template {
    pub(super) tera: Tera,
    /// By the name that Tera knows: the template itself, then those that it includes or extends.
    pub(super) parts: IndexMap<String, Part>,
    /// What is read of each variable.
    pub(super) wanted: Wanted,
    /// The variables that must be defined, each with its first use.
    needed: IndexMap<String, Span>,
    pub(super) conversions: Conversions,
    pub(super) renders: Renders,
    /// It or one of its parts is encrypted.
    pub is_secret: bool,
}

pub(super) struct Part {
    pub(super) source: Arc<Source>,
    pub(super) guarded: Guarded,
}

impl PartialEq for Template {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl std::fmt::Debug for Template {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.parts.keys()).finish()
    }
}

type ReadSource<'a> = &'a dyn Fn(&Place) -> Outcome<(Arc<Source>, Secrecy)>;

impl Template {
    pub fn load(place: &Place, read_source: ReadSource) -> Outcome<Self> {
        let own_name = place
            .path()
            .file_name()
            .unwrap_or_default()
            .to_string_lossy()
            .into_owned();
        let mut template = Self {
            tera: filters::tera(),
            parts: IndexMap::new(),
            wanted: Wanted::default(),
            needed: IndexMap::new(),
            conversions: Conversions::default(),
            renders: Renders::default(),
            is_secret: false,
        };
        let mut pending = vec![(own_name.clone(), None)];
        let mut reads = Vec::new();
        while let Some((name, named_at)) = pending.pop() {
            if template.parts.contains_key(&name) {
                continue;
            }
            if template.parts.len() == limits::NESTING {
                return Err(Fault::content(format!(
                    "a template includes more than the limit of {}",
                    limits::NESTING
                )));
            }
            let read = read_source(&place.directory().join(&name));
            let (source, secrecy) = read.map_err(|fault| match named_at {
                Some(span) => {
                    Fault::elsewhere(Arc::new(fault.unplaced().label(span, "named here")))
                }
                None => fault,
            })?;
            template.is_secret |= secrecy == Secrecy::Decrypted;
            let tags = scan::tags(&source.text);
            if let Some(elif) = scan::elif_past(&tags, MOST_ELIFS) {
                let error = Diagnostic::error(format!(
                    "an `if` has more than the limit of {MOST_ELIFS} `elif`s"
                ));
                let error = error
                    .label(source.span(elif.range()), "one too many")
                    .help("look the value up in a map");
                return Err(Fault::elsewhere(Arc::new(error)));
            }
            pending.extend(
                scan::included(&tags)
                    .map(|(name, range)| (name.to_owned(), Some(source.span(range)))),
            );
            for read in tags.iter().flat_map(scan::reads) {
                template.wanted.add(&read);
                reads.push((
                    read.root.to_owned(),
                    source.span(read.root_range()),
                    read.is_tested,
                ));
            }
            template.wanted.add_host_fields(&tags);
            let guarded = Guarded::new(&source.text, &tags);
            template.parts.insert(name, Part { source, guarded });
        }
        template
            .compile()
            .map_err(|error| Fault::elsewhere(Arc::new(template.without_secrets(error))))?;
        let free = template
            .tera
            .get_template_variables(&own_name)
            .unwrap_or_default();
        let tested: HashSet<_> = reads
            .iter()
            .filter(|(.., is_tested)| *is_tested)
            .map(|(root, ..)| root)
            .collect();
        for (root, span, _) in reads
            .iter()
            .filter(|(root, ..)| free.contains(&**root) && !tested.contains(root))
        {
            template.needed.entry(root.clone()).or_insert(*span);
        }
        // An included template also sees what its includer sets.
        if template.parts.len() > 1 {
            let texts = template
                .parts
                .values()
                .map(|part| scan::tags(&part.source.text));
            let bound: HashSet<_> = texts.flat_map(|tags| scan::bound(&tags)).collect();
            template.needed.retain(|name, _| !bound.contains(&**name));
        }
        template.wanted.keep_roots(|root| free.contains(root));
        Ok(template)
    }

    /// Messages quote the template, so of an error in an encrypted one only the place is told.
    pub(super) fn without_secrets(&self, error: Diagnostic) -> Diagnostic {
        if !self.is_secret {
            return error;
        }
        let mut vague = Diagnostic::error(
            "there is a mistake in a template that is encrypted, or has such a part",
        );
        vague.labels = error.labels.clone();
        vague.help("look at that line with `kst secret edit`")
    }

    fn compile(&mut self) -> Result<(), Diagnostic> {
        let guarded = self
            .parts
            .iter()
            .map(|(name, part)| (name, &part.guarded.text));
        let Err(error) = self.tera.add_raw_templates(guarded) else {
            return Ok(());
        };
        // Tera explains a mistake best in the text as it was written.
        let written = self
            .parts
            .iter()
            .map(|(name, part)| (name, &part.source.text));
        let (error, is_guarded) = filters::tera()
            .add_raw_templates(written)
            .err()
            .map_or((error, true), |it| (it, false));
        let (ErrorKind::SyntaxError(report) | ErrorKind::RenderingError(report)) = error.kind()
        else {
            return Err(self.unlocated(&error.to_string()));
        };
        let diagnostic = Diagnostic::error(format!("invalid template: {}", report.message()));
        let Some(part) = self.parts.get(report.filename()) else {
            return Err(diagnostic);
        };
        let range = report.span().range.clone();
        let span = part.source.span(if is_guarded {
            part.guarded.original(range)
        } else {
            range
        });
        Err(diagnostic.label(span, "here").help(
            "templates are Tera, which is close to Jinja; arguments have names: `join(sep=\",\")`",
        ))
    }

    /// Tera reports an unknown filter, test or function as finished text, from which only the first line is of use.
    fn unlocated(&self, report: &str) -> Diagnostic {
        let message = report
            .lines()
            .next()
            .unwrap_or_default()
            .trim_start_matches("error: ");
        let error = Diagnostic::error(format!("invalid template: {message}"));
        let Some(word) = message.split('`').nth(1) else {
            return error;
        };
        let place = self.parts.values().find_map(|part| {
            let tags = scan::tags(&part.source.text);
            tags.iter()
                .flat_map(|tag| &tag.tokens)
                .find(|token| token.text == word)
                .map(|it| part.source.span(it.range()))
        });
        place
            .into_iter()
            .fold(error.help(filters::advice(word)), |error, span| {
                error.label(span, "here")
            })
    }

    /// An error for each variable that is neither passed nor built in.
    pub fn unknown_names(&self, passed: &Map) -> Vec<Diagnostic> {
        let known = || {
            passed
                .keys()
                .map(|key| &**key)
                .chain(BUILTINS.map(|(name, _)| name))
        };
        let is_known = |name: &str| passed.contains_key(name) || is_builtin(name);
        let error = |(name, span): (&String, &Span)| {
            let pass = format!(
                "pass it, as in `template(…, {{ {name} = … }})`; inventory data is `vars.{name}`"
            );
            // The hints for these three are about states and loops, which a template does not see.
            let hint = match &**name {
                "name" | "title" | "item" => None,
                _ => hints::name(name),
            };
            Diagnostic::error(format!("unknown name `{name}` in a template"))
                .label(*span, "not defined")
                .help(hint.map_or(pass, str::to_owned))
                .suggest(name, known())
        };
        self.needed
            .iter()
            .filter(|(name, _)| !is_known(name))
            .map(|name| self.without_secrets(error(name)))
            .collect()
    }
}
