pub mod clients;
pub mod domain;
pub mod engine;
pub mod policy;
pub mod runner;
pub mod store;
pub mod web;
