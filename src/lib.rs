//! kst
