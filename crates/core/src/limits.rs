//! The stated limits. Input past one is refused, not attempted.

const MIB: usize = 1024 * 1024;

/// Bytes in a `.kst` file or a template.
pub const SOURCE_BYTES: usize = 4 * MIB;
/// Bytes in an inventory or data file.
pub const DATA_BYTES: usize = 16 * MIB;
/// Depth of brackets, blocks, operators, imports, state calls and data.
pub const NESTING: usize = 128;
/// Resources on one host.
pub const RESOURCES: usize = 1_000_000;
/// Items in a list, a range or an expanded YAML document.
pub const ITEMS: usize = 10_000_000;
/// Steps in one host's evaluation. A step is about one operator, one turn of a loop or a few items of a list.
pub const STEPS: usize = 20_000_000;
/// Bytes in all the strings, lists and maps that one host's evaluation computes.
pub const COMPUTED_BYTES: usize = 576 * MIB;
/// Bytes in a computed string, and in a file that is read from a host.
pub const STRING_BYTES: usize = 256 * MIB;
