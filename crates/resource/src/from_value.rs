//! How an attribute's value becomes the type that a kind asks for.

use std::net::IpAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use kst_core::value::Value;
use kst_core::{AbsPath, HostName, ModeSpec, ResourceRef};
use kst_edit::{Datum, Segment};
use kst_host::Digest;
use kst_pki::Algorithm;
use kst_system::controller::Encrypted;

pub trait FromValue: Sized {
    /// The value is known, and is not itself a secret's wrapper. The error says what would be right.
    fn from_value(value: &Value) -> Result<Self, String>;
}

impl FromValue for Value {
    fn from_value(value: &Value) -> Result<Self, String> {
        Ok(value.clone())
    }
}

impl FromValue for Arc<str> {
    fn from_value(value: &Value) -> Result<Self, String> {
        match value {
            Value::String(text) | Value::Decimal(text) => Ok(text.clone()),
            _ => Err("give a string".into()),
        }
    }
}

impl FromValue for String {
    fn from_value(value: &Value) -> Result<Self, String> {
        Arc::<str>::from_value(value).map(|text| text.to_string())
    }
}

impl FromValue for bool {
    fn from_value(value: &Value) -> Result<Self, String> {
        value
            .as_bool()
            .ok_or_else(|| "give `true` or `false`".into())
    }
}

macro_rules! from_int {
    ($($int:ty),*) => {$(
        impl FromValue for $int {
            fn from_value(value: &Value) -> Result<Self, String> {
                let fitting = value.as_int().and_then(|int| Self::try_from(i128::from(int)).ok());
                fitting.ok_or_else(|| format!("give a whole number from {} to {}", Self::MIN, Self::MAX))
            }
        }
    )*};
}
from_int!(i64, u16, u32, usize);

macro_rules! from_text {
    ($($parsed:ty),*) => {$(
        impl FromValue for $parsed {
            fn from_value(value: &Value) -> Result<Self, String> {
                Arc::<str>::from_value(value)?.parse::<Self>().map_err(|error| error.to_string())
            }
        }
    )*};
}
from_text!(ModeSpec, IpAddr, PathBuf, url::Url, regex::bytes::Regex);

impl FromValue for Duration {
    fn from_value(value: &Value) -> Result<Self, String> {
        if let Value::Duration(duration) = value {
            Ok(*duration)
        } else {
            Err("give a duration, such as `30s`".into())
        }
    }
}

impl FromValue for AbsPath {
    fn from_value(value: &Value) -> Result<Self, String> {
        Self::new(&*Arc::<str>::from_value(value)?).map_err(|error| error.to_string())
    }
}

impl FromValue for ResourceRef {
    fn from_value(value: &Value) -> Result<Self, String> {
        value
            .as_reference()
            .cloned()
            .ok_or_else(|| "give a reference, such as `file[\"/etc/motd\"]`".into())
    }
}

impl FromValue for HostName {
    fn from_value(value: &Value) -> Result<Self, String> {
        match value {
            Value::Host(host) => Ok(host.clone()),
            _ => Err("give a host, such as `groups.web[0]`".into()),
        }
    }
}

impl<T: FromValue> FromValue for Vec<T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        value
            .as_list()
            .ok_or("give a list")?
            .iter()
            .map(|item| T::from_value(item.exposed()))
            .collect()
    }
}

impl<T: FromValue> FromValue for indexmap::IndexMap<String, T> {
    fn from_value(value: &Value) -> Result<Self, String> {
        let entries = value.as_map().ok_or("give a map")?.iter();
        entries
            .map(|(key, value)| Ok((key.to_string(), T::from_value(value.exposed())?)))
            .collect()
    }
}

/// The attribute `decrypt`.
impl FromValue for Encrypted {
    fn from_value(value: &Value) -> Result<Self, String> {
        Ok(if bool::from_value(value)? {
            Self::Decrypt
        } else {
            Self::SendAsStored
        })
    }
}

impl FromValue for Digest {
    fn from_value(value: &Value) -> Result<Self, String> {
        let (text, mut bytes) = (String::from_value(value)?, [0; 32]);
        hex::decode_to_slice(text.trim().trim_start_matches("sha256:"), &mut bytes)
            .map_err(|_| "give the 64 hexadecimal digits that `sha256sum` prints")?;
        Ok(Self(bytes))
    }
}

impl FromValue for Segment {
    fn from_value(value: &Value) -> Result<Self, String> {
        if value.as_int().is_some() {
            usize::from_value(value).map(Self::Index)
        } else {
            String::from_value(value).map(Self::Key)
        }
    }
}

impl FromValue for Datum {
    fn from_value(value: &Value) -> Result<Self, String> {
        Self::of(value).ok_or_else(|| {
            "give strings, numbers, bools, lists and maps; put a duration in quotes".into()
        })
    }
}

impl FromValue for Algorithm {
    fn from_value(value: &Value) -> Result<Self, String> {
        let names = || Self::ALL.map(Self::name).join(", ");
        value
            .as_str()
            .and_then(Self::named)
            .ok_or_else(|| format!("give one of {}", names()))
    }
}
