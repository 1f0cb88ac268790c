//! Filters on paths and URLs.

use minijinja::Value;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

use crate::call::{Call, Plugin};
use crate::marker::{Result, invalid};
use crate::objects::{self, is_list, is_map, list, map};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'_')
    .remove(b'.')
    .remove(b'-')
    .remove(b'~');

pub const ALL: &[Plugin] = &[
    ("basename", "", |call| {
        Ok(call.string()?.rsplit('/').next().into())
    }),
    ("dirname", "", |call| {
        let path = call.string()?;
        let head = &path[..path.rfind('/').map_or(0, |slash| slash + 1)];
        Ok(Some(head.trim_end_matches('/'))
            .filter(|it| !it.is_empty())
            .unwrap_or(head)
            .into())
    }),
    ("splitext", "", |call| {
        let path = call.string()?;
        let name = path
            .rsplit('/')
            .next()
            .unwrap_or_default()
            .trim_start_matches('.');
        let (stem, extension) =
            path.split_at(path.len() - name.rfind('.').map_or(0, |dot| name.len() - dot));
        Ok(list([stem, extension]))
    }),
    ("normpath", "", |call| Ok(normalised(call.string()?).into())),
    ("path_join", "", |call| {
        let parts = call.one_or_more(&call.subject)?;
        Ok(
            std::path::PathBuf::from_iter(parts.iter().map(Value::to_string))
                .to_string_lossy()
                .into_owned()
                .into(),
        )
    }),
    ("relpath", "start", |call| {
        let paths = [
            normalised(call.string()?),
            normalised(&call.text_argument("start")?),
        ];
        if !paths.iter().all(|path| path.starts_with('/')) {
            return Err(invalid("`relpath` takes two absolute paths"));
        }
        let [path, start] = paths
            .each_ref()
            .map(|it| Vec::from_iter(it.split('/').filter(|name| !name.is_empty())));
        let shared = path
            .iter()
            .zip(&start)
            .take_while(|(one, other)| one == other)
            .count();
        Ok(normalised(
            &[&vec![".."; start.len() - shared], &path[shared..]]
                .concat()
                .join("/"),
        )
        .into())
    }),
    ("urlencode", "", url_encode),
    ("urldecode", "", |call| {
        Ok(percent_decode_str(&call.string()?.replace('+', " "))
            .decode_utf8_lossy()
            .into_owned()
            .into())
    }),
    ("urlsplit", "query", |call| {
        let parts = split_url(call.string()?)?;
        match &*call.text_or("query", "")? {
            "" => Ok(parts),
            name => Some(parts.get_attr(name)?)
                .filter(|it| !it.is_undefined())
                .ok_or_else(|| invalid(format!("a URL has no `{name}`"))),
        }
    }),
];

fn normalised(path: &str) -> String {
    let root = match path.len() - path.trim_start_matches('/').len() {
        slashes @ 0..=2 => &path[..slashes],
        _ => "/",
    };
    let mut names = Vec::new();
    for name in path.split('/').filter(|name| !matches!(*name, "" | ".")) {
        if name != ".." || names.pop_if(|last| *last != "..").is_none() && root.is_empty() {
            names.push(name);
        }
    }
    Some(format!("{root}{}", names.join("/")))
        .filter(|it| !it.is_empty())
        .unwrap_or(".".into())
}

fn url_encode(call: &mut Call) -> Result {
    let encoded =
        |value: &Value| Ok(utf8_percent_encode(&call.text_of(value)?, ESCAPED).to_string());
    let pairs = match &call.subject {
        value if is_map(value) => objects::pairs(call.state, value)?,
        value if is_list(value) => call
            .items()?
            .iter()
            .map(|it| Ok((it.get_item_by_index(0)?, it.get_item_by_index(1)?)))
            .collect::<Result<_>>()?,
        value => return encoded(value).map(|it: String| it.replace("%2F", "/").into()),
    };
    let pairs = pairs
        .iter()
        .map(|(key, value)| Ok(format!("{}={}", encoded(key)?, encoded(value)?)));
    Ok(pairs
        .collect::<Result<Vec<_>>>()?
        .join("&")
        .replace("%20", "+")
        .into())
}

/// Python's `urlsplit`, which keeps each part as it was written and takes any text.
fn split_url(url: &str) -> Result {
    let (url, fragment) = url.split_once('#').unwrap_or((url, ""));
    let (url, query) = url.split_once('?').unwrap_or((url, ""));
    let is_scheme = |it: &str| {
        it.starts_with(char::is_alphabetic)
            && it
                .chars()
                .all(|it| it.is_ascii_alphanumeric() || "+-.".contains(it))
    };
    let (scheme, rest) = url
        .split_once(':')
        .filter(|(scheme, _)| is_scheme(scheme))
        .unwrap_or(("", url));
    let (netloc, path) = rest.strip_prefix("//").map_or(("", rest), |it| {
        it.split_at(it.find('/').unwrap_or(it.len()))
    });
    let (login, server) = netloc
        .rsplit_once('@')
        .map_or((None, netloc), |(login, server)| (Some(login), server));
    let (host, port) = match server.strip_prefix('[').and_then(|it| it.split_once(']')) {
        Some((host, rest)) => (host, rest.trim_start_matches(':')),
        None => server.split_once(':').unwrap_or((server, "")),
    };
    let port = Some(port)
        .filter(|it| !it.is_empty())
        .map(str::parse::<u16>)
        .transpose();
    Ok(map([
        ("fragment", fragment.into()),
        (
            "hostname",
            Some(host.to_lowercase()).filter(|it| !it.is_empty()).into(),
        ),
        ("netloc", netloc.into()),
        (
            "password",
            login.and_then(|it| Some(it.split_once(':')?.1)).into(),
        ),
        ("path", path.into()),
        (
            "port",
            port.map_err(|_| invalid("the URL's port is no number"))?
                .into(),
        ),
        ("query", query.into()),
        ("scheme", scheme.to_lowercase().into()),
        ("username", login.and_then(|it| it.split(':').next()).into()),
    ]))
}
