//! The user and password in a URL, which are kept out of messages although nobody marked them secret.

use std::ops::Range;

/// Where they stand in a text. An account name, as in `ssh://deploy@web1`, and an interpolation are neither.
pub(super) fn in_urls(text: &str) -> impl Iterator<Item = Range<usize>> {
    text.match_indices("://").filter_map(|(at, separator)| {
        let (scheme, start) = (text.get(..at)?, at + separator.len());
        let authority = text
            .get(start..)?
            .split(|c: char| c.is_whitespace() || "/\"".contains(c))
            .next()?;
        let (credentials, _) = authority.rsplit_once('@')?;
        let is_web = scheme.ends_with("http") || scheme.ends_with("https");
        ((is_web || credentials.contains(':')) && !credentials.contains("${"))
            .then(|| start..start + credentials.len())
    })
}

pub fn without_credentials(mut text: String) -> String {
    for range in in_urls(&text).collect::<Vec<_>>().into_iter().rev() {
        text.replace_range(range, "***");
    }
    text
}
