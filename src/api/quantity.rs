//! Kubernetes quantities (`250m`, `1.5Gi`, `12e3`), read exactly into integers and printed as the HPA prints them.

/// More digits than a 64-bit milli-value has. Any beyond them only decide the rounding.
const SIGNIFICANT_DIGITS: u32 = 20;
const DECIMAL_SUFFIXES: [&str; 10] = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"];
const BINARY_SUFFIXES: [&str; 7] = ["", "Ki", "Mi", "Gi", "Ti", "Pi", "Ei"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum QuantityError {
    #[error("is not a quantity; write a number with an optional suffix, such as 250m, 0.5, 2k or 512Mi")]
    Malformed,
    #[error("is too large; the limit is about 9P")]
    TooLarge,
}

/// The quantity in thousandths, rounded away from zero: `1n` is 1.
pub fn parse_milli(text: &str) -> Result<i64, QuantityError> {
    i64::try_from(parse_scaled(text, 3)?).map_err(|_| QuantityError::TooLarge)
}

/// The quantity as the HPA turns it into a double: `0.35` is stored as `350m` and becomes `350 * 0.001`.
pub fn parse_double(text: &str) -> Result<f64, QuantityError> {
    const POWERS: [f64; 4] = [1e-9, 1e-6, 1e-3, 1.0];
    let (digits, steps) = strip_factor(parse_scaled(text, 9)?, 1000, POWERS.len() - 1);
    Ok(digits as f64 * POWERS[steps])
}

/// An integer with the largest decimal suffix that loses nothing: `1500m`, `2`, `2k`.
pub fn format_decimal(milli: i64) -> String {
    if milli == 0 {
        return "0".into();
    }
    let (digits, steps) = strip_factor(milli.into(), 1000, DECIMAL_SUFFIXES.len() - 3);
    format!("{digits}{}", DECIMAL_SUFFIXES[steps + 2])
}

/// For memory: a binary suffix where one fits, and otherwise the decimal form, as the API server stores it.
pub fn format_binary(milli: i64) -> String {
    match strip_factor((milli / 1000).into(), 1024, BINARY_SUFFIXES.len() - 1) {
        (digits, steps) if steps > 0 && milli > 0 && milli % 1000 == 0 => format!("{digits}{}", BINARY_SUFFIXES[steps]),
        _ => format_decimal(milli),
    }
}

fn strip_factor(mut number: i128, factor: i128, most: usize) -> (i128, usize) {
    let mut steps = 0;
    while steps < most && number % factor == 0 {
        number /= factor;
        steps += 1;
    }
    (number, steps)
}

/// The quantity times ten to the power of `scale`, rounded away from zero.
fn parse_scaled(text: &str, scale: i64) -> Result<i128, QuantityError> {
    let (sign, unsigned) = match text.strip_prefix('-') {
        Some(rest) => (-1, rest),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    let number_ends = unsigned.bytes().position(|byte| !byte.is_ascii_digit() && byte != b'.');
    let (number, suffix) = unsigned.split_at(number_ends.unwrap_or(unsigned.len()));
    let (digits, point) = parse_digits(number)?;
    let (multiplier, exponent) = parse_suffix(suffix)?;
    if digits == 0 {
        return Ok(0);
    }

    let exponent = exponent + point + scale;
    let power = u32::try_from(exponent.abs()).ok().and_then(|exponent| 10_u128.checked_pow(exponent));
    let value = digits.checked_mul(multiplier).and_then(|value| match power {
        _ if exponent >= 0 => value.checked_mul(power?),
        Some(power) => Some(value.div_ceil(power)),
        None => Some(1),
    });
    value.and_then(|value| i128::try_from(value).ok()).map(|value| sign * value).ok_or(QuantityError::TooLarge)
}

/// The significant digits, and the power of ten that puts the decimal point back.
fn parse_digits(number: &str) -> Result<(u128, i64), QuantityError> {
    let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
    if fraction.contains('.') || whole.len() + fraction.len() == 0 {
        return Err(QuantityError::Malformed);
    }
    let (mut digits, mut point, mut inexact) = (0_u128, -(fraction.len() as i64), false);
    for digit in whole.bytes().chain(fraction.bytes()).map(|byte| u128::from(byte - b'0')) {
        if digits < 10_u128.pow(SIGNIFICANT_DIGITS - 1) {
            digits = digits * 10 + digit;
        } else {
            point += 1;
            inexact |= digit != 0;
        }
    }
    Ok((digits + u128::from(inexact), point))
}

/// A binary multiplier and a decimal exponent.
fn parse_suffix(suffix: &str) -> Result<(u128, i64), QuantityError> {
    if let Some(position) = DECIMAL_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((1, 3 * position as i64 - 9));
    }
    if let Some(position) = BINARY_SUFFIXES.iter().position(|known| *known == suffix) {
        return Ok((1 << (10 * position), 0));
    }
    let exponent = suffix.strip_prefix(['e', 'E']).and_then(|exponent| exponent.parse::<i32>().ok());
    exponent.map(|exponent| (1, exponent.into())).ok_or(QuantityError::Malformed)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::testing::seeded;

    #[test]
    fn reads_every_spelling_and_rounds_away_from_zero() {
        let cases = [
            ("0", 0),
            ("1n", 1),
            ("-1n", -1),
            ("1000001n", 2),
            ("1234u", 2),
            ("250m", 250),
            ("+.5", 500),
            ("5.", 5000),
            ("1k", 1_000_000),
            ("1Ki", 1_024_000),
            ("1.5Gi", 1_610_612_736_000),
            ("12e3", 12_000_000),
            ("12E-2", 120),
            ("1e-2000000000", 1),
            ("0e2000000000", 0),
            ("0000000000000000000000000000000001", 1000),
            ("1.0000000000000000000000000000001", 1001),
            ("9223372036854775807m", i64::MAX),
        ];
        for (text, milli) in cases {
            assert_eq!(parse_milli(text), Ok(milli), "{text}");
        }
    }

    #[test]
    fn refuses_junk_and_overflow() {
        for text in ["", ".", "m", "-", "1.2.3", "1 ", " 1", "1K", "1mi", "1e", "1e1.5", "NaN", "--1", "１", "50%"] {
            assert_eq!(parse_milli(text), Err(QuantityError::Malformed), "{text}");
        }
        for text in ["1E", "9223372036854775808m", "1e2000000000", "99999999999999999999999Ei"] {
            assert_eq!(parse_milli(text), Err(QuantityError::TooLarge), "{text}");
        }
    }

    #[test]
    fn prints_with_the_largest_suffix_that_loses_nothing() {
        assert_eq!([0, 1500, 2000, 2_000_000].map(format_decimal), ["0", "1500m", "2", "2k"]);
        let memory = [104_857_600_000, 1_049_600_000, 1_500_000_000, 123_456_789_333, 1_000_000];
        assert_eq!(memory.map(format_binary), ["100Mi", "1025Ki", "1500k", "123456789333m", "1k"]);
    }

    #[test]
    fn a_tolerance_becomes_the_same_double_as_in_the_hpa() {
        assert_eq!(parse_double("0.35"), Ok(350.0 * 0.001));
        assert_ne!(parse_double("0.35"), Ok(0.35));
        assert_eq!(parse_double("2"), Ok(2.0));
    }

    proptest! {
        #![proptest_config(seeded(2000))]

        #[test]
        fn what_is_printed_reads_back(digits in any::<i32>(), factor in prop::sample::select(vec![1, 1000, 1_024_000])) {
            let milli = i64::from(digits) * factor;
            prop_assert_eq!(parse_milli(&format_decimal(milli)), Ok(milli));
            prop_assert_eq!(parse_milli(&format_binary(milli)), Ok(milli));
        }

        #[test]
        fn spellings_of_one_value_agree(nanos in 0..u64::MAX) {
            let expected = Ok(nanos.div_ceil(1_000_000) as i64);
            let decimal = format!("{}.{:09}", nanos / 1_000_000_000, nanos % 1_000_000_000);
            for text in [format!("{nanos}n"), format!("{nanos}e-9"), decimal] {
                prop_assert_eq!(parse_milli(&text), expected);
            }
        }

        #[test]
        fn a_minus_sign_negates_whatever_parses(text in "[0-9.][0-9.]{0,30}[eEKMinumk+é0-9-]{0,4}") {
            if let Ok(milli) = parse_milli(&text) {
                prop_assert_eq!(parse_milli(&format!("-{text}")), Ok(-milli));
            }
        }
    }
}
