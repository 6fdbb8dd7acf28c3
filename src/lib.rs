//! Sluicegate: a self-hosted gate between events and work.
//!
//! Modules are listed top layer first. Each imports only from the layers below it. A module is `pub` only if the
//! tests or benchmarks use it, so that the compiler can report unused code in the others.

pub mod app;
pub mod cli;

pub mod api;
pub mod pages;

mod explain;
pub mod manage;

pub mod engine;
pub mod runner;

mod outbox;
mod policy;
mod web;

pub mod state;

pub mod clients;
pub mod store;

pub mod domain;
