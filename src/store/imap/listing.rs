//! Lists the messages of a mailbox, under names that do not depend on their UIDs.
//!
//! A server may renumber a mailbox, so a name is made of header fields: the time in `Date`, and a digest. State
//! files store these names, so the way in which they are computed must never change.

use std::collections::{BTreeMap, HashSet};

use jiff::Timestamp;
use tablefile_reader::parse_mail_headers;

use super::connection::{AttemptResult, FetchedMessage, ImapConnection};
use crate::error::Error;
use crate::sha256::compute_digest;
use crate::store::mail_filter::MailFilter;

const IDENTITY_SECTION: &str = "HEADER.FIELDS (MESSAGE-ID DATE FROM TO SUBJECT)";
const DIGEST_LENGTH: usize = 20;
const SUFFIX: &str = ".eml";
/// Keeps a command below 8 kB, which servers accept.
const MESSAGES_PER_FETCH: usize = 500;

pub(super) struct MailboxListing {
    pub uid_validity: u32,
    /// By file name.
    pub messages: BTreeMap<String, ListedMessage>,
}

pub(super) struct ListedMessage {
    pub uid: u32,
    /// Exchange gives only an estimate.
    pub size_bytes: u32,
    pub arrival_time: Timestamp,
}

/// Whether `name` has the form of a message's file name.
pub(super) fn is_message_file_name(name: &str) -> bool {
    let digest = name
        .strip_suffix(SUFFIX)
        .and_then(|stem| stem.rsplit_once('-'));
    digest.is_some_and(|(_, digest)| digest.len() == DIGEST_LENGTH)
}

pub(super) async fn list_messages(
    connection: &mut ImapConnection,
    mailbox: &str,
    filter: &MailFilter,
) -> AttemptResult<MailboxListing> {
    let uid_validity = connection.examine_mailbox(mailbox).await?;
    let mut uids = search_messages(connection, filter).await?;
    uids.sort_unstable();

    // The messages that share a time and a digest, in order of arrival.
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for batch in uids.chunks(MESSAGES_PER_FETCH) {
        for fetched in connection.fetch_sections(batch, IDENTITY_SECTION).await? {
            let arrival_time = parse_internal_date(&fetched)?;
            let headers = parse_mail_headers(&fetched.section);
            if !filter.is_match(&headers, arrival_time) {
                continue;
            }
            let time = headers
                .date
                .unwrap_or(arrival_time)
                .strftime("%Y-%m-%dT%H%M%SZ")
                .to_string();
            let identity = (time, compute_field_digest(&fetched.section));
            groups.entry(identity).or_default().push(ListedMessage {
                uid: fetched.uid,
                size_bytes: fetched.size_bytes,
                arrival_time,
            });
        }
    }

    let mut messages = BTreeMap::new();
    for ((time, field_digest), group) in groups {
        for (digest, message) in distinguish_messages(connection, field_digest, group).await? {
            messages.insert(
                format!("{time}-{}{SUFFIX}", &digest[..DIGEST_LENGTH]),
                message,
            );
        }
    }
    Ok(MailboxListing {
        uid_validity,
        messages,
    })
}

async fn search_messages(
    connection: &mut ImapConnection,
    filter: &MailFilter,
) -> AttemptResult<Vec<u32>> {
    // Microsoft's servers search only ASCII.
    for supports_utf8 in [true, false] {
        if let Some(uids) = connection
            .search_messages(&filter.build_search(supports_utf8))
            .await?
        {
            return Ok(uids);
        }
    }
    Err(Error::infrastructure_error(
        "the IMAP server rejected the character set of a search in ASCII",
    )
    .into())
}

/// Gives each of the messages with the same fields a digest of its own. One that also repeats an earlier body was
/// delivered twice, and is dropped.
async fn distinguish_messages(
    connection: &mut ImapConnection,
    field_digest: String,
    mut group: Vec<ListedMessage>,
) -> AttemptResult<Vec<(String, ListedMessage)>> {
    if group.len() == 1 {
        return Ok(vec![(field_digest, group.remove(0))]);
    }
    group.sort_by_key(|message| message.uid);
    let mut body_digests = HashSet::new();
    let mut distinct_messages = Vec::new();
    for message in group {
        let Some(body) = connection
            .fetch_sections(&[message.uid], "TEXT")
            .await?
            .pop()
        else {
            continue;
        };
        let body_digest = compute_digest(&[field_digest.as_bytes(), &body.section].concat());
        if body_digests.insert(body_digest.clone()) {
            let digest = if distinct_messages.is_empty() {
                field_digest.clone()
            } else {
                body_digest
            };
            distinct_messages.push((digest, message));
        }
    }
    Ok(distinct_messages)
}

/// Ignores white space, because a server may fold a field anew.
fn compute_field_digest(fields: &[u8]) -> String {
    let mut bytes = fields.to_vec();
    bytes.retain(|byte| !byte.is_ascii_whitespace());
    compute_digest(&bytes)
}

fn parse_internal_date(message: &FetchedMessage) -> Result<Timestamp, Error> {
    let text = message.internal_date.trim();
    Timestamp::strptime("%d-%b-%Y %H:%M:%S %z", text).map_err(|source| {
        Error::infrastructure_error(format!(
            "the IMAP server gave the invalid INTERNALDATE {text:?}: {source}"
        ))
    })
}
