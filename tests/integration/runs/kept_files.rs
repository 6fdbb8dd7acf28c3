//! The files of a failed run: it has them when it is resumed, and they are bounded in age and size.

use sluicegate::runner::FileSweeper;

use super::resuming::resumed;
use super::*;

/// An automation whose runs write a file, fail at a call, and then print the file.
struct Scene {
    app: TestApp,
    recorder: Recorder,
    automation: String,
}

impl Scene {
    fn writing(kilobytes: u32) -> Self {
        let app = TestApp::start();
        let recorder = app.recorder();
        let script = format!("echo built >>result; head -c {kilobytes}K /dev/zero >padding");
        let build = with(app.script(&script, json!({})), json!({ "id": "build" }));
        let steps = json!([build, recorder.step("ship"), app.script("cat result", json!({}))]);
        Self { automation: app.doing(steps, json!({})), app, recorder }
    }

    fn fail(&self) -> String {
        self.app.advance(SECOND);
        self.recorder.script([Answer::status(422)]);
        let run = self.app.start_run(&self.automation, json!({}));
        assert_ended(&self.app.finished(&run), "FAILED", "422");
        run
    }

    fn sweep(&self) {
        block_on(FileSweeper::new(self.app.engine.app_state.clone()).sweep()).unwrap();
    }

    fn directory(&self, run: &str) -> std::path::PathBuf {
        self.app.engine.app_state.run_directory(&run.parse().unwrap())
    }

    #[track_caller]
    fn assert_files_gone(&self, run: &str) {
        assert!(!self.directory(run).exists());
        assert_eq!(self.app.run(run)["resumeObstacle"], "FILES_GONE");
        assert_mentions(&self.app.steer(run, "resume").refuses(409, "NOT_RETRYABLE")["detail"], "files");
    }
}

#[test]
fn a_run_has_its_files_for_seven_days_and_after_a_restart() {
    let mut scene = Scene::writing(1);
    let (early, late) = (scene.fail(), scene.fail());
    assert_mentions(&scene.app.run(&early)["filesKeptUntil"], "2026-03-17T12:00:01");
    scene.app.restart_after(DAY * 6);
    scene.sweep();

    assert_eq!(resumed(&scene.app, &early)["steps"][2]["output"]["stdout"], "built");

    eventually("its files to go", || (!scene.directory(&early).exists()).then_some(()));
    scene.app.advance(DAY + MINUTE);
    scene.sweep();
    scene.assert_files_gone(&late);
    let trash = scene.app.engine.app_state.data_dir.join("trash");
    assert_eq!(std::fs::read_dir(trash).unwrap().count(), 0);
}

#[test]
fn beyond_the_cap_the_oldest_go_and_so_do_those_of_a_run_that_was_run_again() {
    let scene = Scene::writing(400);
    scene.app.set("runs.failedFilesMaxMegabytes", json!(1));
    let [oldest, older, newer, repeated] = [(); 4].map(|()| scene.fail());
    scene.app.finished(text(&scene.app.steer(&repeated, "run-again").is(200)["runId"]));

    scene.sweep();

    scene.assert_files_gone(&oldest);
    assert!(!scene.directory(&repeated).exists());
    [older, newer].iter().for_each(|run| assert_succeeded(&resumed(&scene.app, run)));
}

#[test]
fn a_run_whose_files_have_vanished_never_goes_on_in_an_empty_directory() {
    let scene = Scene::writing(1);
    let run = scene.fail();
    scene.app.admin().post("/api/v1/pause", json!({})).is(200);
    scene.app.steer(&run, "resume").is(200);
    scene.app.waiting(&run, "PAUSE");

    std::fs::remove_dir_all(scene.directory(&run)).unwrap();
    scene.app.admin().post("/api/v1/resume", json!({})).is(204);

    assert_ended(&scene.app.finished(&run), "FAILED", "are not on this server");
}

#[test]
fn a_run_whose_remaining_steps_need_no_files_can_be_resumed_without_them() {
    let app = TestApp::start();
    let recorder = app.recorder();
    recorder.script([Answer::status(422)]);
    let run = id(&app
        .run_steps(json!([app.script("echo built >result", json!({})), recorder.step("ship")]), json!({})));
    app.advance(DAY * 8);
    block_on(FileSweeper::new(app.engine.app_state.clone()).sweep()).unwrap();
    assert_eq!(app.run(&run)["filesKeptUntil"], Value::Null);

    assert_succeeded(&resumed(&app, &run));
}
