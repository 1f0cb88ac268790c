//! Prepares what kst carries inside itself.

#[path = "build/agent.rs"]
mod agent;
#[path = "build/stdlib.rs"]
mod stdlib;

fn main() {
    agent::build();
    stdlib::build();
}
