//! Names the attachments of a message, and recognizes those that are no report.
//!
//! Only known kinds are excluded. Any other attachment is read or fails the run, so no report is lost silently.

use std::collections::HashMap;

use mail_parser::{MessagePart, MessageRef};

use super::detect::{MESSAGE_SUFFIX, is_message_name};
use crate::container::traits::Member;

/// A kind of attachment that is no report.
struct ExcludedKind {
    description: &'static str,
    extensions: &'static [&'static str],
    /// Prefixes of media types.
    media_types: &'static [&'static str],
    signatures: &'static [&'static [u8]],
}

static EXCLUDED_KINDS: &[ExcludedKind] = &[
    ExcludedKind {
        description: "an image",
        extensions: &[
            "png", "jpg", "jpeg", "gif", "bmp", "svg", "webp", "tif", "tiff", "heic", "ico", "emf",
            "emz", "wmf", "wmz",
        ],
        media_types: &["image/"],
        signatures: &[b"\x89PNG", b"\xFF\xD8\xFF", b"GIF87a", b"GIF89a"],
    },
    ExcludedKind {
        description: "a PDF document",
        extensions: &["pdf"],
        media_types: &["application/pdf"],
        signatures: &[b"%PDF-"],
    },
    ExcludedKind {
        description: "a text document or a presentation",
        extensions: &["doc", "docx", "odt", "rtf", "ppt", "pptx", "odp"],
        media_types: &[
            "application/msword",
            "application/rtf",
            "text/enriched",
            "text/x-amp-html",
            "text/watch-html",
        ],
        signatures: &[],
    },
    ExcludedKind {
        description: "a recording",
        extensions: &["mp3", "m4a", "wav", "mp4", "mov"],
        media_types: &["audio/", "video/"],
        signatures: &[],
    },
    ExcludedKind {
        description: "an invitation or a contact",
        extensions: &["ics", "vcf"],
        media_types: &["text/calendar", "text/vcard", "text/x-vcard"],
        signatures: &[],
    },
    ExcludedKind {
        description: "a signature",
        extensions: &["p7s", "sig"],
        media_types: &[
            "application/pkcs7-signature",
            "application/x-pkcs7-signature",
            "application/pgp-signature",
        ],
        signatures: &[b"-----BEGIN PGP SIGNATURE", b"-----BEGIN PGP PUBLIC KEY"],
    },
    ExcludedKind {
        description: "a delivery notification",
        extensions: &[],
        media_types: &[
            "message/delivery-status",
            "message/disposition-notification",
            "text/rfc822-headers",
        ],
        signatures: &[],
    },
];

/// Enough encoded bytes to hold any signature.
const ENCODED_HEAD_BYTES: usize = 128;

/// Lists the parts that are not the message's text. A member's index is its part's id.
pub(super) fn list_attachments(message: MessageRef<'_>) -> Vec<Member> {
    let mut members = Vec::new();
    let mut name_counts = HashMap::<String, usize>::new();
    for part in message.parts().filter(is_attachment) {
        let mut name = build_file_name(&part, members.len() + 1);
        let exclusion = find_exclusion(&part, &name);
        // A repeated name gets a directory, so that `filename_pattern` still matches it.
        let name_count = name_counts.entry(name.clone()).or_default();
        *name_count += 1;
        if *name_count > 1 {
            name = format!("{name_count}/{name}");
        }
        members.push(Member {
            exclusion,
            ..Member::new(name, part.id() as usize)
        });
    }
    members
}

/// Some clients mark a named text file as inline, which makes it a part of the body.
fn is_attachment(part: &MessagePart<'_>) -> bool {
    let is_marked = part
        .content_disposition()
        .is_some_and(|disposition| disposition.is_attachment());
    let is_text = matches!(get_media_type(part).as_str(), "text/plain" | "text/html");
    !part.is_multipart() && (part.attachment_name().is_some() || is_marked || !is_text)
}

/// The media type in lower case.
fn get_media_type(part: &MessagePart<'_>) -> String {
    match part.content_type() {
        Some(content_type) => {
            let subtype = content_type.subtype().unwrap_or("plain");
            format!("{}/{subtype}", content_type.ctype()).to_ascii_lowercase()
        }
        None if part.is_message() => "message/rfc822".to_owned(),
        None => "text/plain".to_owned(),
    }
}

/// Returns one path segment with no control characters. `number` is the attachment's position, from 1.
fn build_file_name(part: &MessagePart<'_>, number: usize) -> String {
    let declared_name = part.attachment_name().unwrap_or_default().trim();
    // A script may declare a relative path, such as `./report.csv`, which must not become a hidden file's name.
    let is_relative_path = declared_name.starts_with('.') && declared_name.contains(['/', '\\']);
    let declared_name = if is_relative_path {
        declared_name.trim_start_matches(['.', '/', '\\'])
    } else {
        declared_name
    };
    let mut name = declared_name.replace(
        |character: char| character.is_control() || "/\\".contains(character),
        "_",
    );
    let is_unnamed = name.is_empty();
    if is_unnamed {
        name = format!("attachment-{number}");
    }
    match get_media_type(part).as_str() {
        "message/rfc822" | "message/global" if !is_message_name(&name) => name += MESSAGE_SUFFIX,
        "text/csv" if is_unnamed => name += ".csv",
        _ => {}
    }
    name
}

/// Senders often declare a wrong media type, so it counts only if the name has no extension.
fn find_exclusion(part: &MessagePart<'_>, name: &str) -> Option<&'static str> {
    let name = name.to_lowercase();
    if is_body_continuation(&name) {
        return Some("a part of the message's text");
    }
    let extension = name
        .rsplit_once('.')
        .map(|(_, extension)| extension)
        .filter(|extension| extension.len() <= 7 && extension.chars().all(char::is_alphanumeric));
    let media_type = get_media_type(part);
    let encoded = part.raw_body();
    let head = part
        .encoding()
        .decode(&encoded[..encoded.len().min(ENCODED_HEAD_BYTES)]);
    let is_match = |kind: &&ExcludedKind| {
        let is_declared = match extension {
            Some(extension) => kind.extensions.contains(&extension),
            None => kind
                .media_types
                .iter()
                .any(|prefix| media_type.starts_with(prefix)),
        };
        is_declared
            || kind
                .signatures
                .iter()
                .any(|signature| head.starts_with(signature))
    };
    EXCLUDED_KINDS
        .iter()
        .find(is_match)
        .map(|kind| kind.description)
}

/// Exchange turns the text that follows an attachment into a file such as `ATT00001.txt`.
fn is_body_continuation(name: &str) -> bool {
    let number = name
        .strip_circumfix("att", ".txt")
        .or_else(|| name.strip_circumfix("att", ".htm"));
    number
        .is_some_and(|number| number.len() == 5 && number.bytes().all(|byte| byte.is_ascii_digit()))
}
