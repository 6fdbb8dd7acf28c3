//! The README and the pages under `docs/`, held against the product.

mod blocks;
mod command_lines;
mod concepts;
mod examples;
mod links;
mod page;
mod walk_throughs;
