//! Which item of a list a step runs for.

use serde::{Deserialize, Serialize};

/// The number, from 1, of the item that each `control.each` around a step is at. Outermost first.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ItemNumbers(pub Vec<u32>);

impl ItemNumbers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn innermost(&self) -> Option<u32> {
        self.0.last().copied()
    }

    /// The number of the item whose own list the innermost is in.
    pub fn outer(&self) -> Option<u32> {
        self.0.iter().rev().nth(1).copied()
    }

    /// What follows a step's id in the names that must differ from item to item, such as `.item2.item7`.
    pub fn as_suffix(&self) -> String {
        self.0.iter().map(|number| format!(".item{number}")).collect()
    }

    /// The words that follow a step in a sentence, such as " for item 7 of item 2". They are empty outside a list.
    pub fn as_clause(&self) -> String {
        let words = |(depth, number)| format!(" {} item {number}", if depth == 0 { "for" } else { "of" });
        self.0.iter().rev().enumerate().map(words).collect()
    }
}
