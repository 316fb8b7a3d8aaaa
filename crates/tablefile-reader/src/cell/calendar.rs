//! Conversion between day numbers and Gregorian dates, and their formatting.
//!
//! No date library is used, because DuckDB's dates span millions of years and no library's do.

/// Microseconds in a day.
pub const MICROS_PER_DAY: i64 = 86_400_000_000;
/// Nanoseconds in a second.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;
/// Nanoseconds in a day.
pub const NANOS_PER_DAY: i64 = 86_400 * NANOS_PER_SECOND;

const DAYS_PER_400_YEARS: i64 = 146_097;
/// Days from 1 March of year 0 to 1970. A year that starts in March has its leap day last.
const EPOCH_OFFSET_DAYS: i64 = 719_468;

/// Returns the days since 1970 of a date, if it exists in the years 1 to 9999.
#[inline]
pub fn days_from_civil(year: u32, month: u32, day: u32) -> Option<i32> {
    let month_length =
        *[0_u8, 31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31].get(month as usize)?;
    let is_valid = (1..=9999).contains(&year)
        && ((1..=month_length.into()).contains(&day)
            || (month == 2 && day == 29 && is_leap_year(year)));
    if !is_valid {
        return None;
    }
    // Branchless, because the month is unpredictable. From here, years start in March.
    let year = year - u32::from(month <= 2);
    let month_from_march = (month + 9) % 12;
    let days =
        year * 365 + year / 4 - year / 100 + year / 400 + (153 * month_from_march + 2) / 5 + day
            - 1;
    Some((i64::from(days) - EPOCH_OFFSET_DAYS) as i32)
}

/// Appends the date that is `days` after 1970, as `2026-07-01`, `10000-01-01` or `0002-01-01 (BC)`.
#[inline]
pub fn write_date(output: &mut Vec<u8>, days: i64) {
    // Adding 400-year eras keeps the month and the day, and makes the arithmetic unsigned.
    const ERA_OFFSET: i64 = 1 << 20;
    let quarter_days = 4 * (days + EPOCH_OFFSET_DAYS + ERA_OFFSET * DAYS_PER_400_YEARS) as u64 + 3;
    let century = quarter_days / DAYS_PER_400_YEARS as u64;
    let quarter_days_of_century = (quarter_days % DAYS_PER_400_YEARS as u64) as u32 | 3;
    let year_of_century = quarter_days_of_century / 1461;
    let day_of_year = quarter_days_of_century % 1461 / 4;
    let month_from_march = (5 * day_of_year + 2) / 153;
    let is_next_year = month_from_march > 9;
    let month = month_from_march + 3 - 12 * u32::from(is_next_year);
    let day = day_of_year - (153 * month_from_march + 2) / 5 + 1;
    let year = century as i64 * 100 - ERA_OFFSET * 400
        + i64::from(year_of_century)
        + i64::from(is_next_year);

    let year_of_era = if year > 0 { year } else { 1 - year } as u32;
    write_zero_padded(output, (year_of_era / 100).into());
    let [y1, y2] = format_two_digits(year_of_era % 100);
    let [m1, m2] = format_two_digits(month);
    let [d1, d2] = format_two_digits(day);
    output.extend_from_slice(&[y1, y2, b'-', m1, m2, b'-', d1, d2]);
    if year <= 0 {
        output.extend_from_slice(b" (BC)");
    }
}

/// Appends non-negative `nanos` as `10:20:30.12`, without trailing zeros. The hours may exceed 24.
#[inline]
pub fn write_time(output: &mut Vec<u8>, nanos: i64) {
    let seconds = nanos / NANOS_PER_SECOND;
    let fraction = nanos % NANOS_PER_SECOND;
    write_zero_padded(output, seconds / 3600);
    let [m1, m2] = format_two_digits((seconds / 60 % 60) as u32);
    let [s1, s2] = format_two_digits((seconds % 60) as u32);
    output.extend_from_slice(&[b':', m1, m2, b':', s1, s2]);
    if fraction != 0 {
        output.push(b'.');
        let mut buffer = itoa::Buffer::new();
        let padded_fraction = &buffer.format(NANOS_PER_SECOND + fraction)[1..];
        output.extend_from_slice(padded_fraction.trim_end_matches('0').as_bytes());
    }
}

/// Appends the date `days` after 1970, a space, and the time `nanos` after midnight.
#[inline]
pub fn write_timestamp(output: &mut Vec<u8>, days: i64, nanos: i64) {
    write_date(output, days);
    output.push(b' ');
    write_time(output, nanos);
}

#[inline(always)]
fn is_leap_year(year: u32) -> bool {
    year.is_multiple_of(4) && (!year.is_multiple_of(100) || year.is_multiple_of(400))
}

/// Formats a number below 100 as two ASCII digits.
#[inline(always)]
fn format_two_digits(number: u32) -> [u8; 2] {
    let tens = (number * 103) >> 10;
    ((tens | (number - tens * 10) << 8) as u16 + 0x3030).to_le_bytes()
}

/// Appends `number` with at least two digits.
#[inline(always)]
fn write_zero_padded(output: &mut Vec<u8>, number: i64) {
    match number {
        0..100 => output.extend_from_slice(&format_two_digits(number as u32)),
        _ => output.extend_from_slice(itoa::Buffer::new().format(number).as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use jiff::civil::date;

    use super::*;

    #[test]
    fn day_numbers_match_jiff() {
        for day in date(1, 1, 1).series(jiff::Span::new().days(97)) {
            let days =
                days_from_civil(day.year() as u32, day.month() as u32, day.day() as u32).unwrap();
            assert_eq!(days, (day - date(1970, 1, 1)).get_days());
            let mut text = Vec::new();
            write_date(&mut text, days.into());
            assert_eq!(text, day.to_string().as_bytes());
        }
    }

    #[test]
    fn days_from_civil_rejects_invalid_dates() {
        for (year, month, day) in [
            (1900, 2, 29),
            (2026, 4, 31),
            (0, 1, 1),
            (2026, 0, 1),
            (2026, 13, 1),
        ] {
            assert_eq!(
                days_from_civil(year, month, day),
                None,
                "{year}-{month}-{day}"
            );
        }
    }

    #[test]
    fn write_date_formats_years_outside_four_digits() {
        let first_day = days_from_civil(1, 1, 1).unwrap();
        let last_day = days_from_civil(9999, 12, 31).unwrap();
        for (days, expected) in [
            (first_day - 1, "0001-12-31 (BC)"),
            (last_day + 1, "10000-01-01"),
        ] {
            let mut text = Vec::new();
            write_date(&mut text, days.into());
            assert_eq!(text, expected.as_bytes());
        }
    }
}
