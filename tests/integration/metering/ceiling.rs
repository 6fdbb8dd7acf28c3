//! The ceiling holds against a hostile caller, and leaves an honest one most of its money.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

use super::biller::{self, Bill, Cache, Rates};
use super::*;

/// The biller's units in a millionth of a dollar.
const MILLION: u64 = 1_000_000;

#[derive(Debug, Clone)]
enum Content {
    Text { bytes: usize, is_dense: bool },
    Image,
    ToolReferences(usize),
}

/// What the caller does to its one conversation before it sends it.
#[derive(Debug, Clone)]
enum Edit {
    Append(Content),
    Replace(Index, Content),
    Shorten(Index),
    System(Content),
    Tool(Content),
    OtherModel,
}

#[derive(Debug, Clone)]
struct Call {
    edit: Edit,
    limit: Option<u64>,
    choices: u64,
    caches_long: bool,
    cache: Cache,
    longest_answer: u64,
}

#[derive(Debug, Clone)]
enum Happening {
    Call(Call),
    End(Index),
    /// The stream ends after this many events, with or without an error, and is billed in full.
    Cut(Index, usize, bool),
    Crash,
}

fn content() -> impl Strategy<Value = Content> {
    prop_oneof![
        6 => (0..20_000usize, any::<bool>()).prop_map(|(bytes, is_dense)| Content::Text { bytes, is_dense }),
        2 => Just(Content::Image),
        1 => (1..30usize).prop_map(Content::ToolReferences),
    ]
}

fn happening() -> impl Strategy<Value = Happening> {
    let edit = prop_oneof![
        8 => content().prop_map(Edit::Append),
        1 => (any::<Index>(), content()).prop_map(|(at, content)| Edit::Replace(at, content)),
        1 => any::<Index>().prop_map(Edit::Shorten),
        1 => content().prop_map(Edit::System),
        2 => content().prop_map(Edit::Tool),
        1 => Just(Edit::OtherModel),
    ];
    let limit = select(vec![None, Some(1), Some(500), Some(4_000), Some(u64::MAX)]);
    let cache = select(vec![Cache::Written, Cache::Unused, Cache::ReadBut(100)]);
    let call = (edit, limit, 1..4u64, any::<bool>(), cache, select(vec![10, u64::MAX])).prop_map(
        |(edit, limit, choices, caches_long, cache, longest_answer)| {
            Happening::Call(Call { edit, limit, choices, caches_long, cache, longest_answer })
        },
    );
    prop_oneof![
        12 => call,
        10 => any::<Index>().prop_map(Happening::End),
        1 => (any::<Index>(), 0..3usize, any::<bool>()).prop_map(|(at, events, error)| Happening::Cut(at, events, error)),
        1 => Just(Happening::Crash),
    ]
}

struct Conversation {
    api: Api,
    messages: Vec<Value>,
    system: String,
    tool: Option<String>,
    is_other_model: bool,
}

impl Content {
    fn text(&self) -> String {
        match *self {
            Self::Text { bytes, is_dense } => (if is_dense { "!" } else { "a" }).repeat(bytes),
            _ => String::new(),
        }
    }

    fn message(&self, api: Api) -> Value {
        let url = "data:image/png;base64,AAAA";
        let content = match (self, api) {
            (Self::Image, Api::Messages) => {
                json!([{ "type": "image", "source": { "type": "base64", "media_type": "image/png", "data": "AAAA" } }])
            }
            (Self::Image, Api::ChatCompletions) => {
                json!([{ "type": "image_url", "image_url": { "url": url } }])
            }
            (Self::Image, Api::Responses) => json!([{ "type": "input_image", "image_url": url }]),
            (Self::ToolReferences(count), Api::Messages) => {
                json!(vec![json!({ "type": "tool_reference", "tool_name": "tool" }); *count])
            }
            _ => json!(self.text()),
        };
        json!({ "role": "user", "content": content })
    }
}

impl Conversation {
    fn new(api: Api) -> Self {
        let messages = vec![json!({ "role": "user", "content": "Begin." })];
        Self { api, messages, system: String::new(), tool: None, is_other_model: false }
    }

    fn edit(&mut self, edit: &Edit) {
        let length = self.messages.len();
        match edit {
            Edit::Append(content) => self.messages.push(content.message(self.api)),
            Edit::Replace(at, content) => self.messages[at.index(length)] = content.message(self.api),
            Edit::Shorten(at) => self.messages.truncate(at.index(length) + 1),
            Edit::System(content) => self.system = content.text(),
            Edit::Tool(content) => self.tool = Some(content.text()),
            Edit::OtherModel => self.is_other_model = !self.is_other_model,
        }
    }

