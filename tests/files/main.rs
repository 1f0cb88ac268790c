//! The kinds that manage files, and the editing behind them.

mod edit;
