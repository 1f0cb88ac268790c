//! Ansible's values and conditions as expressions. What kst's own operators would compute otherwise stays Jinja.

use kst_core::value::{Map, Value};
use kst_jinja::{short_name, survey};
use kst_syntax::literal::quoted;
use minijinja::machinery::ast::{BinOpKind, CallArg, CompareOpKind, Expr, Stmt, UnaryOpKind};
use minijinja::machinery::{parse, parse_expr};
use minijinja::syntax::SyntaxConfig;

use crate::arguments::text_value;
use crate::model::Translated;
use crate::text::{self, escaped, field, string, written};

const SIMPLE_FACTS: &str = "os_family distribution distribution_version distribution_major_version distribution_release \
    architecture system hostname fqdn pkg_mgr service_mgr virtualization_type";
const MAGIC: &str = "groups group_names hostvars vars inventory_hostname inventory_hostname_short inventory_dir inventory_file playbook_dir";

/// The variables at one point of a play or a role.
#[derive(Clone)]
pub struct Scope {
    /// The binding that holds them.
    pub name: String,
    /// The variables of the loop around, each with its own binding.
    pub items: Vec<(String, String)>,
    /// Whether other variables may read those.
    pub items_are_read: bool,
    /// Whether they are another host's.
    pub is_delegated: bool,
}

