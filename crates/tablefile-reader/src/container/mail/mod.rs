//! Mail messages, whose members are their attachments, and mbox files, whose members are messages.

mod attachment;
mod detect;
mod mbox;
mod message;

pub(crate) use detect::is_message_name;
pub(super) use mbox::MboxContainer;
pub(super) use message::MessageContainer;
pub use message::parse_mail_headers;
