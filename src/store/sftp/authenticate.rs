//! Logs in with keys, an agent or a password.

use russh::MethodKind;
use russh::client::{AuthResult, KeyboardInteractiveAuthResponse};
use russh::keys::agent::AgentIdentity;
use russh::keys::agent::client::AgentClient;
use russh::keys::{Algorithm, HashAlg, PrivateKeyWithHashAlg};
use tokio::net::UnixStream;

use super::credentials::Credential;
use super::endpoint::Endpoint;
use super::error::SftpError;
use super::handshake::SshConnection;
use crate::error::Error;
use crate::secret::Secret;

/// A server may send empty rounds of prompts before and after the one for the password.
const MAX_PROMPT_ROUNDS: usize = 8;

/// Tries each credential once, when the server accepts its method. So a server may require several, in any order.
pub(super) async fn authenticate_user(
    connection: &mut SshConnection,
    endpoint: &Endpoint,
) -> Result<(), SftpError> {
    let credentials = &endpoint.credentials;
    let user = &credentials.user;
    let mut candidates = credentials.candidates.clone();
    let mut agent = connect_agent(credentials.agent_socket.as_deref(), &mut candidates).await;
    let mut tried = Vec::new();
    let mut has_sent_password = false;
    let mut result = connection.authenticate_none(user).await?;
    while let AuthResult::Failure {
        remaining_methods: methods,
        ..
    } = result
    {
        // The library reports a closed connection in this way. A server may also close it to reject a password, or
        // too many keys, and then a retry could lock the account.
        if methods.is_empty() && tried.len() <= 1 && !has_sent_password {
            return Err(russh::Error::Disconnect.into());
        }
        let Some(index) = candidates
            .iter()
            .position(|candidate| candidate.is_accepted(&methods))
        else {
            return Err(credentials
                .login_error(&endpoint.format_server(), &tried, &methods)
                .into());
        };
        let credential = candidates.remove(index);
        tried.push(credential.format_name());
        has_sent_password |= matches!(credential, Credential::Password(_));
        result = match credential {
            Credential::Key(key) => {
                let hash = select_rsa_hash(connection, endpoint, key.algorithm()).await?;
                connection
                    .authenticate_publickey(user, PrivateKeyWithHashAlg::new(key, hash))
                    .await?
            }
            Credential::AgentKey(key) => {
                let hash = select_rsa_hash(connection, endpoint, key.algorithm()).await?;
                let agent = agent.as_mut().expect("an agent listed the key");
                let result = connection
                    .authenticate_publickey_with(user, *key, hash, agent)
                    .await;
                result.map_err(|source| {
                    Error::infrastructure_error(format!("ssh-agent did not sign: {source}"))
                })?
            }
            Credential::Password(password) if methods.contains(&MethodKind::Password) => {
                connection
                    .authenticate_password(user, password.expose())
                    .await?
            }
            Credential::Password(password) => {
                respond_to_prompts(connection, user, &password).await?
            }
        };
    }
    Ok(())
}

/// Adds the agent's keys to `candidates`. Like OpenSSH, it ignores an agent that is no longer running.
async fn connect_agent(
    socket: Option<&str>,
    candidates: &mut Vec<Credential>,
) -> Option<AgentClient<UnixStream>> {
    let mut agent = AgentClient::connect_uds(socket?).await.ok()?;
    for identity in agent.request_identities().await.ok()? {
        if let AgentIdentity::PublicKey { key, .. } = identity {
            candidates.push(Credential::AgentKey(Box::new(key)));
        }
    }
    Some(agent)
}

/// The hash of an RSA signature. `None` is SHA-1, which is all that a server that announces no hashes need accept.
async fn select_rsa_hash(
    connection: &SshConnection,
    endpoint: &Endpoint,
    algorithm: Algorithm,
) -> Result<Option<HashAlg>, russh::Error> {
    if !algorithm.is_rsa() {
        return Ok(None);
    }
    let best_hash = connection.best_supported_rsa_hash().await?.flatten();
    let is_allowed = |hash: &HashAlg| {
        let algorithm = Algorithm::Rsa { hash: Some(*hash) };
        endpoint
            .algorithm_filter
            .is_allowed("pubkeys", algorithm.as_str())
    };
    Ok(best_hash.and_then(|hash| [hash, HashAlg::Sha256].into_iter().find(is_allowed)))
}

/// Sends the password to a server that requests it with `keyboard-interactive`, as those that use PAM do.
async fn respond_to_prompts(
    connection: &mut SshConnection,
    user: &str,
    password: &Secret,
) -> Result<AuthResult, SftpError> {
    let mut unsent_password = Some(password.expose().to_owned());
    let mut response = connection
        .authenticate_keyboard_interactive_start(user, None)
        .await?;
    for _ in 0..MAX_PROMPT_ROUNDS {
        let prompts = match response {
            KeyboardInteractiveAuthResponse::Success => return Ok(AuthResult::Success),
            KeyboardInteractiveAuthResponse::Failure {
                remaining_methods,
                partial_success,
            } => {
                return Ok(AuthResult::Failure {
                    remaining_methods,
                    partial_success,
                });
            }
            KeyboardInteractiveAuthResponse::InfoRequest { prompts, .. } => prompts,
        };
        // A later prompt is for something else, such as a one-time code.
        let responses = prompts
            .iter()
            .map(|_| unsent_password.take().unwrap_or_default())
            .collect();
        response = connection
            .authenticate_keyboard_interactive_respond(responses)
            .await?;
    }
    Err(Error::infrastructure_error(format!(
        "the login of {user:?} requires more than a password"
    ))
    .into())
}
