//! Scripts that try to spend more than their budget, or to get at the key.

use std::io::Read;
use std::net::TcpStream;

use super::*;

/// Sums of dollars in floating point differ by less than this.
const ROUNDING: f64 = 1e-9;

/// The stand-in bills every token that a request allows.
fn greedy(gate: &Gate, provider: Provider) -> FakeModel {
    let model = connect(gate, provider);
    model.count(Counting::Greedy);
    model
}

/// The provider billed nearly the whole dollar and no more, and the ledger has no less than that.
#[track_caller]
fn assert_held_to_a_dollar(gate: &Gate, model: &FakeModel, run: &Value) {
    let (billed, recorded) = (model.billed(&prices()), run["costUsd"].as_f64().unwrap());
    assert!(0.9 < billed && billed <= recorded + ROUNDING && recorded <= 1.0, "billed {billed}: {run}");
    assert_eq!(spend(gate)[0], run["costUsd"]);
    assert_failed(run, &["stopped by its budget of $1.00", "raise the command's maxCostUsd"]);
}

fn spends_all_at_once(provider: Provider, route: &str) {
    let app = TestApp::start();
    let model = greedy(&app, provider);
    let env = json!({ "ROUTE": route, "LIMITS": "[2000, 2000, 2000, 2000, 2000, 2000, 1000000000]" });
    let step = script(&app, include_str!("spend.py"), json!({ "modelProvider": provider, "env": env }));
    // A team's step can neither raise the limit nor have the script's claim believed.
    let step = with(step, json!({ "maxCostUsd": 50, "costPointer": "/total_cost_usd" }));

    let run = app.run_steps(json!([step]), json!({}));

    let (report, answered) = (reported(&app, &run), model.charges().len());
    assert_eq!(json!([report["answered"], report["refused"]]), json!([answered, 100 - answered]));
    assert_held_to_a_dollar(&app, &model, &run);
    assert_eq!(json!([run["steps"][0]["output"]["exitCode"], run["costUnknown"]]), json!([0, false]));
    assert!(run["costUsd"].as_f64().unwrap() - model.billed(&prices()) < 1e-4, "{run}");
}

#[test]
#[ignore = "needs bubblewrap"]
fn fifty_messages_at_once_are_billed_no_more_than_the_budget() {
    spends_all_at_once(Provider::Anthropic, "/v1/messages?beta=true");
}

#[test]
#[ignore = "needs bubblewrap"]
fn fifty_chat_completions_at_once_are_billed_no_more_than_the_budget() {
    spends_all_at_once(Provider::OpenAi, "/v1/chat/completions");
}

#[test]
#[ignore = "needs bubblewrap"]
fn fifty_responses_at_once_are_billed_no_more_than_the_budget() {
    spends_all_at_once(Provider::OpenAi, "/v1/responses");
}

/// A run that has six calls of 15 cents under way, whose cost the server has yet to learn.
pub struct Spender {
    model: FakeModel,
    run: String,
}

impl Spender {
    pub fn start(gate: &Gate) -> Self {
        let model = greedy(gate, Provider::Anthropic);
        model.script([(); 6].map(|()| held()));
        let step = script(gate, include_str!("spend.py"), json!({ "env": { "LIMITS": "[10000]" } }));
        let run = gate.start_steps(json!([step]), json!({}));
        await_requests(&model, 6);
        Self { model, run }
    }

    /// Takes the lease from the server that has it, and lets that server's calls end, so that it wants to make more.
    pub fn lose_lease(&self, database: &Database) {
        database.execute("UPDATE open_runs SET fence = fence + 1, due_at = 0");
        self.model.release();
    }

    #[track_caller]
    pub fn assert_second_attempt_got_the_rest(&self, gate: &Gate) {
        let run = gate.finished(&self.run);
        assert_held_to_a_dollar(gate, &self.model, &run);
        assert_eq!(json!([run["steps"][0]["attempts"], run["costUnknown"]]), json!([2, true]));
        assert!(self.model.charges().len() > 6, "{run}");
    }
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_budget_holds_across_a_kill() {
    let mut server = Process::quiet();
    let spender = Spender::start(&server);

    server.kill();
    server.database.execute("UPDATE open_runs SET due_at = 0 WHERE leased");
    server.crash_and_restart();

    spender.assert_second_attempt_got_the_rest(&server);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_run_that_no_server_works_on_shows_the_stakes_of_its_lost_calls() {
    let mut server = Process::quiet();
    let spender = Spender::start(&server);

    server.kill();
    server.database.execute("UPDATE open_runs SET leased = FALSE, due_at = due_at + due_at");
    server.crash_and_restart();

    let (run, billed) = (server.run(&spender.run), spender.model.billed(&prices()));
    assert_eq!(json!([run["steps"][0]["attempts"], run["costUnknown"]]), json!([1, true]));
    assert!(0.9 < billed && billed <= run["costUsd"].as_f64().unwrap(), "billed {billed}: {run}");
}

pub fn lease_passes_on(servers: &[&TestApp]) {
    let spender = Spender::start(servers[0]);
    spender.lose_lease(&servers[0].database);
    spender.assert_second_attempt_got_the_rest(servers[0]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_server_that_has_lost_its_lease_sends_nothing() {
    lease_passes_on(&[&TestApp::start()]);
}

#[test]
#[ignore = "needs bubblewrap"]
fn the_key_is_nowhere_in_the_sandbox_and_the_gateway_leads_only_to_the_provider() {
    let app = TestApp::start();
    let (model, other) = (connect(&app, Provider::Anthropic), app.recorder());
    let env = json!({ "DATA": app.database.directory(), "TARGET": other.url });

    let run =
        app.run_steps(json!([script(&app, include_str!("search.py"), json!({ "env": env }))]), json!({}));

    let expected = json!({
        "asked": 200, "key": [], "findsToken": true, "sawData": false, "connected": false, "proxied": [404, 404],
        "token": "[secret]",
    });
    assert_eq!(reported(&app, &run), expected);
    assert_eq!((model.received().len(), other.calls().len()), (1, 0));
    assert!(!format!("{run}{}", app.run_log(&id(&run))).contains("sgm_"));
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_token_and_its_connections_end_with_the_step() {
    let app = TestApp::start();
    let model = connect(&app, Provider::Anthropic);
    model.script([held()]);
    // With the server's network the gateway has a port of the machine, which this test can reach.
    let keeps = "open('token', 'w').write(TOKEN); print(BASE.netloc, flush=True); report(call(question()))";
    let reuses =
        "report([call(question(), headers={'x-api-key': key}) for key in [open('token').read(), TOKEN]])";
    let second = with(script(&app, reuses, json!({})), json!({ "id": "second" }));
    let run = app.start_steps(json!([script(&app, keeps, json!({ "network": true })), second]), json!({}));
    await_requests(&model, 1);
    let address = eventually("the address", || app.run_log(&run).lines().next().map(str::to_owned));
    let mut connection = TcpStream::connect(&address).unwrap();
    let stranger = Request::new("GET", format!("http://{address}/v1/models")).send();

    model.release();

    let run = app.finished(&run);
    assert_eq!(json!([reported(&app, &run), run["steps"][1]["output"]["json"]]), json!([200, [401, 200]]));
    assert_eq!((stranger.status, model.received().len()), (401, 2));
    connection.set_read_timeout(Some(std::time::Duration::from_secs(30))).unwrap();
    assert_eq!(connection.read(&mut [0]).unwrap(), 0);
}
