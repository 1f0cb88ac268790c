//! The DER that certificates, requests and revocation lists share.
//!
//! rcgen is of no use here: it keeps one value for each type in a name, which would merge several `O=` and misspell the
//! name of an adopted CA.

use std::net::IpAddr;

use kst_keys::Scheme;
use yasna::models::{GeneralizedTime, ObjectIdentifier, UTCTime};
use yasna::{DERWriter, DERWriterSeq, Tag};

use super::{AltNames, Identity, PrivateKey, PublicKey, Role, SigningContext, Timestamp};

const SUBJECT_KEY_ID: &[u64] = &[2, 5, 29, 14];
const KEY_USAGE: &[u64] = &[2, 5, 29, 15];
const ALT_NAMES: &[u64] = &[2, 5, 29, 17];
const BASIC_CONSTRAINTS: &[u64] = &[2, 5, 29, 19];
pub const LIST_NUMBER: &[u64] = &[2, 5, 29, 20];
pub const NAME_CONSTRAINTS: &[u64] = &[2, 5, 29, 30];
const AUTHORITY_KEY_ID: &[u64] = &[2, 5, 29, 35];
const EXTENDED_KEY_USAGE: &[u64] = &[2, 5, 29, 37];
const SERVER_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 1];
const CLIENT_AUTH: &[u64] = &[1, 3, 6, 1, 5, 5, 7, 3, 2];

const DIGITAL_SIGNATURE: u8 = 0x80;
const KEY_ENCIPHERMENT: u8 = 0x20;
const KEY_CERT_SIGN: u8 = 0x04;
const CRL_SIGN: u8 = 0x02;

pub fn oid(writer: DERWriter<'_>, components: &[u64]) {
    writer.write_oid(&ObjectIdentifier::from_slice(components));
}

/// The AlgorithmIdentifier of the signatures that `key` makes.
pub fn signature_algorithm(key: &PrivateKey) -> Vec<u8> {
    let identifier: &[u64] = match key.scheme() {
        Scheme::EcdsaP256 => &[1, 2, 840, 10045, 4, 3, 2],
        Scheme::EcdsaP384 => &[1, 2, 840, 10045, 4, 3, 3],
        Scheme::EcdsaP521 => &[1, 2, 840, 10045, 4, 3, 4],
        Scheme::Ed25519 => &[1, 3, 101, 112],
        Scheme::RsaPkcs1 | Scheme::RsaPss => &[1, 2, 840, 113549, 1, 1, 11],
    };
    sequence(|writer| {
        oid(writer.next(), identifier);
        if key.public().is_rsa() {
            writer.next().write_null();
        }
    })
}

pub fn sequence(write: impl FnOnce(&mut DERWriterSeq<'_>)) -> Vec<u8> {
    yasna::construct_der(|writer| writer.write_sequence(write))
}

/// `body`, followed by its signature.
pub fn signed<C: SigningContext>(
    body: &[u8],
    key: &PrivateKey,
    context: &C,
) -> Result<Vec<u8>, C::Error> {
    let (algorithm, signature) = (signature_algorithm(key), context.sign(key, body)?);
    Ok(sequence(|writer| {
        writer.next().write_der(body);
        writer.next().write_der(&algorithm);
        writer
            .next()
            .write_bitvec_bytes(&signature, signature.len() * 8);
    }))
}

/// RFC 5280 prescribes the short form for as long as it is unambiguous.
pub fn time(writer: DERWriter<'_>, moment: Timestamp) {
    let moment = moment.date_time();
    if (1950..2050).contains(&moment.year()) {
        writer.write_utctime(&UTCTime::from_datetime(moment));
    } else {
        writer.write_generalized_time(&GeneralizedTime::from_datetime(moment));
    }
}

pub fn extension(list: &mut DERWriterSeq<'_>, id: &[u64], value: impl FnOnce(DERWriter<'_>)) {
    list.next().write_sequence(|writer| {
        oid(writer.next(), id);
        if [KEY_USAGE, BASIC_CONSTRAINTS, NAME_CONSTRAINTS].contains(&id) {
            writer.next().write_bool(true); // Critical.
        }
        writer.next().write_bytes(&yasna::construct_der(value));
    });
}

/// The extensions that say who holds a key and what for.
pub fn holder_extensions(
    list: &mut DERWriterSeq<'_>,
    identity: &Identity,
    key: &PublicKey,
    role: Role,
) {
    let bits = match role {
        Role::Authority { .. } => DIGITAL_SIGNATURE | KEY_CERT_SIGN | CRL_SIGN,
        Role::Leaf if key.is_rsa() => DIGITAL_SIGNATURE | KEY_ENCIPHERMENT,
        Role::Leaf => DIGITAL_SIGNATURE,
    };
    extension(list, KEY_USAGE, |writer| {
        writer.write_bitvec_bytes(&[bits], 8 - bits.trailing_zeros() as usize)
    });
    extension(list, BASIC_CONSTRAINTS, |writer| {
        writer.write_sequence(|writer| {
            if let Role::Authority { path_length } = role {
                writer.next().write_bool(true);
                path_length
                    .into_iter()
                    .for_each(|length| writer.next().write_u32(length));
            }
        });
    });
    if role == Role::Leaf {
        let purposes = [
            (identity.usage.server, SERVER_AUTH),
            (identity.usage.client, CLIENT_AUTH),
        ];
        extension(list, EXTENDED_KEY_USAGE, |writer| {
            writer.write_sequence(|writer| {
                purposes
                    .iter()
                    .filter(|(wanted, _)| *wanted)
                    .for_each(|(_, purpose)| oid(writer.next(), purpose));
            });
        });
    }
    let names = tagged_names(&identity.names);
    if !names.is_empty() {
        extension(list, ALT_NAMES, |writer| {
            writer.write_sequence(|writer| {
                for (tag, bytes) in &names {
                    writer
                        .next()
                        .write_tagged_implicit(Tag::context(*tag), |writer| {
                            writer.write_bytes(bytes)
                        });
                }
            });
        });
    }
}

fn tagged_names(names: &AltNames) -> Vec<(u64, Vec<u8>)> {
    let texts = [(2, &names.dns), (6, &names.uris), (1, &names.emails)];
    let texts = texts
        .into_iter()
        .flat_map(|(tag, texts)| texts.iter().map(move |text| (tag, text.clone().into())));
    let addresses = names.ips.iter().map(|address| match address {
        IpAddr::V4(address) => (7, address.octets().to_vec()),
        IpAddr::V6(address) => (7, address.octets().to_vec()),
    });
    texts.chain(addresses).collect()
}

pub fn key_identifiers(list: &mut DERWriterSeq<'_>, own: &[u8], issuer: &[u8]) {
    extension(list, SUBJECT_KEY_ID, |writer| writer.write_bytes(own));
    issuer_key_identifier(list, issuer);
}

pub fn issuer_key_identifier(list: &mut DERWriterSeq<'_>, issuer: &[u8]) {
    extension(list, AUTHORITY_KEY_ID, |writer| {
        writer.write_sequence(|writer| {
            writer
                .next()
                .write_tagged_implicit(Tag::context(0), |writer| writer.write_bytes(issuer));
        });
    });
}
