//! A command's model provider, allowed hosts and limits, in the API, the form and files.

use sluicegate::domain::integration::Provider;

use super::*;
use crate::support::model_api::FakeModel;

fn metered() -> Value {
    json!({ "modelProvider": "anthropic", "maxCostUsd": 5 })
}

fn limits(memory: u32, processes: u32, disk: u32) -> Value {
    json!({ "memoryMb": memory, "processes": processes, "diskMb": disk })
}

#[test]
fn hosts_are_stored_clean_however_they_are_typed_and_bad_ones_are_refused() {
    let app = TestApp::start();
    let command = register(&app, "build", json!({}));
    let allow = |hosts: Value| app.admin().patch(&command, json!({ "allowedHosts": hosts }));

    for (typed, clean) in [
        (" PyPI.org ", "pypi.org"),
        ("HTTPS://registry.example.com/", "registry.example.com"),
        ("http://git.example.com:8443/", "git.example.com:8443"),
        ("example.com.", "example.com"),
        ("*.Example.co.uk.:22", "*.example.co.uk:22"),
        ("Bücher.example", "xn--bcher-kva.example"),
        ("192.0.2.7:3000", "192.0.2.7:3000"),
        ("2001:DB8:0::1", "[2001:db8::1]"),
        ("[2001:db8::1]:8080", "[2001:db8::1]:8080"),
    ] {
        assert_eq!(allow(json!([typed, clean])).is(200)["allowedHosts"], json!([clean]), "{typed}");
    }
    for (typed, why) in [
        ("*", "every host"),
        ("*:443", "every host"),
        ("*.com", "strangers"),
        ("*.co.uk", "strangers"),
        ("", "is not a host"),
        ("443", "is not a host"),
        ("*example.com", "is not a host"),
        ("a.*.example.com", "is not a host"),
        ("*.192.0.2.7", "is not a host"),
        ("a..example.com", "is not a host"),
        ("one.example two.example", "is not a host"),
        ("example.com:0", "port"),
        ("example.com:70000", "port"),
        ("https://example.com/team/repo", "whole host"),
        ("192.0.2.0/24", "range"),
        ("ssh://example.com", "HTTP"),
        ("https://me:hunter2@example.com", "password"),
    ] {
        let reply = allow(json!(["example.com", typed]));
        assert_refused(&reply, "allowedHosts[1]", why);
        assert!(!reply.text.contains("hunter2"));
    }
    let many = Value::from_iter((0..101).map(|number| format!("h{number}.example.com")));
    assert_refused(&allow(many), "allowedHosts", "at most 100");
}

#[test]
fn members_that_contradict_or_would_do_nothing_are_refused() {
    let app = TestApp::start();
    let model = FakeModel::start(Provider::Anthropic);
    app.connect("anthropic", with(model.config(), json!({ "secret": FakeModel::KEY })));
    let hosts = |members| with(json!({ "allowedHosts": ["example.com"] }), members);
    let meter = |members| with(metered(), members);

    for (members, field, why) in [
        (json!({ "modelProvider": "anthropic" }), "maxCostUsd", "above zero"),
        (meter(json!({ "maxCostUsd": 0 })), "maxCostUsd", "above zero"),
        (meter(json!({ "modelProvider": "gemini" })), "modelProvider", "anthropic, openai"),
        (meter(json!({ "unsandboxed": true })), "modelProvider", "needs the sandbox"),
        (meter(json!({ "costPointer": "/cost" })), "costPointer", "metered"),
        (meter(json!({ "secrets": { "ANTHROPIC_API_KEY": "old" } })), "secrets.ANTHROPIC_API_KEY", "gateway"),
        (meter(json!({ "env": { "ANTHROPIC_BASE_URL": "x" } })), "env.ANTHROPIC_BASE_URL", "gateway"),
        (meter(json!({ "secrets": { "MY_KEY": FakeModel::KEY } })), "secrets.MY_KEY", "real key"),
        (hosts(json!({ "network": true })), "allowedHosts", "turn network off"),
        (hosts(json!({ "unsandboxed": true })), "allowedHosts", "turn unsandboxed off"),
        (hosts(json!({ "env": { "https_proxy": "x" } })), "env.https_proxy", "proxy"),
        (json!({ "unsandboxed": true, "limits": { "diskMb": 5 } }), "limits", "sandboxed"),
        (json!({ "limits": { "memoryMb": 0 } }), "limits.memoryMb", "between 16 and"),
        (json!({ "limits": { "memory": 512 } }), "limits.memory", "memoryMb"),
    ] {
        assert_refused(&try_register(&app, "odd", members), field, why);
    }
    try_register(&app, "both", meter(json!({ "network": true }))).is(201);
}

