//! Data files of SOPS, whose keys are plain and whose values are encrypted one by one.

use aes_gcm::aead::consts::U32;
use aes_gcm::aead::{Aead, Payload};
use aes_gcm::aes::Aes256;
use aes_gcm::{AesGcm, KeyInit};
use aws_lc_rs::digest::{self, SHA256, SHA512};
use base64::prelude::{BASE64_STANDARD, Engine};
use kst_core::value::{Map, Value};
use kst_core::{Diagnostic, Span};

use crate::{CryptError, Entry, Keyring, Node};

const METADATA: &str = "sops";

/// The document with its values decrypted and secret, if it is one of SOPS. Any other stays as it is.
pub fn open(document: Node, keyring: &Keyring) -> Result<Node, Diagnostic> {
    let Some((entries, own)) = document
        .entries()
        .and_then(|all| Some((all, all.get(METADATA)?)))
    else {
        return Ok(document);
    };
    let Some(metadata) = own
        .node
        .value
        .as_map()
        .filter(|it| it.contains_key("mac") && it.contains_key("lastmodified"))
    else {
        return Ok(document);
    };
    let refused = |span: Span, error: CryptError| {
        error
            .diagnostic("cannot decrypt this file of SOPS")
            .label(span, "here")
    };
    let mut walk = Walk::new(metadata, keyring).map_err(|error| refused(own.key, error))?;
    let mut entries = entries.clone();
    entries.shift_remove(METADATA);
    let opened = walk.node(&Node::map(document.span, entries)?, "", &refused)?;
    let text = |key: &str| {
        metadata
            .get(key)
            .and_then(Value::as_str)
            .unwrap_or_default()
    };
    let (stored, _) = walk
        .decrypt(text("mac"), text("lastmodified"))
        .map_err(|_| refused(own.key, CryptError::Altered))?;
    if stored != hex::encode_upper(walk.digest.finish()) {
        return Err(refused(own.key, CryptError::Altered));
    }
    Ok(opened)
}

struct Walk {
    cipher: AesGcm<Aes256, U32>,
    /// Of the values so far, which the file's MAC is the encrypted form of.
    digest: digest::Context,
    covers_plain_values: bool,
}

impl Walk {
    fn new(metadata: &Map, keyring: &Keyring) -> Result<Self, CryptError> {
        let mut key = Err(CryptError::NoAgeKey);
        for recipient in metadata
            .get("age")
            .and_then(Value::as_list)
            .unwrap_or_default()
        {
            let sealed = recipient
                .as_map()
                .and_then(|it| it.get("enc")?.as_str())
                .unwrap_or_default();
            key = key.or_else(|_| keyring.open(sealed.as_bytes())?.ok_or(CryptError::Damaged));
        }
        let (mut digest, covers_plain_values) = (
            digest::Context::new(&SHA512),
            metadata.get("mac_only_encrypted") != Some(&true.into()),
        );
        if !covers_plain_values {
            digest.update(digest::digest(&SHA256, b"sops").as_ref());
        }
        Ok(Self {
            cipher: AesGcm::new_from_slice(&key?).map_err(|_| CryptError::Damaged)?,
            digest,
            covers_plain_values,
        })
    }

    /// `path` has a colon after each key that leads here.
    fn node(
        &mut self,
        node: &Node,
        path: &str,
        refused: &dyn Fn(Span, CryptError) -> Diagnostic,
    ) -> Result<Node, Diagnostic> {
        let Some(entries) = node.entries() else {
            let value = self
                .value(&node.value, path)
                .map_err(|error| refused(node.span, error))?
                .unwrap_or(Value::Null);
            return Ok(if value == node.value {
                node.clone()
            } else {
                Node::scalar(node.span, value)
            });
        };
        let entry = |(name, it): (&std::sync::Arc<str>, &Entry)| {
            Ok((
                name.clone(),
                Entry {
                    key: it.key,
                    node: self.node(&it.node, &path_below(path, name), refused)?,
                },
            ))
        };
        Node::map(
            node.span,
            entries
                .iter()
                .map(entry)
                .collect::<Result<_, Diagnostic>>()?,
        )
    }

    /// None for a comment, which in a list stands among the items.
    fn value(&mut self, value: &Value, path: &str) -> Result<Option<Value>, CryptError> {
        Ok(Some(match value {
            Value::List(items) => items
                .iter()
                .filter_map(|it| self.value(it, path).transpose())
                .collect::<Result<_, _>>()?,
            Value::Map(entries) => {
                let entry = |(name, it): (&std::sync::Arc<str>, _)| {
                    Ok((
                        name.clone(),
                        self.value(it, &path_below(path, name))?
                            .unwrap_or(Value::Null),
                    ))
                };
                entries
                    .iter()
                    .map(entry)
                    .collect::<Result<Map, CryptError>>()?
                    .into()
            }
            Value::String(text) if text.starts_with("ENC[AES256_GCM,") => {
                let (plain, ty) = self.decrypt(text, path)?;
                let own = match ty {
                    "comment" => return Ok(None),
                    "int" => Value::Int(plain.parse().map_err(|_| CryptError::Damaged)?),
                    "float" => Value::Decimal(plain.as_str().into()),
                    "bool" => plain.eq_ignore_ascii_case("true").into(),
                    _ => plain.as_str().into(),
                };
                self.count(&own);
                own.into_secret()
            }
            plain => {
                if self.covers_plain_values {
                    self.count(plain);
                }
                plain.clone()
            }
        }))
    }

    fn count(&mut self, value: &Value) {
        let text = match value {
            Value::Bool(flag) => if *flag { "True" } else { "False" }.to_owned(),
            Value::Int(number) => number.to_string(),
            Value::Decimal(digits) => digits
                .parse::<f64>()
                .map_or_else(|_| digits.to_string(), |it| it.to_string()),
            _ => value
                .as_jinja()
                .map(|(text, _)| &**text)
                .or(value.as_str())
                .unwrap_or_default()
                .to_owned(),
        };
        self.digest.update(text.as_bytes());
    }

    /// The text of `ENC[AES256_GCM,data:…,iv:…,tag:…,type:…]`, and its type.
    fn decrypt<'t>(&self, text: &'t str, context: &str) -> Result<(String, &'t str), CryptError> {
        let part = |name: &str| {
            text.trim_end_matches(']')
                .split(',')
                .find_map(|it| it.strip_prefix(name))
                .ok_or(CryptError::Damaged)
        };
        let bytes = |name| {
            BASE64_STANDARD
                .decode(part(name)?)
                .map_err(|_| CryptError::Damaged)
        };
        let nonce = <[u8; 32]>::try_from(bytes("iv:")?).map_err(|_| CryptError::Damaged)?;
        let payload = Payload {
            msg: &[bytes("data:")?, bytes("tag:")?].concat(),
            aad: context.as_bytes(),
        };
        let plain = self
            .cipher
            .decrypt(&nonce.into(), payload)
            .map_err(|_| CryptError::Altered)?;
        Ok((
            String::from_utf8(plain).map_err(|_| CryptError::Damaged)?,
            part("type:")?,
        ))
    }
}

/// What a value's encryption is bound to.
fn path_below(path: &str, key: &str) -> String {
    format!("{path}{key}:")
}
