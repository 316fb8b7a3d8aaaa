//! Resolves the settings that select the messages of a mailbox.

use super::incremental::parse_time_setting;
use super::options::InputOptions;
use super::values::setting_error;
use crate::error::Result;
use crate::input::InputPaths;
use crate::store::{MailFilter, is_line_break_or_control};

/// Gives each mailbox among `paths` the filter that `options` describe.
pub fn apply_mail_filter(options: &InputOptions, paths: &mut InputPaths) -> Result<()> {
    let (InputPaths::Exact(locations) | InputPaths::Listed(locations)) = paths;
    let configured_keys = [
        ("mail_from", options.mail_from.is_some()),
        ("mail_subject", options.mail_subject.is_some()),
        ("mail_since", options.mail_since.is_some()),
        ("mail_before", options.mail_before.is_some()),
    ];
    if let Some((key, _)) = configured_keys.iter().find(|(_, is_set)| *is_set)
        && !locations.iter().any(|location| location.is_mailbox())
    {
        return Err(setting_error(key, "applies only to an imaps:// input"));
    }
    let filter = parse_filter(options)?;
    for location in locations
        .iter_mut()
        .filter(|location| location.is_mailbox())
    {
        location.set_mail_filter(filter.clone());
    }
    Ok(())
}

fn parse_filter(options: &InputOptions) -> Result<MailFilter> {
    if options.mail_from.as_ref().is_some_and(Vec::is_empty) {
        return Err(setting_error("mail_from", "is an empty list"));
    }
    let senders = options.mail_from.iter().flatten();
    Ok(MailFilter {
        senders: senders
            .map(|sender| parse_text("mail_from", sender))
            .collect::<Result<_>>()?,
        subject: options
            .mail_subject
            .as_deref()
            .map(|subject| parse_text("mail_subject", subject))
            .transpose()?,
        since: parse_time_setting("mail_since", options.mail_since.as_deref())?,
        before: parse_time_setting("mail_before", options.mail_before.as_deref())?,
    })
}

/// Empty text, such as that of an unset variable, would select every message.
fn parse_text(key: &str, text: &str) -> Result<String> {
    let text = text.trim();
    if text.is_empty() || text.contains(is_line_break_or_control) {
        return Err(setting_error(
            key,
            format!("must be one line of text, not {text:?}"),
        ));
    }
    Ok(text.to_owned())
}
