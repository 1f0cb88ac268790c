//! The facts that an administrator has put on a host, as Ansible's `facts.d` has them.

use kst_data::{from_ini, json};
use serde_json::{Map, Value};

use super::detail::Detail;

/// Prints each path and its content, each followed by a NUL.
pub const CUSTOM: Detail = Detail {
    name: "custom",
    script: r#"for file in /etc/ansible/facts.d/*.fact /etc/kst/facts.d/*.fact /etc/kst/facts.d/*.json; do
            [ -f "$file" ] || continue
            printf '%s\0' "$file"
            if [ -x "$file" ]; then "$file"; else cat "$file"; fi || { echo "$file failed" >&2; exit 1; }
            printf '\0'
        done"#,
    read,
};

fn read(text: &str) -> Result<Value, String> {
    let (mut parts, mut found) = (text.split('\0'), Map::new());
    while let (Some(path), Some(content)) = (parts.next(), parts.next()) {
        let content = content.trim_start_matches('\u{feff}');
        let as_ini = || json::to_serde(&from_ini(content).ok()?).ok();
        let value = serde_json::from_str(content).or_else(|error| {
            let may_be_ini = path.ends_with(".fact") && !content.trim_start().starts_with('{');
            may_be_ini
                .then(as_ini)
                .flatten()
                .ok_or(format!("{path} is neither JSON nor INI: {error}"))
        })?;
        let name = std::path::Path::new(path).file_stem().unwrap_or_default();
        found.insert(name.to_string_lossy().into_owned(), value);
    }
    Ok(found.into())
}
