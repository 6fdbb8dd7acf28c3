//! Two people who race to resume the failed runs of one automation, at any server that is up.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use super::fleet::Addresses;
use super::wire::{Message, Wire};
use crate::support::*;

/// What the servers answered to the presses of Resume.
#[derive(Default)]
pub struct Presses {
    /// The run of each press that was answered with 200.
    pub resumed: Vec<String>,
    /// Answers that no fault excuses.
    pub surprises: Vec<String>,
}

#[derive(Clone)]
struct Person {
    addresses: Addresses,
    token: String,
    automation: String,
    is_over: Arc<AtomicBool>,
}

impl Person {
    /// `None` if the server was down, or its database was.
    fn ask(&self, method: &str, path: &str) -> Option<Message> {
        let address = (*self.addresses[rand::random_range(0..self.addresses.len())].lock())?;
        let head = format!(
            "{method} /api/v1/{path} HTTP/1.1\r\nhost: localhost\r\nauthorization: Bearer {}",
            self.token
        );
        let mut wire = Wire::to(address, 2 * SECOND).ok()?;
        wire.send(&head, "").ok()?;
        wire.receive().ok().filter(|answer| answer.second_word() != "503")
    }

    fn keep_resuming(self) -> Presses {
        let mut presses = Presses::default();
        while !self.is_over.load(Ordering::Relaxed) {
            std::thread::sleep(Duration::from_millis(100));
            let Some(list) = self.ask("GET", &format!("runs?status=FAILED&automationId={}", self.automation))
            else {
                continue;
            };
            let list: Value = serde_json::from_slice(&list.body).unwrap();
            for run in list["items"].as_array().unwrap().iter().map(id) {
                let Some(answer) = self.ask("POST", &format!("runs/{run}/resume")) else { continue };
                match answer.second_word() {
                    "200" => presses.resumed.push(run),
                    "409" => {}
                    status => presses
                        .surprises
                        .push(format!("{run}: {status} {}", String::from_utf8_lossy(&answer.body))),
                }
            }
        }
        presses
    }
}

pub struct Resumers {
    people: Vec<JoinHandle<Presses>>,
    is_over: Arc<AtomicBool>,
}

impl Resumers {
    pub fn start(gate: &Gate, addresses: Addresses, automation: &str) -> Self {
        let (token, is_over) = (gate.cast.admin.token.clone(), Arc::<AtomicBool>::default());
        let person = Person { addresses, token, automation: automation.to_owned(), is_over: is_over.clone() };
        let begin = |person: Person| std::thread::spawn(move || person.keep_resuming());
        Self { people: std::iter::repeat_n(person, 2).map(begin).collect(), is_over }
    }

    pub fn finish(&mut self) -> Presses {
        self.is_over.store(true, Ordering::Relaxed);
        let mut all = Presses::default();
        for presses in self.people.drain(..).map(|person| person.join().unwrap()) {
            all.resumed.extend(presses.resumed);
            all.surprises.extend(presses.surprises);
        }
        all
    }
}

impl Drop for Resumers {
    fn drop(&mut self) {
        self.is_over.store(true, Ordering::Relaxed);
    }
}
