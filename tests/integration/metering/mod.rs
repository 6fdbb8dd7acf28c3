//! The rules of metering, without a server.

mod answers;
mod biller;
mod bounds;
mod ceiling;
mod refusals;

use serde_json::{Value, json};
use sluicegate::domain::metering::{Allowance, Api, Request, TokenCounts, UsageReader, Verdict};
use sluicegate::domain::money::{Reservation, Usd};
use sluicegate::domain::prices::Price;
use sluicegate::domain::time::Timestamp;

fn usd(dollars: &str) -> Usd {
    dollars.parse().unwrap()
}

fn budget(dollars: &str) -> Reservation {
    Reservation::new(usd(dollars), Timestamp::from_seconds(0))
}

fn price(json: Value) -> Price {
    serde_json::from_value(json).unwrap()
}

fn usual_price() -> Price {
    price(json!({ "input": 4, "output": 20 }))
}

/// A short request, with `members` added or replaced.
fn body(api: Api, members: Value) -> Value {
    let conversation = if api == Api::Responses { "input" } else { "messages" };
    let model = if api == Api::Messages { "claude-test" } else { "gpt-5" };
    let mut body = json!({ "model": model, conversation: [{ "role": "user", "content": "Hello" }] });
    body.as_object_mut().unwrap().extend(members.as_object().unwrap().clone());
    body
}

fn request(api: Api, members: Value) -> Request {
    Request::check(api, body(api, members)).unwrap()
}

fn allowance(request: &Request, price: Price, counts: &TokenCounts, reservation: Reservation) -> Allowance {
    match request.decide(price, counts, &reservation) {
        Verdict::Go(allowance) => allowance,
        other => panic!("{other:?}"),
    }
}

fn read(request: &Request, events: &[Value]) -> UsageReader {
    let mut reader = request.reader();
    events.iter().for_each(|event| reader.read(event));
    reader
}
