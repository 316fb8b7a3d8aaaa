//! An S3 client from an [`S3Config`] and the AWS default chain.

use std::path::Path;
use std::time::Duration;

use aws_config::environment::EnvironmentVariableRegionProvider;
use aws_config::meta::region::RegionProviderChain;
use aws_config::profile::{ProfileFileCredentialsProvider, ProfileFileRegionProvider};
use aws_config::provider_config::ProviderConfig;
use aws_config::retry::RetryConfig;
use aws_config::sts::AssumeRoleProvider;
use aws_config::timeout::TimeoutConfig;
use aws_config::{Region, SdkConfig};
use aws_sdk_s3::config::{
    Credentials, ProvideCredentials, RequestChecksumCalculation, ResponseChecksumValidation,
    SharedHttpClient, StalledStreamProtectionConfig,
};
use aws_smithy_http_client::proxy::ProxyConfig;
use aws_smithy_http_client::tls::rustls_provider::CryptoMode;
use aws_smithy_http_client::tls::{Provider, TlsContext, TrustStore};
use aws_smithy_http_client::{Builder, Connector};

use super::config::{AwsRole, S3Config};
use super::interceptors::{TransientErrorClassifier, TruncatedXmlInterceptor};
use crate::error::{Error, Result};
use crate::net::{MAX_ATTEMPTS, NetworkTimeouts, RetryPolicy};
use crate::store::address::validate_endpoint;
use crate::store::error::format_root_causes;

/// An SDK client, and the timeouts that it was configured with.
pub(super) struct S3Client {
    pub sdk_client: aws_sdk_s3::Client,
    pub timeouts: NetworkTimeouts,
}

impl S3Client {
    /// Resolves the configuration. The only request is the one that verifies that a role can be assumed.
    pub(super) async fn new(config: &S3Config) -> Result<Self> {
        let timeouts = NetworkTimeouts::from_env()?;
        let sdk_config = load_sdk_config(config, timeouts).await?;
        let mut builder = aws_sdk_s3::config::Builder::from(&sdk_config)
            .interceptor(TruncatedXmlInterceptor)
            .retry_classifier(TransientErrorClassifier)
            // The protection fails a transfer that is idle for five seconds, which is normal on a slow, shared link.
            .stalled_stream_protection(StalledStreamProtectionConfig::disabled());
        if let Some(endpoint) = &config.endpoint {
            builder = builder.endpoint_url(endpoint);
        }
        let s3_endpoint = config
            .endpoint
            .clone()
            .or(std::env::var("AWS_ENDPOINT_URL_S3").ok());
        let custom_endpoint = s3_endpoint.as_deref().or(sdk_config.endpoint_url());
        for endpoint in [custom_endpoint, config.sts_endpoint.as_deref()]
            .into_iter()
            .flatten()
        {
            validate_endpoint(endpoint)?;
        }
        if let Some(role) = &config.role {
            builder =
                builder.credentials_provider(build_role_provider(role, config, &sdk_config).await?);
        }
        if custom_endpoint.is_some() {
            // Other servers often lack support for AWS's checksum trailers. The signature still covers the body.
            builder = builder
                .request_checksum_calculation(RequestChecksumCalculation::WhenRequired)
                .response_checksum_validation(ResponseChecksumValidation::WhenRequired);
        }
        builder = builder.force_path_style(config.path_style.unwrap_or(custom_endpoint.is_some()));
        Ok(Self {
            sdk_client: aws_sdk_s3::Client::from_conf(builder.build()),
            timeouts,
        })
    }
}

pub(super) fn build_timeout_config(
    timeouts: NetworkTimeouts,
    attempt_timeout: Duration,
) -> TimeoutConfig {
    TimeoutConfig::builder()
        .connect_timeout(timeouts.connect_timeout())
        .operation_attempt_timeout(attempt_timeout)
        .build()
}