impl Scope {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.into(),
            items: Vec::new(),
            items_are_read: false,
            is_delegated: false,
        }
    }

    /// All the variables, as a map.
    pub fn whole(&self) -> String {
        match self.items.is_empty() {
            true => self.name.clone(),
            false => format!("ansible.with({}, {})", self.name, text::map(&self.items)),
        }
    }

    /// Evaluated where it stands.
    pub fn value(&self, value: &Value) -> Translated {
        self.data(value, &|jinja| match lone(jinja)
            .and_then(|inner| self.simple(&parse_expr(inner).ok()?))
        {
            Some(simple) => Ok(simple),
            None => self.jinja(jinja),
        })
    }

    /// Evaluated whenever the variable is read.
    pub fn lazy(&self, value: &Value) -> Translated {
        self.data(value, &|jinja| {
            checked(jinja).map(|_| format!("lazy({})", string(jinja)))
        })
    }

    /// For a name or a path, whose parts are strings or ints.
    pub fn name(&self, value: &Value) -> Translated {
        match value
            .as_jinja()
            .and_then(|(jinja, _)| self.interpolation(jinja))
        {
            Some(whole) if written(value).and_then(lone).is_none() => Ok(whole),
            _ => text::plain(value).map_or_else(|| self.value(value), |it| Ok(quoted(&it))),
        }
    }

    /// The same in double quotes, as the name of a resource must be.
    pub fn quoted_name(&self, value: &Value) -> Translated {
        let name = self.name(value)?;
        Ok(
            if name.starts_with('"') && !name.contains(" ?? ")
                || name.starts_with('"') && name.ends_with('"')
            {
                name
            } else {
                format!("\"${{{name}}}\"")
            },
        )
    }

    /// A map whose keys may hold Jinja too, as those of `set_fact` may.
    pub fn entries(&self, entries: &Map, span: kst_core::Span) -> Translated {
        let entry = |(key, value): (&std::sync::Arc<str>, _)| {
            let key = if key.contains('{') {
                self.quoted_name(&text_value(key, span))?
            } else {
                text::key(key)
            };
            Ok((key, self.value(value)?))
        };
        Ok(text::map(
            &entries.iter().map(entry).collect::<Translated<Vec<_>>>()?,
        ))
    }

    fn data(&self, value: &Value, jinja: &dyn Fn(&str) -> Translated) -> Translated {
        Ok(match value {
            Value::Null => "null".into(),
            Value::Bool(flag) => flag.to_string(),
            Value::Int(number) => number.to_string(),
            Value::Decimal(digits) => format!("from_yaml({})", quoted(digits)),
            Value::String(text) => string(text),
            Value::List(items) => text::list(&items.iter().map(|it| self.data(it, jinja)).collect::<Translated<Vec<_>>>()?),
            Value::Map(entries) => {
                let entries = entries.iter().map(|(key, it)| Ok((text::key(key), self.data(it, jinja)?)));
                text::map(&entries.collect::<Translated<Vec<_>>>()?)
            }
            _ => jinja(written(value).ok_or("an encrypted value cannot stand in a state; move it to group_vars or to a file of `vars_files`")?)?,
        })
    }

    pub fn jinja(&self, jinja: &str) -> Translated {
        let names = checked(jinja)?;
        let is_item = |name: &String| self.items.iter().any(|(own, _)| own == name);
        // Without the other variables, it is known even while they wait for a probe.
        let variables = if self.is_delegated
            || ["lookup", "query", "q("]
                .iter()
                .any(|it| jinja.contains(it))
        {
            Some(self.whole())
        } else if names
            .iter()
            .all(|it| is_item(it) || it == "omit" || is_fact(it, jinja))
        {
            names.iter().any(is_item).then(|| text::map(&self.items))
        } else if self.items_are_read || names.iter().any(is_item) {
            Some(self.whole())
        } else {
            Some(self.name.clone())
        };
        Ok(format!(
            "jinja_value({})",
            [Some(string(jinja)), variables]
                .into_iter()
                .flatten()
                .collect::<Vec<_>>()
                .join(", ")
        ))
    }

    /// An item of `when`.
    pub fn condition(&self, value: &Value) -> Translated {
        let source = match (value, written(value)) {
            (Value::Bool(flag), _) => return Ok(flag.to_string()),
            (_, Some(text)) => expression_text(text)?,
            _ => return Err("a condition is a bool or an expression".into()),
        };
        let parsed = parse_expr(&source).map_err(|error| {
            format!(
                "invalid Jinja: {}",
                error.detail().unwrap_or("it is no expression")
            )
        })?;
        if let Some(native) = self.test(&parsed) {
            return Ok(native);
        }
        // A backslash in a condition is an escape, as it is inside `{% %}`.
        let jinja = self.jinja(&if source.contains('\\') {
            format!("{{% set it = {source} %}}{{{{ it }}}}")
        } else {
            format!("{{{{ {source} }}}}")
        })?;
        Ok(if is_bool(&parsed) {
            jinja
        } else {
            format!("ansible.truthy({jinja})")
        })
    }

    pub fn conditions(&self, values: &[Value]) -> Translated<Vec<String>> {
        values.iter().map(|it| self.condition(it)).collect()
    }

    fn interpolation(&self, jinja: &str) -> Option<String> {
        let Stmt::Template(template) = parse(jinja, "", SyntaxConfig::default())
            .ok()
            .filter(|_| !jinja.contains('\n'))?
        else {
            return None;
        };
        let piece = |piece: &Stmt| match piece {
            Stmt::EmitRaw(it) => Some(escaped(it.raw)),
            Stmt::EmitExpr(it) => Some(format!("${{{}}}", self.path(&it.expr)?)),
            _ => None,
        };
        Some(format!(
            "\"{}\"",
            template
                .children
                .iter()
                .map(piece)
                .collect::<Option<String>>()?
        ))
    }

    /// A variable, with any keys after it.
    fn path(&self, expr: &Expr) -> Option<String> {
        let fact = |name: &str| {
            (!self.is_delegated && is_listed(SIMPLE_FACTS, name))
                .then(|| format!("ansible.fact(\"{name}\")"))
        };
        let (of, key) = match expr {
            Expr::Var(it) => {
                return match (self.items.iter().find(|(own, _)| own == it.id), it.id) {
                    (Some((_, binding)), _) => Some(binding.clone()),
                    (_, "inventory_hostname") if !self.is_delegated => Some("host.name".into()),
                    (_, name) if name.starts_with("ansible_") => fact(&name["ansible_".len()..]),
                    (_, name) if name == "omit" || is_listed(MAGIC, name) => None,
                    (_, name) => Some(field(
                        &if self.items_are_read {
                            self.whole()
                        } else {
                            self.name.clone()
                        },
                        name,
                    )),
                };
            }
            Expr::GetAttr(it) => (&it.expr, it.name),
            Expr::GetItem(it) => (&it.expr, constant_text(&it.subscript_expr)?),
            _ => return None,
        };
        match of {
            Expr::Var(it) if it.id == "ansible_facts" => fact(key),
            _ => Some(field(&self.path(of)?, key)),
        }
    }

    fn simple(&self, expr: &Expr) -> Option<String> {
        match expr {
            Expr::Var(it) if it.id == "omit" => Some("null".into()),
            Expr::Var(it) if it.id == "ansible_check_mode" => Some("false".into()),
            Expr::Filter(it) if matches!(short_name(it.name), "default" | "d") => {
                // `??` also takes the place of null, which must come to the same.
                let fallback = match &it.args[..] {
                    [CallArg::Pos(Expr::Var(it))] if it.id == "omit" => "null",
                    [CallArg::Pos(Expr::Const(it))]
                        if it.value == false.into() && !it.value.is_number() =>
                    {
                        "false"
                    }
                    _ => return None,
                };
                Some(format!("{} ?? {fallback}", self.path(it.expr.as_ref()?)?))
            }
            _ => self.path(expr),
        }
    }

    fn test(&self, expr: &Expr) -> Option<String> {
        let grouped = |it: String| {
            if it.contains(" == ")
                || it.contains(" != ")
                || it.contains(" && ")
                || it.contains(" || ")
                || it.contains(" > ")
            {
                format!("({it})")
            } else {
                it
            }
        };
        let compare = |left: &Expr, symbol: &str, right: &Expr| match (left, right) {
            (Expr::Filter(it), Expr::Const(size))
                if matches!(it.name, "length" | "count") && size.value.is_integer() =>
            {
                Some(format!(
                    "length({}) {symbol} {}",
                    self.path(it.expr.as_ref()?)?,
                    size.value
                ))
            }
            _ if symbol == ">" => None,
            _ => Some(format!(
                "{} {symbol} {}",
                self.path(left)?,
                quoted(constant_text(right)?)
            )),
        };
        match expr {
            Expr::Var(it) if it.id == "ansible_check_mode" => Some("false".into()),
            Expr::UnaryOp(it) if matches!(it.op, UnaryOpKind::Not) => {
                Some(format!("!{}", grouped(self.test(&it.expr)?)))
            }
            Expr::BinOp(it) => match it.op {
                BinOpKind::ScAnd => text::all(&[self.test(&it.left)?, self.test(&it.right)?]),
                BinOpKind::ScOr => Some(format!(
                    "{} || {}",
                    self.test(&it.left)?,
                    self.test(&it.right)?
                )),
                BinOpKind::Eq => compare(&it.left, "==", &it.right),
                BinOpKind::Ne => compare(&it.left, "!=", &it.right),
                BinOpKind::Gt => compare(&it.left, ">", &it.right),
                _ => None,
            },
            Expr::Compare(it) => match &it.ops[..] {
                [only] if matches!(only.op, CompareOpKind::Eq) => {
                    compare(&it.expr, "==", &only.expr)
                }
                [only] if matches!(only.op, CompareOpKind::Ne) => {
                    compare(&it.expr, "!=", &only.expr)
                }
                [only] if matches!(only.op, CompareOpKind::Gt) => {
                    compare(&it.expr, ">", &only.expr)
                }
                _ => None,
            },
            Expr::Filter(it) if short_name(it.name) == "bool" && it.args.is_empty() => Some(
                format!("ansible.is_true({})", self.path(it.expr.as_ref()?)?),
            ),
            Expr::Test(it) if matches!(it.name, "defined" | "undefined") => {
                let Expr::Var(variable) = &it.expr else {
                    return None;
                };
                self.path(&it.expr)
                    .filter(|path| *path == field(&self.name, variable.id))?;
                Some(format!(
                    "{}ansible.has({}, {})",
                    if it.name == "defined" { "" } else { "!" },
                    self.name,
                    quoted(variable.id)
                ))
            }
            _ => Some(format!("ansible.truthy({})", self.path(expr)?)),
        }
    }
}

