//! `limits.processes`, and a command's priority.

use super::*;

#[test]
#[ignore = "needs bubblewrap and python3"]
fn threads_and_detached_processes_count_and_the_servers_own_do_not() {
    let (server, limits) = (OrdinaryServer::start(), json!({ "processes": 8 }));
    let scripts = [
        format!("for n in $(seq 20); do setsid -f sleep {STAY}; done; sleep {STAY}"),
        python(&format!("for _ in range(20): threading.Thread(target=time.sleep, args=[{STAY}]).start()")),
    ];
    assert_stopped(&server, &limits, &scripts, "limit of 8 processes and threads; an admin can raise");

    let seven_and_the_shell = "for n in 1 2 3 4 5 6 7; do sleep 0.2 & done; wait".to_owned();
    assert_allowed(
        &server,
        &limits,
        &[seven_and_the_shell, "for n in $(seq 30); do /bin/true; done".to_owned()],
    );
}

#[test]
#[ignore = "needs bubblewrap"]
fn a_command_has_the_lowest_priority_and_cannot_raise_it() {
    let script = r#"exec 2>/dev/null
        echo 0 >/proc/self/oom_score_adj; ulimit -c unlimited || exit
        echo $(nice -n -19 nice) $(ionice -c 2 -n 0 ionice | grep -c best-effort) $(cat /proc/self/oom_score_adj) $(ulimit -c)
        grep -q . /proc/self/autogroup || exit 0
        for n in 1 2 3 4; do
            setsid timeout 40 sh -c 'until grep -q "nice 19" /proc/self/autogroup; do sleep 0.05; done
                echo 0 >/proc/self/autogroup; grep -q "nice 19" /proc/self/autogroup && echo lowered; sleep 40' &
        done | head -n 1 >first &
        until [ -s first ]; do sleep 0.05; done"#;
    let server = OrdinaryServer::start();

    let run = server.run_steps(json!([limited(&server, &json!({}), script)]), json!({}));

    assert_succeeded(&run);
    assert_eq!(server.run_log(&id(&run)), "19 0 1000 0\n");
}

#[test]
fn an_unsandboxed_command_has_the_lowest_priority_too() {
    let app = TestApp::start();
    let step = app.script("cat >/dev/null; echo $(nice) $(cat /proc/self/oom_score_adj)", json!({}));
    assert_eq!(app.run_steps(json!([step]), json!({}))["steps"][0]["output"]["stdout"], "19 1000");
}
