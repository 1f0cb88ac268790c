//! Edits of one file: making them as one write, and refusing those that undo each other.
