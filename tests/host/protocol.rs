//! Frames, as bytes.

use std::cell::Cell;

use kst_host::wire::{self, Frame, Malformed, Request, Response};
use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, TestRng, TestRunner};

#[test]
fn a_frame_is_decoded_only_once_it_is_whole() {
    let mut bytes = wire::encode(&Frame::Message(7, Response::Data(b"abc".into()))).unwrap();
    let length = bytes.len();
    assert!((0..length).all(|end| matches!(wire::decode::<Response>(&bytes[..end]), Ok(None))));
    bytes.extend(b"next");
    let decoded = wire::decode(&bytes).unwrap();
    assert!(
        matches!(decoded, Some((Frame::Message(7, Response::Data(data)), used)) if data == b"abc" && used == length)
    );
}

#[test]
fn oversized_and_padded_frames_are_refused() {
    assert_eq!(
        wire::decode::<Response>(b"Welcome").err(),
        Some(Malformed::TooLong)
    );
    assert_eq!(
        wire::decode::<Response>(&[2, 0, 0, 0, 0, 0]).err(),
        Some(Malformed::Garbled)
    );
    let huge = Frame::Message(1, Request::Data(vec![0; wire::FRAME_BYTES]));
    assert_eq!(wire::encode(&huge).err(), Some(Malformed::TooLong));
}

#[test]
fn what_decodes_encodes_to_a_frame_that_decodes_the_same() {
    let config = ProptestConfig {
        cases: 3000,
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let bodies = prop::collection::vec(prop_oneof![3 => 0..12u8, 1 => any::<u8>()], 0..8);
    let decoded = Cell::new(0);
    let result = runner.run(&bodies, |body| {
        let bytes = [&(body.len() as u32 + 1).to_le_bytes()[..], &[1], &body].concat();
        if let Ok(Some((frame, _))) = wire::decode::<Response>(&bytes) {
            decoded.set(decoded.get() + 1);
            let encoded = wire::encode(&frame).unwrap();
            let (again, _) = wire::decode::<Response>(&encoded).unwrap().unwrap();
            prop_assert_eq!(wire::encode(&again).unwrap(), encoded);
        }
        Ok(())
    });
    result.unwrap();
    assert!(decoded.get() > 0, "no random frame was sound");
}
