//! Just enough of a browser: one cookie, and forms that send what their controls hold.

use std::cell::RefCell;

use scraper::{ElementRef, Html, Selector};

use crate::support::*;

pub struct Tab {
    url: String,
    cookie: RefCell<String>,
}

impl Tab {
    pub fn new(gate: &Gate) -> Self {
        Self { url: gate.url.clone(), cookie: RefCell::default() }
    }

    #[track_caller]
    pub fn of(gate: &Gate, email: &str) -> Self {
        let tab = Self::new(gate);
        tab.sign_in(email, PASSWORD).is(303);
        tab
    }

    /// Another browser with a copy of the cookie.
    pub fn copy(&self) -> Self {
        Self { url: self.url.clone(), cookie: self.cookie.clone() }
    }

    pub fn sign_in(&self, email: &str, password: &str) -> Reply {
        self.submit(&self.open("/login").form("/login").set("email", email).set("password", password))
    }

    pub fn request(&self, method: &str, path: &str) -> Request {
        Request::new(method, format!("{}{path}", self.url)).header("cookie", self.cookie.borrow())
    }

    pub fn send(&self, request: &Request) -> Reply {
        let reply = request.send();
        if let Some(cookie) = reply.header("set-cookie") {
            self.cookie.replace(cookie.split(';').next().unwrap().to_owned());
        }
        reply
    }

    pub fn get(&self, path: &str) -> Reply {
        self.send(&self.request("GET", path))
    }

    #[track_caller]
    pub fn open(&self, path: &str) -> Page {
        Page::of(&self.get(path), 200)
    }

    pub fn posting(&self, form: &Form) -> Request {
        let body = form_urlencoded::Serializer::new(String::new()).extend_pairs(&form.fields).finish();
        self.request("POST", &form.action).form_encoded().body(body)
    }

    pub fn submit(&self, form: &Form) -> Reply {
        self.send(&self.posting(form))
    }

    /// The token of the sign-in page, or of the account page for someone signed in.
    pub fn csrf(&self) -> String {
        let login = self.get("/login");
        let page = if login.status == 200 { Page::of(&login, 200) } else { self.open("/account") };
        page.attributes("input[name=csrf]", "value").remove(0)
    }
}

#[track_caller]
pub fn destination(reply: &Reply) -> &str {
    reply.is(303);
    reply.header("location").unwrap()
}

pub struct Page(Html);

impl Page {
    #[track_caller]
    pub fn of(reply: &Reply, status: u16) -> Self {
        reply.is(status);
        Self(Html::parse_document(&reply.text))
    }

    pub fn texts(&self, selector: &str) -> Vec<String> {
        all(self.0.root_element(), selector).iter().map(|found| found.text().collect()).collect()
    }

    #[track_caller]
    pub fn text(&self, selector: &str) -> String {
        let texts = self.texts(selector);
        assert!(!texts.is_empty(), "the page has no `{selector}`");
        texts.concat()
    }

    pub fn attributes(&self, selector: &str, name: &str) -> Vec<String> {
        let found = all(self.0.root_element(), selector);
        found.iter().filter_map(|element| element.attr(name)).map(str::to_owned).collect()
    }

    /// The form that posts to `action`, untouched and with no button pressed.
    #[track_caller]
    pub fn form(&self, action: &str) -> Form {
        self.form_in(&format!("form[action='{action}']"))
    }

    /// The first form that `selector` finds.
    #[track_caller]
    pub fn form_in(&self, selector: &str) -> Form {
        let forms = all(self.0.root_element(), selector);
        assert!(!forms.is_empty(), "the page has no `{selector}`");
        let action = forms[0].attr("action").unwrap();
        let controls = all(forms[0], "input:not([disabled]), textarea, select");
        let field = |control: ElementRef<'_>| Some((control.attr("name")?.to_owned(), sent_by(control)?));
        Form { action: action.to_owned(), fields: controls.into_iter().filter_map(field).collect() }
    }
}

fn all<'a>(within: ElementRef<'a>, selector: &str) -> Vec<ElementRef<'a>> {
    within.select(&Selector::parse(selector).unwrap()).collect()
}

fn sent_by(control: ElementRef<'_>) -> Option<String> {
    match (control.value().name(), control.attr("type")) {
        ("textarea", _) => Some(control.text().collect::<String>().replace('\n', "\r\n")),
        ("select", _) => {
            let chosen = all(control, "option[selected]").pop();
            let option = chosen.or_else(|| all(control, "option").first().copied())?;
            Some(option.attr("value").map_or_else(|| option.text().collect(), str::to_owned))
        }
        (_, Some("checkbox" | "radio")) => {
            control.attr("checked").map(|_| control.attr("value").unwrap_or("on").to_owned())
        }
        (_, Some("hidden")) => Some(control.attr("value").unwrap_or_default().replace('\n', "\r\n")),
        _ => Some(control.attr("value").unwrap_or_default().replace(['\r', '\n'], "")),
    }
}

pub struct Form {
    action: String,
    fields: Vec<(String, String)>,
}

impl Form {
    /// Fills a field, or stands for a pressed button.
    pub fn set(mut self, name: &str, value: &str) -> Self {
        self.fields.retain(|(other, _)| other != name);
        self.fields.push((name.to_owned(), value.to_owned()));
        self
    }

    /// Ticks another box of this name, or fills another row.
    pub fn also(mut self, name: &str, value: &str) -> Self {
        self.fields.push((name.to_owned(), value.to_owned()));
        self
    }

    pub fn value(&self, name: &str) -> Option<&str> {
        self.fields.iter().find(|(other, _)| other == name).map(|(_, value)| value.as_str())
    }
}
