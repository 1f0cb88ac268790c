//! Any text parses, with errors that can be drawn, and formatting twice equals formatting once.
#![no_main]

use kst_core::{Palette, SourceMap, render};
use kst_syntax::{format, parse};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let sources = SourceMap::default();
    let source = sources.add("site.kst", text.to_owned());
    for error in &parse(&source).1 {
        render(error, &sources, Palette::Plain);
    }
    if let Ok(once) = format(&source) {
        assert_eq!(format(&sources.add("site.kst", once.clone())), Ok(once));
    }
});