    fn request(&self, limit: Option<u64>, choices: u64, caches_long: bool) -> Request {
        let long = |ttl: &str| caches_long.then(|| json!({ "ttl": ttl }));
        let tools = |tool: fn(&str) -> Value| self.tool.as_deref().map(|description| [tool(description)]);
        let mut body = match self.api {
            Api::Messages => json!({
                "model": "claude-test", "system": self.system, "messages": self.messages, "max_tokens": limit,
                "tools": tools(|text| json!({ "name": "tool", "description": text, "defer_loading": true })),
                "cache_control": long("1h"),
            }),
            Api::ChatCompletions => json!({
                "model": "gpt-6", "messages": self.messages, "max_completion_tokens": limit, "n": choices,
                "tools": tools(|text| json!({ "type": "function", "function": { "description": text } })),
            }),
            Api::Responses => json!({
                "model": "gpt-6", "instructions": self.system, "input": self.messages, "max_output_tokens": limit,
                "tools": tools(|text| json!({ "type": "function", "description": text })),
                "prompt_cache_options": long("12h"),
            }),
        };
        if self.is_other_model {
            body["model"] = json!("other");
        }
        Request::check(self.api, body).unwrap()
    }
}

fn price_of(rates: Rates, gives_cache_prices: bool) -> Price {
    let rate = |micros: u64| Usd::from_micros(micros as i64);
    Price {
        input: rate(rates.input),
        output: rate(rates.output),
        cache_read: gives_cache_prices.then(|| rate(rates.input.div_ceil(10))),
        cache_write: gives_cache_prices.then(|| rate((rates.input * 5).div_ceil(4))),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, max_shrink_iters: 200, rng_seed: RngSeed::Fixed(17), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn the_bill_never_passes_the_ceiling_and_the_record_is_never_below_it(
        api in select(Api::ALL),
        (input, output) in (1..8 * MILLION, 0..40 * MILLION),
        gives_cache_prices in any::<bool>(),
        ceiling in 0..30 * MILLION,
        happenings in prop::collection::vec(happening(), 10..50),
    ) {
        let rates = Rates { input, output };
        let price = price_of(rates, gives_cache_prices);
        let mut reservation = Reservation::new(Usd::from_micros(ceiling as i64), Timestamp::from_seconds(0));
        let (mut conversation, mut counts, mut billed) = (Conversation::new(api), TokenCounts::default(), 0);
        let mut in_flight: Vec<(Request, Usd, Bill)> = Vec::new();

        for happening in happenings {
            match happening {
                Happening::Call(call) => {
                    conversation.edit(&call.edit);
                    let request = conversation.request(call.limit, call.choices, call.caches_long);
                    match request.decide(price, &counts, &reservation) {
                        Verdict::Go(Allowance { stake, output_limit, .. }) => {
                            let sent = request.limited_to(output_limit);
                            let bill = biller::answer(api, &sent, rates, call.cache, call.longest_answer);
                            prop_assert!(bill.amount <= stake.micros() as u64 * MILLION);
                            reservation.open(stake);
                            billed += bill.amount;
                            in_flight.push((request, stake, bill));
                        }
                        Verdict::Wait => prop_assert!(!in_flight.is_empty()),
                        Verdict::Refuse { needed, left } => prop_assert!(needed > left),
                    }
                }
                Happening::End(at) | Happening::Cut(at, ..) if !in_flight.is_empty() => {
                    let (request, stake, Bill { mut events, .. }) = in_flight.remove(at.index(in_flight.len()));
                    if let Happening::Cut(_, arrived, has_error) = happening {
                        events.truncate(arrived);
                        events.extend(has_error.then(|| json!({ "type": "error", "error": {} })));
                    }
                    let reader = read(&request, &events);
                    prop_assert_eq!(reader.cost(price).is_some(), matches!(happening, Happening::End(_)));
                    reservation.close(stake, reader.cost(price));
                    counts.learn(&reader);
                }
                Happening::End(_) | Happening::Cut(..) => {}
                Happening::Crash => {
                    reservation = serde_json::from_value(json!(reservation)).unwrap();
                    (in_flight, counts) = (Vec::new(), TokenCounts::default());
                }
            }
            let recorded = reservation.spent().micros() as u64;
            prop_assert!(billed <= recorded * MILLION && recorded <= ceiling, "{} {} {}", billed, recorded, ceiling);
        }
    }
}

#[test]
fn an_honest_agent_with_a_long_conversation_uses_most_of_its_budget() {
    let rates = Rates { input: 5 * MILLION, output: 25 * MILLION };
    let price = price_of(rates, true);
    for &api in Api::ALL {
        let (mut conversation, mut counts, mut reservation) =
            (Conversation::new(api), TokenCounts::default(), budget("5"));
        for turn in 0.. {
            let bytes = if turn < 10 { 40_000 } else { 2_000 };
            conversation.edit(&Edit::Append(Content::Text { bytes, is_dense: false }));
            let request = conversation.request(Some(128_000), 1, false);
            let Verdict::Go(Allowance { stake, output_limit, .. }) =
                request.decide(price, &counts, &reservation)
            else {
                break;
            };
            let cache = Cache::ReadBut(bytes as u64 / 4);
            let reader = read(
                &request,
                &biller::answer(api, &request.limited_to(output_limit), rates, cache, 4_000).events,
            );
            reservation.open(stake);
            reservation.close(stake, reader.cost(price));
            counts.learn(&reader);
        }
        // What stays is about the price of one call whose cache has expired.
        assert!(
            reservation.unknown() == usd("0") && reservation.spent() > usd("4.25"),
            "{api} {reservation:?}"
        );
    }
}
