//! Enums whose variants users see and type as fixed words.

use std::str::FromStr;

use strum::VariantNames;

/// Parses one of the enum's words. The error lists all of them.
pub fn parse_word<T: FromStr + VariantNames>(word: &str) -> Result<T, String> {
    word.parse()
        .map_err(|_| format!("use one of: {}", T::VARIANTS.join(", ")))
}
