//! Sluicegate: a self-hosted gate between events and work.
//!
//! Modules are listed top layer first. Each imports only from the layers below it.

pub mod app;
pub mod cli;

pub mod api;
pub mod pages;

pub mod explain;
pub mod manage;

pub mod engine;
pub mod runner;

pub mod outbox;
pub mod policy;
pub mod web;

pub mod state;

pub mod clients;
pub mod store;

pub mod domain;
