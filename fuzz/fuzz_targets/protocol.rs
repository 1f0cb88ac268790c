//! Whatever bytes arrive, each side's decoder refuses them or takes a frame from within them, and a frame that it
//! takes survives being sent again.
#![no_main]

use kst_agent::wire::{Request, Response, decode, encode};
use serde::Serialize;
use serde::de::DeserializeOwned;

fn receive<M: Serialize + DeserializeOwned>(mut stream: &[u8]) {
    while let Ok(Some((frame, length))) = decode::<M>(stream) {
        assert!(
            matches!(decode::<M>(&stream[..length - 1]), Ok(None)),
            "a part of a frame is not awaited"
        );
        let sent = encode(&frame).unwrap();
        let (again, _) = decode::<M>(&sent).unwrap().unwrap();
        assert_eq!(encode(&again), Ok(sent));
        stream = &stream[length..];
    }
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    // Few mutations keep a length right, so the input is also tried as the body of one frame.
    let framed = [&(bytes.len() as u32).to_le_bytes(), bytes].concat();
    for stream in [bytes, &framed] {
        receive::<Request>(stream);
        receive::<Response>(stream);
    }
});
