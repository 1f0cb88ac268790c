//! Prepares what kst carries inside itself.

#[path = "build/agent.rs"]
mod agent;

fn main() {
    agent::build();
}
