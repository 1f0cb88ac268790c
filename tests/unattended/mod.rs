//! `kst watch`, `kst pull` and `kst pause`.

mod pull;
mod watch;