async fn load_sdk_config(config: &S3Config, timeouts: NetworkTimeouts) -> Result<SdkConfig> {
    let http_client = build_http_client(config)?;
    let region = resolve_region(config).await;
    let mut loader = aws_config::from_env()
        .http_client(http_client.clone())
        .region(region.clone())
        .timeout_config(build_timeout_config(timeouts, timeouts.idle_timeout()));
    if std::env::var_os("AWS_MAX_ATTEMPTS").is_none() {
        let policy = RetryPolicy::new(timeouts);
        loader = loader.retry_config(
            RetryConfig::standard()
                .with_max_attempts(MAX_ATTEMPTS)
                .with_initial_backoff(policy.compute_backoff(1))
                .with_max_backoff(policy.max_backoff()),
        );
    }
    if let Some(profile) = &config.profile {
        // In the default chain, keys in the environment would override the profile that the connection names.
        let provider_config = ProviderConfig::without_region()
            .with_region(Some(region))
            .with_http_client(http_client);
        let provider = ProfileFileCredentialsProvider::builder()
            .configure(&provider_config)
            .profile_name(profile);
        loader = loader
            .profile_name(profile)
            .credentials_provider(provider.build());
    }
    if let Some(keys) = &config.keys {
        loader = loader.credentials_provider(Credentials::new(
            keys.access_key_id.expose(),
            keys.secret_access_key.expose(),
            keys.session_token
                .as_ref()
                .map(|token| token.expose().to_owned()),
            None,
            "connection",
        ));
    }
    if config.is_unsigned {
        loader = loader.no_credentials();
    }
    Ok(loader.load().await)
}

/// Resolves the region as boto3 does: never from instance metadata, which times out where there is none.
async fn resolve_region(config: &S3Config) -> Region {
    let mut profile_provider = ProfileFileRegionProvider::builder();
    if let Some(profile) = &config.profile {
        profile_provider = profile_provider.profile_name(profile);
    }
    let chain = RegionProviderChain::first_try(config.region.clone().map(Region::new))
        .or_else(EnvironmentVariableRegionProvider::new())
        .or_else(profile_provider.build());
    chain
        .region()
        .await
        .unwrap_or(Region::from_static("us-east-1"))
}

async fn build_role_provider(
    role: &AwsRole,
    config: &S3Config,
    sdk_config: &SdkConfig,
) -> Result<AssumeRoleProvider> {
    let mut sts_config = sdk_config.to_builder();
    if let Some(endpoint) = &config.sts_endpoint {
        sts_config = sts_config.endpoint_url(endpoint);
    }
    let session_name = role.session_name.as_deref().unwrap_or("tablefile");
    let mut provider = AssumeRoleProvider::builder(&role.arn).session_name(session_name);
    if let Some(external_id) = &role.external_id {
        provider = provider.external_id(external_id);
    }
    if let Some(seconds) = role.duration_seconds {
        provider = provider.session_length(Duration::from_secs(seconds));
    }
    let provider = provider.configure(&sts_config.build()).build().await;
    // Inside a request to S3, the SDK's error would name neither STS nor the role.
    provider.provide_credentials().await.map_err(|source| {
        let server = config.sts_endpoint.as_deref().unwrap_or("AWS");
        Error::infrastructure_error(format!(
            "cannot assume the role {:?} through the STS of {server}: {}",
            role.arn,
            format_root_causes(&source)
        ))
        .with_hint("check the role's trust policy and the credentials; the extra service_config.sts.endpoint_url names another STS")
    })?;
    Ok(provider)
}

fn build_http_client(config: &S3Config) -> Result<SharedHttpClient> {
    let ca_bundle = config
        .ca_bundle
        .clone()
        .or_else(|| std::env::var_os("AWS_CA_BUNDLE").map(Into::into));
    let trust_store = match ca_bundle {
        Some(path) => read_trust_store(&path)?,
        None => TrustStore::default(),
    };
    let tls_context = TlsContext::builder()
        .with_trust_store(trust_store)
        .build()
        .map_err(Error::infrastructure_error)?;
    Ok(
        Builder::new().build_with_connector_fn(move |settings, components| {
            let mut connector = Connector::builder()
                .tls_provider(Provider::Rustls(CryptoMode::Ring))
                .tls_context(tls_context.clone());
            connector
                .set_connector_settings(settings.cloned())
                .set_sleep_impl(components.and_then(|components| components.sleep_impl()));
            connector.proxy_config(ProxyConfig::from_env()).build()
        }),
    )
}

fn read_trust_store(path: &Path) -> Result<TrustStore> {
    let invalid_bundle_error = |reason: &str| {
        Error::validation_error(format!("the CA bundle {path:?} cannot be used: {reason}"))
    };
    let bundle = std::fs::read_to_string(path)
        .map_err(|source| invalid_bundle_error(&source.to_string()))?;
    if !bundle.contains("-----BEGIN CERTIFICATE-----") {
        return Err(invalid_bundle_error("the file contains no PEM certificate"));
    }
    Ok(TrustStore::empty().with_pem_certificate(bundle))
}
