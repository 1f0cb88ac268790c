//! Reading the text of a unit, to foretell what systemd will make of it.

use super::UnitName;

/// The assignments of a unit file and its drop-ins, in order.
#[derive(Debug, Clone, Default)]
pub struct UnitText(Vec<Assignment>);

#[derive(Debug, Clone)]
struct Assignment {
    section: String,
    key: String,
    value: String,
}

impl UnitText {
    pub fn of(text: &str) -> Self {
        let mut unit = Self::default();
        unit.append(text);
        unit
    }

    /// Adds a drop-in.
    pub fn append(&mut self, text: &str) {
        let (mut section, mut joined) = (String::new(), String::new());
        let lines = kst_core::without_bom(text).lines().map(str::trim);
        for line in lines
            .filter(|line| !line.starts_with(['#', ';']))
            .chain([""])
        {
            if let Some(start) = line.strip_suffix('\\') {
                joined.extend([start, " "]);
                continue;
            }
            let line = std::mem::take(&mut joined) + line;
            if let Some(name) = line
                .strip_prefix('[')
                .and_then(|rest| rest.strip_suffix(']'))
            {
                section = name.to_owned();
            } else if let Some((key, value)) = line.split_once('=') {
                self.0.push(Assignment {
                    section: section.clone(),
                    key: key.trim().into(),
                    value: value.trim().into(),
                });
            }
        }
    }

    /// The values of a key since an empty one last cleared them.
    pub fn values(&self, section: &str, key: &str) -> Vec<&str> {
        let given = self
            .0
            .iter()
            .rev()
            .filter(|given| given.section == section && given.key == key);
        let mut values: Vec<_> = given
            .map(|given| given.value.as_str())
            .take_while(|value| !value.is_empty())
            .collect();
        values.reverse();
        values
    }

    pub fn value(&self, section: &str, key: &str) -> Option<&str> {
        self.values(section, key).pop()
    }

    /// The words of several keys that hold lists.
    pub fn words(&self, section: &str, keys: &[&str]) -> Vec<&str> {
        keys.iter()
            .flat_map(|key| self.values(section, key))
            .flat_map(str::split_whitespace)
            .collect()
    }

    /// The links that enabling it makes, one list for each sort.
    pub fn installation(&self) -> [Vec<&str>; 4] {
        ["WantedBy", "RequiredBy", "UpheldBy", "Alias"].map(|key| self.words("Install", &[key]))
    }

    /// The units that are enabled and disabled along with it.
    pub fn also(&self) -> Vec<UnitName> {
        self.words("Install", &["Also"])
            .into_iter()
            .filter_map(|name| name.parse().ok())
            .collect()
    }

    pub fn is_oneshot(&self) -> bool {
        self.value("Service", "Type") == Some("oneshot")
    }

    pub fn remains_after_exit(&self) -> bool {
        let value = self
            .value("Service", "RemainAfterExit")
            .unwrap_or_default()
            .to_ascii_lowercase();
        matches!(value.as_str(), "1" | "yes" | "y" | "true" | "t" | "on")
    }
}