#[test]
fn a_change_keeps_what_it_does_not_name_and_is_audited_in_words() {
    let app = TestApp::start();
    let members = json!({ "allowedHosts": ["example.com"], "limits": { "memoryMb": 512 } });
    let command = register(&app, "build", with(metered(), members));
    let change = |members| app.admin().patch(&command, members).is(200);

    let changed = change(json!({ "limits": { "diskMb": 100 } }));

    assert_eq!(changed["limits"], limits(512, 2048, 100));
    assert_eq!(
        json!([changed["modelProvider"], changed["allowedHosts"]]),
        json!(["anthropic", ["example.com"]])
    );
    assert_mentions(&app.admin().items("/api/v1/audit")[0]["summary"], "from 10240 MiB to 100 MiB");
    assert_eq!(change(json!({ "limits": { "memoryMb": null } }))["limits"], limits(4096, 2048, 100));
    let cleared = change(json!({ "limits": null, "modelProvider": null, "allowedHosts": [] }));
    assert_eq!(cleared["limits"], limits(4096, 2048, 10_240));
    assert_eq!(json!([cleared["modelProvider"], cleared["allowedHosts"]]), json!([null, []]));
}

#[test]
fn the_form_takes_them_marks_its_refusals_and_the_list_says_what_is_reached() {
    let app = TestApp::start();
    let (tab, new) = (Tab::of(&app, "admin@example.com"), "/commands/new");
    let good = || {
        let form = tab.open(new).form(new).set("name", "build").set("program", "true");
        form.set("modelProvider", "anthropic")
            .set("maxCostUsd", "5")
            .set("allowedHosts", "https://PyPI.org/, *.example.com\r\n\r\n pypi.org a.test;b.test")
            .set("limits.memoryMb", "8,192")
            .set("limits.diskMb", "")
    };
    for (field, wrong, blamed) in [
        ("allowedHosts", "*", "allowedHosts"),
        ("network", "true", "allowedHosts"),
        ("limits.processes", "1", "limits.processes"),
        ("maxCostUsd", "", "maxCostUsd"),
        ("unsandboxed", "true", "modelProvider"),
    ] {
        let page = Page::of(&tab.submit(&good().set(field, wrong)), 422);
        assert_eq!(page.attributes("[aria-invalid=true]", "name"), [blamed]);
    }

    tab.submit(&good()).is(303);

    let saved = app.admin().items(COMMANDS).remove(0);
    assert_eq!(saved["allowedHosts"], json!(["pypi.org", "*.example.com", "a.test", "b.test"]));
    assert_eq!(saved["limits"], limits(8192, 2048, 10_240));
    let reach =
        "Reaches only Anthropic models through the gateway, pypi.org, *.example.com, a.test and 1 more host";
    assert_says(&tab.open("/commands").text(".row .meta"), &[reach, "Metered, up to $5"]);
    let path = format!("/commands/{}", id(&saved));
    tab.submit(&tab.open(&path).form(&path)).is(303);
    assert_eq!(app.admin().items(COMMANDS), [saved]);
}

#[test]
fn a_file_gives_them_and_a_limit_that_it_leaves_out_has_its_default() {
    let app = TestApp::start();
    let command = register(&app, "build", json!({ "limits": { "diskMb": 100 } }));
    let shell = Shell::new(&app.database);
    let file = "commands:\n- name: build\n  argv: [make]\n  modelProvider: openai\n  maxCostUsd: 2\n  \
                allowedHosts: ['https://PyPI.org/', '*.example.com']\n  limits: {memoryMb: 512}\n";
    shell.write("gate.yaml", file);

    shell.ok("apply gate.yaml");

    assert_eq!(app.admin().get(&command).is(200)["limits"], limits(512, 2048, 10_240));
    let exported = String::from_iter(
        shell.export().into_iter().filter(|(name, _)| name.ends_with(".yaml")).map(|(_, text)| text),
    );
    assert_says(&exported, &["modelProvider: openai", "pypi.org", "*.example.com", "memoryMb: 512"]);
    assert!(!exported.contains("diskMb") && !exported.contains("trustedAgent"), "{exported}");
    assert_says(&shell.ok("plan exported"), &["Nothing would change"]);
    shell.write("gate.yaml", file.replace("*.example.com", "*.com"));
    assert_says(&shell.fails("plan gate.yaml"), &["gate.yaml:6", "allowedHosts[1]"]);
}
