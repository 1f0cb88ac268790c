//! Functions between values and their encodings.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kst_core::limits;
use kst_core::value::Value;
use kst_data::DataError;
use sha2::{Digest, Sha256};

use super::function::{ANY, Call, Function, MAP, STRING, TEXT, VALUE};
use crate::compute::{Cause, Fault, Outcome};

/// Writing or parsing one item, in steps.
const ITEM_COST: usize = 4;

pub(super) const ALL: &[Function] = &[
    Function::new("base64", &[TEXT], STRING, |call| {
        call.meter.text(call.text(0).len().div_ceil(3) * 4)?;
        Ok(STANDARD.encode(call.text(0)).into())
    })
    .doc("The text in Base64, on one line."),
    Function::new("base64_decode", &[TEXT], STRING, base64_decode)
        .doc("The text that the Base64 stands for."),
    Function::new("sha256", &[TEXT], STRING, |call| {
        call.string(hex::encode(Sha256::digest(call.text(0))))
    })
    .doc("The SHA-256 of the text, in hexadecimal."),
    Function::new("to_json", &[VALUE], STRING, |call| {
        write(call, kst_data::to_json)
    })
    .doc("The value as JSON."),
    Function::new("to_yaml", &[VALUE], STRING, |call| {
        write(call, kst_data::to_yaml)
    })
    .doc("The value as a YAML document."),
    Function::new("to_toml", &[MAP], STRING, |call| {
        write(call, kst_data::to_toml)
    })
    .doc("The map as a TOML document."),
    Function::new("to_ini", &[MAP], STRING, |call| {
        write(call, kst_data::to_ini)
    })
    .doc("The map as an INI file. Maps inside it are its sections."),
    Function::new("from_json", &[TEXT], ANY, |call| {
        parse(call, kst_data::from_json)
    })
    .doc("The value that the JSON holds."),
    Function::new("from_yaml", &[TEXT], ANY, |call| {
        parse(call, kst_data::from_yaml)
    })
    .doc("The value that the YAML holds."),
    Function::new("from_toml", &[TEXT], ANY, |call| parse(call, kst_data::from_toml)).doc("The map that the TOML holds."),
    Function::new("from_ini", &[TEXT], ANY, |call| parse(call, kst_data::from_ini))
        .doc("The sections and keys of an INI file. Values are strings, and a repeated key gives a list."),
];

fn base64_decode(call: &mut Call) -> Outcome {
    let packed: String = call.text(0).split_ascii_whitespace().collect();
    let bytes = STANDARD
        .decode(packed)
        .map_err(|_| Fault::content("this text is not Base64").blame(0))?;
    call.string(
        String::from_utf8(bytes)
            .map_err(|_| Fault::content("the decoded bytes are not UTF-8 text").blame(0))?,
    )
}

fn write(call: &mut Call, format: fn(&Value) -> Result<String, DataError>) -> Outcome {
    let summary = call.meter.summary(call.value(0));
    call.meter.work(
        summary.items * (ITEM_COST + summary.depth / ITEM_COST) + summary.bytes / ITEM_COST,
    )?;
    call.string(format(call.value(0)).map_err(|error| Fault::content(error.to_string()).blame(0))?)
}

fn parse(call: &mut Call, format: fn(&str) -> Result<Value, DataError>) -> Outcome {
    let text = call.text(0);
    if text.len() > limits::DATA_BYTES {
        let message = format!(
            "this data is larger than the limit of {} MiB",
            limits::DATA_BYTES >> 20
        );
        return Err(Fault::new(Cause::Limit, message));
    }
    call.meter.work(text.len())?;
    call.meter.allocate(text.len() * ITEM_COST)?;
    format(text).map_err(|error| Fault::content(error.to_string()).blame(0))
}
