//! Destinations as ssh takes them: `host`, `user@host`, `ssh://user@host:port`, with IPv6 bare or in brackets.

use std::net::Ipv6Addr;

use percent_encoding::percent_decode_str;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Login {
    pub user: Option<String>,
    pub port: Option<u16>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Address {
    pub host: String,
    pub login: Login,
}

impl Address {
    /// `None` also for whatever ssh could take for an option, or a `ProxyCommand` for shell syntax.
    pub fn parse(text: &str) -> Option<Self> {
        let uri = text
            .strip_prefix("ssh://")
            .map(|rest| rest.strip_suffix('/').unwrap_or(rest));
        let rest = uri.unwrap_or(text);
        let (user, rest) = match rest.rsplit_once('@') {
            Some((user, rest)) if uri.is_some() => (
                Some(percent_decode_str(user).decode_utf8().ok()?.into()),
                rest,
            ),
            Some((user, rest)) => (Some(user.to_owned()), rest),
            None => (None, rest),
        };
        let (host, port) = match split_port(rest) {
            Some((host, port)) => (host, Some(parse_port(port)?)),
            None => (unbracketed(rest), None),
        };
        let is_name = |c: char| c.is_alphanumeric() || "._-+%/=".contains(c);
        let is_host = is_ipv6(host)
            || (!host.is_empty() && !host.starts_with('-') && host.chars().all(is_name));
        (is_host && user.as_deref().is_none_or(is_user)).then(|| Self {
            host: host.into(),
            login: Login { user, port },
        })
    }
}

pub fn is_user(name: &str) -> bool {
    let is_allowed = |c: char| c.is_alphanumeric() || "._-@\\+$/".contains(c);
    !name.is_empty() && !name.starts_with('-') && name.chars().all(is_allowed)
}

pub fn parse_port(text: &str) -> Option<u16> {
    text.parse().ok().filter(|port| *port != 0)
}

pub fn is_ipv6(text: &str) -> bool {
    let (address, zone) = text.split_once('%').unwrap_or((text, ""));
    address.parse::<Ipv6Addr>().is_ok()
        && zone
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
}

pub fn unbracketed(host: &str) -> &str {
    host.strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
        .filter(|inner| is_ipv6(inner))
        .unwrap_or(host)
}

/// The host and the digits of `host:22`, `web[1:3]:22` or `[::1]:22`.
pub fn split_port(text: &str) -> Option<(&str, &str)> {
    let (host, port) = text.rsplit_once(':')?;
    if port.is_empty() || !port.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    if let Some(inner) = host
        .strip_prefix('[')
        .and_then(|rest| rest.strip_suffix(']'))
    {
        return Some((inner, port));
    }
    (split_outside_brackets(host, |c| c == ':').len() == 1).then_some((host, port))
}

pub fn split_outside_brackets(text: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let mut inside = false;
    let separates = |c| {
        inside = c == '[' || (inside && c != ']');
        !inside && is_separator(c)
    };
    text.split(separates).collect()
}
