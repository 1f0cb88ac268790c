//! Any INI inventory gives hosts or errors, and no destination that ssh would take for an option.
#![no_main]

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| kst_fuzz::exercise(bytes, b""));
