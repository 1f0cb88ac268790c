//! The proxy that the controller's environment names for a URL.

use std::net::IpAddr;

use ipnet::IpNet;
use url::Url;

use crate::http::HttpError;

fn variable(name: &str) -> Option<String> {
    [name.to_owned(), name.to_uppercase()]
        .iter()
        .find_map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()))
}

pub fn proxy_for(url: &Url) -> Result<Option<Url>, HttpError> {
    let name = format!("{}_proxy", url.scheme());
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    let Some(proxy) = variable(&name) else {
        return Ok(None);
    };
    if is_exempt(host, &variable("no_proxy").unwrap_or_default()) {
        return Ok(None);
    }
    let proxy = if proxy.contains("://") {
        proxy
    } else {
        format!("http://{proxy}")
    };
    let proxy = Url::parse(&proxy)
        .ok()
        .filter(|proxy| proxy.scheme() == "http");
    proxy.map(Some).ok_or_else(|| {
        HttpError::Invalid(format!("${name} on the controller is not an http:// URL"))
    })
}

fn is_exempt(host: &str, no_proxy: &str) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let exempts = |entry: &str| {
        let domain = entry.trim_start_matches(['*', '.']).to_lowercase();
        entry == "*"
            || host
                .strip_suffix(&domain)
                .is_some_and(|rest| rest.is_empty() || rest.ends_with('.'))
            || entry
                .parse::<IpNet>()
                .ok()
                .zip(address)
                .is_some_and(|(network, address)| network.contains(&address))
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy
            .split([',', ' '])
            .filter(|entry| !entry.is_empty())
            .any(exempts)
}
