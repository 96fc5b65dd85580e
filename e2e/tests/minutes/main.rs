//! Tests that need several minutes of real time, and so run side by side.

mod differential;
mod windows;
