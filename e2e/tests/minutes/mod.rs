//! Tests that need six minutes of real time, and so have a command of their own: `cargo test-minutes`.

mod stories;
mod windows;
