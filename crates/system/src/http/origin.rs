//! The server of a URL.

use std::fmt;

use url::Url;

use super::error::HttpError;

/// The part of a URL that decides which connection serves it.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Origin {
    scheme: Scheme,
    host: url::Host,
    pub port: u16,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Scheme {
    Http,
    Https,
}

impl Origin {
    pub fn of(url: &Url) -> Result<Self, HttpError> {
        let (scheme, usual_port) = match url.scheme() {
            "http" => (Scheme::Http, 80),
            "https" => (Scheme::Https, 443),
            other => {
                return Err(HttpError::Invalid(format!(
                    "a URL must be `http` or `https`, not `{other}`"
                )));
            }
        };
        let host = url
            .host()
            .ok_or_else(|| HttpError::Invalid("the URL names no server".to_owned()))?
            .to_owned();
        Ok(Self {
            scheme,
            host,
            port: url.port().unwrap_or(usual_port),
        })
    }

    pub fn is_secure(&self) -> bool {
        self.scheme == Scheme::Https
    }

    /// Without the brackets of an IPv6 address.
    pub fn name(&self) -> String {
        match &self.host {
            url::Host::Ipv6(address) => address.to_string(),
            other => other.to_string(),
        }
    }
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}", self.host, self.port)
    }
}
