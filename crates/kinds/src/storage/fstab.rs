//! Reading /etc/fstab, and changing one entry while every other byte stays.

use kst_core::AbsPath;
use kst_host::unescape;

use super::options::Options;

pub const PATH: &str = "/etc/fstab";
pub const SWAP: &str = "swap";

#[derive(Debug, Clone, PartialEq)]
pub struct Entry {
    pub device: String,
    pub point: String,
    pub format: String,
    pub options: Options,
    pub dump: String,
    pub pass: i64,
}

impl Entry {
    fn parse(line: &[u8]) -> Option<Self> {
        let fields = line
            .split(u8::is_ascii_whitespace)
            .filter(|it| !it.is_empty());
        let fields = fields.take_while(|field| !field.starts_with(b"#"));
        let mut fields = fields.map(|field| String::from_utf8_lossy(&unescape(field)).into_owned());
        Some(Self {
            device: without_quotes(fields.next()?),
            point: fields.next()?,
            format: fields.next()?,
            options: Options::parse(&fields.next().unwrap_or_default()),
            dump: fields.next().unwrap_or_else(|| "0".into()),
            pass: fields
                .next()
                .and_then(|pass| pass.parse().ok())
                .unwrap_or(0),
        })
    }

    pub fn is_swap(&self) -> bool {
        self.format == SWAP
    }

    /// None for swap.
    pub fn mount_point(&self) -> Option<AbsPath> {
        AbsPath::new(&self.point).ok()
    }

    fn line(&self) -> String {
        let (options, pass) = (self.options.to_string(), self.pass.to_string());
        let fields = [
            &self.device,
            &self.point,
            &self.format,
            &options,
            &self.dump,
            &pass,
        ];
        fields.map(|field| escape(field)).join(" ") + "\n"
    }
}

/// `UUID="…"` means `UUID=…`.
pub fn without_quotes(device: String) -> String {
    match device.split_once('=') {
        Some((tag, value)) if is_tag(&device) => {
            format!("{tag}={}", value.trim_matches(['"', '\'']))
        }
        _ => device,
    }
}

pub fn is_tag(device: &str) -> bool {
    let tags = ["UUID=", "LABEL=", "PARTUUID=", "PARTLABEL="];
    tags.iter().any(|tag| device.starts_with(tag))
}

fn escape(field: &str) -> String {
    let mut escaped = String::new();
    for letter in field.chars() {
        match letter {
            '\0'..=' ' | '\\' | '#' => escaped += &format!("\\{:03o}", u32::from(letter)),
            _ => escaped.push(letter),
        }
    }
    escaped
}

pub struct Fstab<'a>(Vec<(&'a [u8], Option<Entry>)>);

impl<'a> Fstab<'a> {
    pub fn parse(text: &'a [u8]) -> Self {
        let lines = text.split_inclusive(|byte| *byte == b'\n');
        Self(lines.map(|line| (line, Entry::parse(line))).collect())
    }

    pub fn entries(&self) -> impl Iterator<Item = &Entry> {
        self.0.iter().filter_map(|(_, entry)| entry.as_ref())
    }

    /// The text with `new` in place of the `old` entries. A new entry goes above those that are mounted below it.
    pub fn replacing(&self, old: &[&Entry], mut new: Option<&Entry>) -> Vec<u8> {
        let point = new.and_then(Entry::mount_point);
        let is_below = |entry: &Entry| {
            let points = entry.mount_point().zip(point.as_ref());
            old.is_empty() && points.is_some_and(|(own, above)| own.starts_with(above))
        };
        let mut text = Vec::new();
        for (line, entry) in &self.0 {
            let is_old = entry.as_ref().is_some_and(|entry| old.contains(&entry));
            if is_old || entry.as_ref().is_some_and(is_below) {
                text.extend(new.take().map(Entry::line).unwrap_or_default().bytes());
            }
            if !is_old {
                text.extend(*line);
            }
        }
        if let Some(new) = new {
            text.extend(
                text.last()
                    .is_some_and(|last| *last != b'\n')
                    .then_some(b'\n'),
            );
            text.extend(new.line().bytes());
        }
        text
    }
}
