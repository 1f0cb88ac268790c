//! Any data file resolves or fails cleanly, and written YAML and JSON read back as they were written.
#![no_main]

use kst_data::{from_json, from_yaml, to_json, to_yaml};

libfuzzer_sys::fuzz_target!(|text: &str| {
    kst_fuzz::exercise(b"host", text.as_bytes());
    if let Ok(yaml) = from_yaml(text).and_then(|value| to_yaml(&value)) {
        assert_eq!(from_yaml(&yaml).and_then(|value| to_yaml(&value)), Ok(yaml));
    }
    if let Ok(json) = from_json(text).and_then(|value| to_json(&value)) {
        assert_eq!(from_json(&json).and_then(|value| to_json(&value)), Ok(json));
    }
});
