//! The delimiters and whitespace settings of a template, and the `#jinja2:` line that changes them.

use std::collections::BTreeMap;

use minijinja::Value;
use minijinja::machinery::parse_expr;
use minijinja::syntax::SyntaxConfig;

const DEFAULTS: [(&str, &str); 12] = [
    ("block_start_string", "{%"),
    ("block_end_string", "%}"),
    ("variable_start_string", "{{"),
    ("variable_end_string", "}}"),
    ("comment_start_string", "{#"),
    ("comment_end_string", "#}"),
    ("line_statement_prefix", ""),
    ("line_comment_prefix", ""),
    ("newline_sequence", "\n"),
    ("trim_blocks", "true"),
    ("lstrip_blocks", ""),
    ("keep_trailing_newline", ""),
];

/// Each setting as text. A switch that is off is empty.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Settings(BTreeMap<&'static str, String>);

impl Default for Settings {
    fn default() -> Self {
        Self(DEFAULTS.map(|(name, text)| (name, text.to_owned())).into())
    }
}

impl Settings {
    pub(crate) fn set(&mut self, name: &str, value: &Value) -> Result<(), String> {
        let Some((_, slot)) = self.0.iter_mut().find(|(own, _)| **own == name) else {
            return Err(format!("a template has no setting `{name}`"));
        };
        *slot = if value.is_true() {
            value.to_string()
        } else {
            String::new()
        };
        Ok(())
    }

    /// Takes the settings in the first line, if it has any. Gives the offset at which the template starts.
    pub(crate) fn read_header(&mut self, text: &str) -> Result<usize, String> {
        let Some(rest) = text.strip_prefix("#jinja2:") else {
            return Ok(0);
        };
        let (line, body) = rest
            .split_once('\n')
            .ok_or("the `#jinja2:` line does not end")?;
        for pair in line.split(',') {
            let read = || {
                let (name, value) = pair.split_once(':')?;
                Some((name.trim(), parse_expr(value.trim()).ok()?.as_const()?))
            };
            let (name, value) =
                read().ok_or("write each setting as in `#jinja2: lstrip_blocks: True`")?;
            self.set(name, &value)?;
        }
        Ok(text.len() - body.len())
    }

    pub(crate) fn newline(&self) -> &str {
        &self.0["newline_sequence"]
    }

    pub fn syntax(&self) -> Result<SyntaxConfig, minijinja::Error> {
        let text = |name: &str| self.0[name].clone();
        SyntaxConfig::builder()
            .block_delimiters(text("block_start_string"), text("block_end_string"))
            .variable_delimiters(text("variable_start_string"), text("variable_end_string"))
            .comment_delimiters(text("comment_start_string"), text("comment_end_string"))
            .line_statement_prefix(text("line_statement_prefix"))
            .line_comment_prefix(text("line_comment_prefix"))
            .trim_blocks(!text("trim_blocks").is_empty())
            .lstrip_blocks(!text("lstrip_blocks").is_empty())
            .keep_trailing_newline(!text("keep_trailing_newline").is_empty())
            .build()
    }
}
