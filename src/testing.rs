//! What the unit tests of several modules share.

use proptest::test_runner::{Config, RngSeed};
use serde_json::{Value, json};

use crate::api::{Checked, check};
use crate::engine::Settings;

/// `TRIMTAB_TEST_SEED` chooses other cases.
pub fn seeded(cases: u32) -> Config {
    let seed =
        std::env::var("TRIMTAB_TEST_SEED").map_or(20, |seed| seed.parse().expect("TRIMTAB_TEST_SEED is a number"));
    Config { cases, rng_seed: RngSeed::Fixed(seed), failure_persistence: None, ..Config::default() }
}

/// A spec for the Deployment `web`, with a maximum of 1000 unless `fields` say otherwise.
pub fn checked(fields: &Value, generation: i64) -> Checked {
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let mut spec = json!({"scaleTargetRef": target, "maxReplicas": 1000});
    for (name, value) in fields.as_object().unwrap() {
        spec[name] = value.clone();
    }
    check(&spec.to_string(), "web", generation, &Settings::STOCK)
}

#[expect(deprecated, reason = "ring is the provider that the binary uses")]
pub fn choose_cryptography() {
    let _ = rustls::crypto::ring::default_provider().install_default();
}
