//! The setting of model prices, as rows of a form.

use crate::domain::invalid::read;
use crate::domain::money::Usd;
use crate::domain::prices::{Price, Prices};
use crate::pages::prelude::*;

/// Each field's name and label.
pub const COLUMNS: [(&str, &str); 5] = [
    ("model", "Model"),
    ("input", "Input"),
    ("output", "Output"),
    ("cacheRead", "Cache read"),
    ("cacheWrite", "Cache write"),
];

pub type PriceRow = [String; 5];

/// Dollars for a million tokens, with or without the unit that a provider's price list prints after them.
pub struct Rate(pub Usd);

impl std::str::FromStr for Rate {
    type Err = String;

    fn from_str(typed: &str) -> Result<Self, String> {
        let is_million = |unit: &str| {
            let unit = unit.to_lowercase().replace(' ', "");
            ["mtok", "m", "1m", "million"].contains(&unit.trim_end_matches("tokens"))
        };
        let with_unit = typed.split_once('/').filter(|(_, unit)| is_million(unit));
        with_unit.map_or(typed, |(amount, _)| amount).parse().map(Self)
    }
}

pub fn saved(value: &Value) -> Vec<PriceRow> {
    let row = |(model, price): (String, Price)| {
        let text = |rate: Option<Usd>| rate.map(|rate| rate.dollars().to_string()).unwrap_or_default();
        [
            model,
            text(Some(price.input)),
            text(Some(price.output)),
            text(price.cache_read),
            text(price.cache_write),
        ]
    };
    read::<Prices>(value).unwrap_or_default().into_iter().map(row).collect()
}

/// The posted rows, without blank ones and the one whose Remove button was pressed.
pub fn typed(form: &Form) -> Vec<PriceRow> {
    let columns = COLUMNS.map(|(name, _)| form.all(name));
    let kept = (0..columns[0].len()).filter(|index| form.text("removeRow") != index.to_string());
    let rows = kept.map(|index| {
        columns.each_ref().map(|cells| cells.get(index).map_or("", |cell| cell.trim()).to_owned())
    });
    rows.filter(|row| row.iter().any(|cell| !cell.is_empty())).collect()
}

/// The field that a refusal of one cell names.
pub fn cell(row: usize, column: usize) -> String {
    format!("value[{row}][{column}]")
}

pub fn value(form: &Form) -> Result<Value> {
    let mut prices = Prices::new();
    for (index, row) in typed(form).into_iter().enumerate() {
        let refusal = |column, message: String| Code::InvalidRequest.at(&cell(index, column), message);
        let dollars = |column: usize| match row[column].as_str() {
            "" => Err(refusal(column, "give the prices of input and output; 0 is free".to_owned())),
            typed => typed.parse::<Rate>().map(|rate| rate.0).map_err(|message| refusal(column, message)),
        };
        let optional = |column: usize| (!row[column].is_empty()).then(|| dollars(column)).transpose();
        match row[0].as_str() {
            "" => return Err(refusal(0, "name the model, as steps do".to_owned())),
            model if prices.contains_key(model) => {
                return Err(refusal(0, format!("another row is already for {model}")));
            }
            model => {
                let (input, output) = (dollars(1)?, dollars(2)?);
                let price = Price { input, output, cache_read: optional(3)?, cache_write: optional(4)? };
                prices.insert(model.to_owned(), price)
            }
        };
    }
    Ok(json!(prices))
}
