//! Whatever bytes arrive, each side's decoder refuses them or takes a frame from within them.
#![no_main]

use kst::host::wire::{Request, Response, decode};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let response = decode::<Response>(bytes).ok().flatten().map(|(_, length)| length);
    let request = decode::<Request>(bytes).ok().flatten().map(|(_, length)| length);
    for length in response.into_iter().chain(request) {
        assert!((1..=bytes.len()).contains(&length));
    }
});
