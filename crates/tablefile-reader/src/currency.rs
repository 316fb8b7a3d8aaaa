//! The currency symbols and codes that may accompany an amount.

/// The most common symbols come first, because the list is searched in order.
#[rustfmt::skip]
pub(crate) const SYMBOLS: &[&str] = &[
    "$", "€", "£", "¥", "₽", "₹", "₩", "₺", "₴", "₪", "₫", "₦", "₱", "₸", "₾", "₡", "₲", "₵", "฿", "￥", "＄", "元", "円",
    "US$", "R$", "A$", "AU$", "C$", "CA$", "HK$", "MX$", "NT$", "NZ$", "S$", "CN¥", "JP¥",
    "zł", "Kč", "kr", "kr.", "Ft", "lei", "Fr.", "Rs", "Rs.", "Rp", "RM", "TL", "руб", "руб.", "р.", "грн", "грн.", "лв.",
];

/// The ISO 4217 codes, and the customary `RMB` and `RUR`, in ascending order.
#[rustfmt::skip]
pub(crate) const CODES: &[&str] = &[
    "AED", "AFN", "ALL", "AMD", "ANG", "AOA", "ARS", "AUD", "AWG", "AZN", "BAM", "BBD", "BDT", "BGN", "BHD", "BIF", "BMD",
    "BND", "BOB", "BRL", "BSD", "BTN", "BWP", "BYN", "BZD", "CAD", "CDF", "CHF", "CLP", "CNY", "COP", "CRC", "CUP", "CVE",
    "CZK", "DJF", "DKK", "DOP", "DZD", "EGP", "ERN", "ETB", "EUR", "FJD", "FKP", "GBP", "GEL", "GHS", "GIP", "GMD", "GNF",
    "GTQ", "GYD", "HKD", "HNL", "HRK", "HTG", "HUF", "IDR", "ILS", "INR", "IQD", "IRR", "ISK", "JMD", "JOD", "JPY", "KES",
    "KGS", "KHR", "KMF", "KPW", "KRW", "KWD", "KYD", "KZT", "LAK", "LBP", "LKR", "LRD", "LSL", "LYD", "MAD", "MDL", "MGA",
    "MKD", "MMK", "MNT", "MOP", "MRU", "MUR", "MVR", "MWK", "MXN", "MYR", "MZN", "NAD", "NGN", "NIO", "NOK", "NPR", "NZD",
    "OMR", "PAB", "PEN", "PGK", "PHP", "PKR", "PLN", "PYG", "QAR", "RMB", "RON", "RSD", "RUB", "RUR", "RWF", "SAR", "SBD",
    "SCR", "SDG", "SEK", "SGD", "SHP", "SLE", "SOS", "SRD", "SSP", "STN", "SYP", "SZL", "THB", "TJS", "TMT", "TND", "TOP",
    "TRY", "TTD", "TWD", "TZS", "UAH", "UGX", "USD", "UYU", "UZS", "VES", "VND", "VUV", "WST", "XAF", "XCD", "XOF", "XPF",
    "YER", "ZAR", "ZMW",
];

/// Currencies that are also words, units or product names: `TOP 10`, `5 KGS`, `PHP 8.4`.
const HOMONYMS: &[&str] = &[
    "ALL", "AMD", "BOB", "BSD", "BTN", "CRC", "CUP", "CVE", "Ft", "GEL", "KGS", "MAD", "MOP",
    "PEN", "PHP", "RM", "SDG", "SOS", "STN", "TL", "TOP",
];

/// A currency symbol or code. `€` and `EUR` are different values.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Currency(u8);

impl Currency {
    /// Parses a symbol or a code, in its exact letter case.
    #[inline]
    pub fn parse(text: &str) -> Option<Self> {
        // Most words beside a number are longer than any symbol of ASCII characters.
        if text.len() > 3 && text.is_ascii() {
            return None;
        }
        let is_code = text.len() == 3 && text.bytes().all(|byte| byte.is_ascii_uppercase());
        let index = if is_code {
            SYMBOLS.len() + CODES.binary_search(&text).ok()?
        } else {
            SYMBOLS.iter().position(|symbol| *symbol == text)?
        };
        Some(Self(index as u8))
    }

    /// The symbol or the code.
    pub fn as_str(self) -> &'static str {
        let index = usize::from(self.0);
        SYMBOLS
            .get(index)
            .unwrap_or_else(|| &CODES[index - SYMBOLS.len()])
    }

    /// Whether the text has another common meaning beside a number.
    #[inline]
    pub(crate) fn is_homonym(self) -> bool {
        self.is_alphabetic() && HOMONYMS.contains(&self.as_str())
    }

    /// Whether the text consists of ASCII letters, and so could be the prefix of an identifier.
    #[inline]
    pub(crate) fn is_alphabetic(self) -> bool {
        self.as_str().bytes().all(|byte| byte.is_ascii_alphabetic())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_currency_round_trips() {
        for text in SYMBOLS.iter().chain(CODES).chain(HOMONYMS) {
            assert_eq!(Currency::parse(text).map(Currency::as_str), Some(*text));
        }
        assert_eq!(Currency::parse("usd"), None);
        assert_eq!(Currency::parse("SKU"), None);
    }
}
