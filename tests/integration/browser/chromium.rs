//! Headless Chromium behind chromedriver. Every action waits for its element.

use std::path::Path;
use std::process::Command;

use fantoccini::elements::Element;
use fantoccini::key::Key;
use fantoccini::{Client, ClientBuilder, Locator};
use hyper_util::client::legacy::connect::HttpConnector;
use tempfile::TempDir;

use crate::support::*;

const FLAGS: &str = "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking \
    --disable-component-update --disable-sync --window-size=1280,1000 --enable-bfcache --force-prefers-reduced-motion";
/// The same engine without the browser's own interface, which takes most of the processor time of a test.
const HEADLESS_SHELL: &str = "/usr/lib/chromium/chromium-headless-shell";

pub struct Chromium {
    client: Client,
    session_url: String,
    _driver: Running,
    _profile: TempDir,
}

/// A selector that starts with a slash is XPath, which can find an element by its words.
fn locator(selector: &str) -> Locator<'_> {
    if selector.starts_with('/') { Locator::XPath(selector) } else { Locator::Css(selector) }
}

impl Chromium {
    pub fn start() -> Self {
        let profile = TempDir::new().unwrap();
        let mut driver = Running::spawn(Command::new("chromedriver").arg("--port=0"));
        let port = driver.printed_after("started successfully on port ");
        let url = format!("http://127.0.0.1:{}", port.trim().trim_end_matches('.'));
        let mut flags = Vec::from_iter(FLAGS.split_whitespace().map(str::to_owned));
        flags.push(format!("--user-data-dir={}", profile.path().display()));
        // Chromium's sandbox does not start as root.
        if Command::new("id").arg("-u").output().is_ok_and(|id| id.stdout == b"0\n") {
            flags.push("--no-sandbox".to_owned());
        }
        let mut wishes =
            json!({ "goog:chromeOptions": { "args": flags }, "goog:loggingPrefs": { "browser": "ALL" } });
        if Path::new(HEADLESS_SHELL).exists() {
            wishes["browserName"] = json!("chrome-headless-shell");
            wishes["goog:chromeOptions"]["binary"] = json!(HEADLESS_SHELL);
        }
        let mut builder = ClientBuilder::new(HttpConnector::new());
        builder.capabilities(wishes.as_object().unwrap().clone());
        let client = block_on(builder.connect(&url)).unwrap();
        let session_url = format!("{url}/session/{}", block_on(client.session_id()).unwrap().unwrap());
        Self { client, session_url, _driver: driver, _profile: profile }
    }

    /// Tries again while the element is missing, covered or being replaced.
    #[track_caller]
    fn act<T>(&self, selector: &str, action: impl Fn(Element) -> Option<T>) -> T {
        eventually(selector, || block_on(self.client.find(locator(selector))).ok().and_then(&action))
    }

    #[track_caller]
    pub fn click(&self, selector: &str) {
        self.act(selector, |element| {
            // The driver scrolls only as far as the edge, where a form's footer covers the element.
            let centre = "arguments[0].scrollIntoView({ block: 'center' })";
            block_on(self.client.execute(centre, vec![json!(element)])).ok()?;
            block_on(element.click()).ok()
        });
    }

    /// Clicks the link or the button with exactly these words.
    #[track_caller]
    pub fn press(&self, words: &str) {
        self.click(&format!("//*[self::a or self::button][normalize-space()='{words}']"));
    }

    #[track_caller]
    pub fn fill(&self, name: &str, words: &str) {
        self.fill_in(&format!("[name='{name}']"), words);
    }

    #[track_caller]
    pub fn fill_in(&self, selector: &str, words: &str) {
        self.act(selector, |element| {
            block_on(element.clear()).ok()?;
            block_on(element.send_keys(words)).ok()
        });
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        self.act(selector, |element| block_on(element.text()).ok())
    }

    /// Waits until the first such element shows these words.
    #[track_caller]
    pub fn sees(&self, selector: &str, words: &str) {
        let shown = || block_on(async { self.client.find(locator(selector)).await?.text().await }).ok();
        eventually(&format!("`{words}` in {selector}"), || shown().filter(|shown| shown.contains(words)));
    }

    /// Nothing else happens in the page between the script's statements.
    #[track_caller]
    pub fn run(&self, script: &str) -> Value {
        block_on(self.client.execute(script, Vec::new())).unwrap()
    }

    #[track_caller]
    pub fn escape(&self, selector: &str) {
        self.act(selector, |element| block_on(element.send_keys(&Key::Escape.to_string())).ok());
    }

    /// Types wherever the focus is.
    pub fn keys(&self, keys: &str) {
        block_on(async { self.client.active_element().await?.send_keys(keys).await }).unwrap();
    }

    pub fn go(&self, url: &str) {
        block_on(self.client.goto(url)).unwrap();
    }

    pub fn back(&self) {
        block_on(self.client.back()).unwrap();
    }

    pub fn forward(&self) {
        block_on(self.client.forward()).unwrap();
    }

    pub fn resize(&self, width: u32, height: u32) {
        block_on(self.client.set_window_size(width, height)).unwrap();
    }

    pub fn reload(&self) {
        block_on(self.client.refresh()).unwrap();
    }

    /// The document, its history's addresses and state, what it fetched, and what it stored.
    pub fn everything_held(&self) -> String {
        let script = "return JSON.stringify([document.documentElement.outerHTML, location.href, history.state, \
            navigation.entries().map(entry => entry.url), performance.getEntries().map(entry => entry.name), \
            Object.entries(localStorage), Object.entries(sessionStorage), document.cookie])";
        eventually("the page to answer", || block_on(self.client.execute(script, Vec::new())).ok())
            .to_string()
    }

    /// Those logged since the last call.
    pub fn console_errors(&self) -> Vec<String> {
        let request = Request::new("POST", format!("{}/se/log", self.session_url));
        let log = request.body(json!({ "type": "browser" }).to_string()).send().is(200);
        let errors = log["value"].as_array().unwrap().iter().filter(|entry| entry["level"] == "SEVERE");
        errors.map(|entry| text(&entry["message"]).to_owned()).collect()
    }
}

impl Drop for Chromium {
    /// Killing the driver alone would leave Chromium running.
    fn drop(&mut self) {
        if std::thread::panicking() {
            let body = block_on(async { self.client.find(Locator::Css("body")).await?.text().await });
            eprintln!("The page read:\n{}", body.unwrap_or_default());
        }
        block_on(self.client.clone().close()).ok();
    }
}
