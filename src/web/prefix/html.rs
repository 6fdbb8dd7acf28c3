//! Puts the prefix before the addresses in a page. Text and the values of fields stay as they were written.

use lol_html::errors::RewritingError;
use lol_html::{RewriteStrSettings, element, rewrite_str};

use crate::domain::public_url::Prefix;

const ADDRESS_ATTRIBUTES: [&str; 11] = [
    "action",
    "formaction",
    "href",
    "src",
    "hx-delete",
    "hx-get",
    "hx-patch",
    "hx-post",
    "hx-push-url",
    "hx-put",
    "hx-replace-url",
];

pub(super) fn prefix_addresses(prefix: &Prefix, page: &str) -> Result<String, RewritingError> {
    let mut settings = RewriteStrSettings::new();
    for name in ADDRESS_ATTRIBUTES {
        let selector = format!("[{name}]");
        settings = settings.append_element_content_handler(element!(selector, move |element| {
            if let Some(address) = element.get_attribute(name).and_then(|value| prefix.put_before(&value)) {
                element.set_attribute(name, &address)?;
            }
            Ok(())
        }));
    }
    rewrite_str(page, settings)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::domain::public_url::PublicUrl;

    fn under_gate(page: &str) -> String {
        let url: PublicUrl = "https://example.com/gate".parse().unwrap();
        prefix_addresses(url.prefix().unwrap(), page).unwrap()
    }

    #[test]
    fn addresses_from_the_root_move_and_keep_their_escapes() {
        assert_eq!(
            under_gate(r#"<tr><td><a href="/runs?a=1&amp;b=&#34;" hx-get="/">Runs</a></td></tr>"#),
            r#"<tr><td><a href="/gate/runs?a=1&amp;b=&#34;" hx-get="/gate/">Runs</a></td></tr>"#
        );
    }

    #[test]
    fn nothing_else_changes() {
        let page = r##"<a href="https://example.org/x">href="/runs"</a><a href="//example.org/x"></a>
            <a href="?cursor=1" hx-push-url="true"></a><svg><use href="#icon-x"/></svg>
            <input name="next" value="/runs"><textarea><a href="/runs"></textarea>"##;
        assert_eq!(under_gate(page), page);
    }
}
