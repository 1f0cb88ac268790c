//! Hosts, groups and their layered data. Knows how a host is to be reached, but never connects.
