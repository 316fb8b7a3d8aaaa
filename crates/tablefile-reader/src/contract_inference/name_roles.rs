//! What a column's name says about its values.

#[rustfmt::skip]
const IDENTIFIER_WORDS: &[&str] = &[
    "id", "ids", "code", "zip", "postcode", "zipcode", "postal", "plz", "sku", "ean", "upc", "gtin", "isbn", "barcode", "asin",
    "account", "acct", "konto", "iban", "phone", "telephone", "telefon", "tel", "mobile", "fax", "ref", "reference", "key", "код",
    "артикул", "инн", "телефон", "счет", "счёт",
];
/// These name an identifier only as the last word: `order no`, but not `no of orders`.
const IDENTIFIER_ENDINGS: &[&str] = &["no", "nr", "number", "номер"];
#[rustfmt::skip]
const COUNT_WORDS: &[&str] = &[
    "count", "qty", "quantity", "units", "clicks", "impressions", "views", "visits", "sessions", "users", "orders", "calls",
    "items", "installs", "menge", "anzahl", "количество",
];
#[rustfmt::skip]
const RATIO_WORDS: &[&str] = &[
    "rate", "ratio", "share", "percent", "percentage", "pct", "avg", "average", "mean", "ctr", "cpc", "cpm", "cpa", "roas", "roi",
    "latitude", "longitude", "lat", "lon", "lng",
];
#[rustfmt::skip]
const AMOUNT_WORDS: &[&str] = &[
    "amount", "amt", "cost", "costs", "price", "spend", "spent", "revenue", "sales", "income", "profit", "total", "subtotal",
    "sum", "value", "balance", "fee", "fees", "tax", "vat", "discount", "commission", "charge", "payment", "payout", "refund",
    "debit", "credit", "net", "gross", "budget", "salary", "weight", "usd", "eur", "gbp", "betrag", "preis", "kosten", "umsatz",
    "summe", "saldo", "montant", "prix", "importe", "precio", "importo", "prezzo", "bedrag", "prijs", "сумма", "цена", "стоимость",
];

/// The kind of value that a name announces.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum NameRole {
    Identifier,
    Count,
    /// A quotient, whose digits do not end.
    Ratio,
    Amount,
    Unknown,
}

impl NameRole {
    /// The last word with a role decides: `account balance` is an amount, and `payment id` an identifier.
    pub fn from_name(name: &str) -> Self {
        let words = split_words(name);
        let is_identifier =
            |last: &String| IDENTIFIER_ENDINGS.contains(&last.as_str()) || last.ends_with("nummer");
        if words.last().is_some_and(is_identifier) {
            return Self::Identifier;
        }
        let roles: Vec<_> = words
            .iter()
            .filter_map(|word| Self::from_word(word))
            .collect();
        match roles.last() {
            Some(Self::Identifier) => Self::Identifier,
            // `average price` and `cost per click` are quotients.
            _ if roles.contains(&Self::Ratio) || words.iter().any(|word| word == "per") => {
                Self::Ratio
            }
            Some(role) => *role,
            None => Self::Unknown,
        }
    }

    fn from_word(word: &str) -> Option<Self> {
        [
            (IDENTIFIER_WORDS, Self::Identifier),
            (COUNT_WORDS, Self::Count),
            (RATIO_WORDS, Self::Ratio),
            (AMOUNT_WORDS, Self::Amount),
        ]
        .into_iter()
        .find_map(|(words, role)| words.contains(&word).then_some(role))
    }
}

/// Splits at every character but a letter, and before the capital of `orderId`. The words are in lower case.
fn split_words(name: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in name.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(if character.is_alphabetic() {
            character
        } else {
            ' '
        });
    }
    spaced.split_whitespace().map(str::to_lowercase).collect()
}

#[cfg(test)]
mod tests {
    use super::NameRole::{Amount, Count, Identifier, Ratio, Unknown};
    use super::*;

    #[test]
    fn role_follows_whole_words_of_name() {
        for (name, expected) in [
            ("orderID", Identifier),
            ("EAN13", Identifier),
            ("payment_id", Identifier),
            ("Invoice No.", Identifier),
            ("Artikelnummer", Identifier),
            ("Account balance", Amount),
            ("Cost (EUR)", Amount),
            ("Total clicks", Count),
            ("No. of orders", Count),
            ("Avg. price", Ratio),
            ("cost per click", Ratio),
            ("paid", Unknown),
        ] {
            assert_eq!(NameRole::from_name(name), expected, "{name}");
        }
    }
}