fn is_listed(list: &str, name: &str) -> bool {
    list.split_whitespace().any(|it| it == name)
}

/// Whether the name, as this Jinja uses it, is a fact that no task sets.
pub fn is_fact(name: &str, jinja: &str) -> bool {
    match name.strip_prefix("ansible_") {
        Some("facts") => !["packages", "services", "getent"]
            .iter()
            .any(|it| jinja.contains(it)),
        Some(fact) => is_listed(SIMPLE_FACTS, fact) || fact == "selinux",
        None => false,
    }
}

/// The variables that it reads.
fn checked(jinja: &str) -> Translated<Vec<String>> {
    let survey = survey(jinja);
    survey.problem.map_or(Ok(survey.names), |problem| {
        Err(format!("{problem}; compute this value in another way"))
    })
}

/// The expression in a string that is one `{{ }}` and nothing else.
pub fn lone(jinja: &str) -> Option<&str> {
    let inner = jinja
        .strip_prefix("{{")?
        .strip_suffix("}}")?
        .trim_matches('-')
        .trim();
    (!inner.contains("{{") && parse_expr(inner).is_ok()).then_some(inner)
}

/// A condition on one line, without the braces that some have around them.
pub fn expression_text(condition: &str) -> Translated {
    let line = Vec::from_iter(condition.lines().map(str::trim)).join(" ");
    match lone(line.trim()) {
        Some(inner) => Ok(inner.to_owned()),
        None if line.contains("{{") => {
            Err("a condition has `{{ }}` inside it; name the variable without them".into())
        }
        None => Ok(line.trim().to_owned()),
    }
}

fn constant_text<'e>(expr: &'e Expr) -> Option<&'e str> {
    let Expr::Const(it) = expr else { return None };
    it.value
        .as_str()
        .filter(|text| !text.contains(|letter: char| letter == '\\' || letter.is_control()))
}

fn is_bool(expr: &Expr) -> bool {
    match expr {
        Expr::Test(_) | Expr::Compare(_) => true,
        Expr::UnaryOp(it) => matches!(it.op, UnaryOpKind::Not),
        Expr::Filter(it) => short_name(it.name) == "bool",
        Expr::BinOp(it) => match it.op {
            BinOpKind::ScAnd | BinOpKind::ScOr => is_bool(&it.left) && is_bool(&it.right),
            _ => matches!(
                it.op,
                BinOpKind::Eq
                    | BinOpKind::Ne
                    | BinOpKind::Lt
                    | BinOpKind::Lte
                    | BinOpKind::Gt
                    | BinOpKind::Gte
                    | BinOpKind::In
            ),
        },
        _ => false,
    }
}
