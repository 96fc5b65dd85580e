//! The values in the replies of the three metrics APIs.

use crate::api::quantity::parse_milli;
use crate::text::clipped;

/// A sample's quantity, which is a string in principle and a bare number from some adapters.
pub fn sample_value(json: &serde_json::value::RawValue) -> Result<i64, String> {
    let text = json.get().trim_matches('"');
    match parse_milli(text) {
        Ok(milli) if milli >= 0 => Ok(milli),
        Ok(_) => Err(format!("the value {} is negative", clipped(text, 40))),
        Err(error) => Err(format!("the value {:?} {error}", clipped(text, 40))),
    }
}
