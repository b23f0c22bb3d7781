//! From a model's name to its provider, address and credentials.

use nightmend_config::Secret;
use nightmend_core::text::one_line;
use url::Url;

use crate::LlmError;
use crate::sigv4::{self, Signer};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    OpenRouter,
    Compatible,
    Bedrock,
}

impl Provider {
    /// With the provider's own name for the model.
    pub fn of(name: &str) -> (Self, &str) {
        match name.split_once('/') {
            Some(("openai_compat", id)) => (Self::Compatible, id),
            Some(("openrouter", id)) => (Self::OpenRouter, id),
            Some(("bedrock", id)) => (Self::Bedrock, id),
            _ if name.starts_with("claude-") => (Self::Anthropic, name),
            _ => (Self::OpenAi, name),
        }
    }

    pub fn url_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_BASE_URL",
            Self::OpenAi => "OPENAI_BASE_URL",
            Self::OpenRouter => "OPENROUTER_BASE_URL",
            Self::Compatible => "OPENAI_COMPAT_BASE_URL",
            Self::Bedrock => "AWS_ENDPOINT_URL_BEDROCK_RUNTIME",
        }
    }

    pub fn key_variable(self) -> &'static str {
        match self {
            Self::Anthropic => "ANTHROPIC_API_KEY",
            Self::OpenAi => "OPENAI_API_KEY",
            Self::OpenRouter => "OPENROUTER_API_KEY",
            Self::Compatible => "OPENAI_COMPAT_API_KEY",
            Self::Bedrock => "AWS_BEARER_TOKEN_BEDROCK",
        }
    }
}

enum Credential {
    None,
    Key(Secret),
    Aws(Signer),
}

pub struct Route {
    pub provider: Provider,
    pub id: String,
    pub url: Url,
    credential: Credential,
}

struct Variables<'a> {
    model: &'a str,
    lookup: &'a dyn Fn(&str) -> Option<String>,
}

impl Variables<'_> {
    fn get(&self, name: &str) -> Option<String> {
        (self.lookup)(name).map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
    }

    fn needs(&self, what: &str) -> LlmError {
        LlmError::Misconfigured(format!("the model {} needs {what}", self.model))
    }

    fn missing(&self, name: &str) -> LlmError {
        self.needs(&format!("{name}; set it in the environment"))
    }

    fn secret(&self, name: &str) -> Result<Option<Secret>, LlmError> {
        match self.get(name) {
            Some(value) if !value.bytes().all(|byte| byte.is_ascii_graphic()) => {
                Err(self.needs(&format!("{name} to hold only the key; copy it again")))
            }
            value => Ok(value.as_deref().map(Secret::new)),
        }
    }

    fn region(&self) -> Result<String, LlmError> {
        // It becomes part of a host's name.
        let plain = |text: &String| text.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-');
        let region = self.get("AWS_REGION").or_else(|| self.get("AWS_DEFAULT_REGION"));
        region.filter(plain).ok_or_else(|| self.needs("AWS_REGION; set it, as in us-east-1"))
    }

    fn signer(&self) -> Result<Signer, LlmError> {
        let keys = (self.secret("AWS_ACCESS_KEY_ID")?, self.secret("AWS_SECRET_ACCESS_KEY")?);
        let (Some(key_id), Some(key)) = keys else {
            return Err(self.missing(
                "AWS_ACCESS_KEY_ID with AWS_SECRET_ACCESS_KEY, or AWS_BEARER_TOKEN_BEDROCK",
            ));
        };
        let session = self.secret("AWS_SESSION_TOKEN")?;
        Ok(Signer { key_id, key, session, region: self.region()?, service: "bedrock" })
    }

    fn url(&self, provider: Provider, id: &str) -> Result<Url, LlmError> {
        let variable = provider.url_variable();
        let base = match (self.get(variable), provider) {
            (Some(base), _) => base,
            (None, Provider::Anthropic) => "https://api.anthropic.com".into(),
            (None, Provider::OpenAi) => "https://api.openai.com/v1".into(),
            (None, Provider::OpenRouter) => "https://openrouter.ai/api/v1".into(),
            (None, Provider::Compatible) => return Err(self.missing(variable)),
            (None, Provider::Bedrock) => {
                format!("https://bedrock-runtime.{}.amazonaws.com", self.region()?)
            }
        };
        let url = Url::parse(&base).ok().filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut url =
            url.ok_or_else(|| self.needs(&format!("{variable} to be an http or https URL")))?;
        let base = url.path().trim_end_matches('/');
        url.set_path(&match provider {
            Provider::Anthropic => format!("{}/v1/messages", base.trim_end_matches("/v1")),
            Provider::Bedrock => format!("{base}/model/{}/converse-stream", sigv4::encode(id)),
            _ => format!("{base}/chat/completions"),
        });
        Ok(url)
    }
}

impl Route {
    pub fn new(model: &str, lookup: &dyn Fn(&str) -> Option<String>) -> Result<Self, LlmError> {
        let ((provider, id), variables) = (Provider::of(model), Variables { model, lookup });
        if id.is_empty() {
            return Err(variables.needs("a name after the slash"));
        }
        let credential = match (variables.secret(provider.key_variable())?, provider) {
            (Some(key), _) => Credential::Key(key),
            (None, Provider::Compatible) => Credential::None,
            (None, Provider::Bedrock) => Credential::Aws(variables.signer()?),
            (None, _) => return Err(variables.missing(provider.key_variable())),
        };
        Ok(Self { provider, id: id.to_owned(), url: variables.url(provider, id)?, credential })
    }

    /// Whether the model caches a prompt only where the request says so.
    pub fn marks_cache(&self) -> bool {
        match self.provider {
            Provider::Anthropic => true,
            Provider::OpenRouter => self.id.starts_with("anthropic/"),
            // Bedrock refuses cache points for most of the third generation.
            Provider::Bedrock => {
                self.id.split_once("anthropic.claude-").is_some_and(|(_, rest)| {
                    !rest.starts_with("3-")
                        || rest.starts_with("3-7")
                        || rest.starts_with("3-5-haiku")
                })
            }
            Provider::OpenAi | Provider::Compatible => false,
        }
    }

    pub fn headers(&self, body: &str) -> Vec<(&'static str, String)> {
        match (&self.credential, self.provider) {
            (Credential::None, _) => Vec::new(),
            (Credential::Key(key), Provider::Anthropic) => {
                vec![("x-api-key", key.expose().into()), ("anthropic-version", "2023-06-01".into())]
            }
            (Credential::Key(key), _) => {
                vec![("authorization", format!("Bearer {}", key.expose()))]
            }
            (Credential::Aws(signer), _) => signer
                .headers("POST", &self.url, body, std::time::SystemTime::now())
                .unwrap_or_default(),
        }
    }

    pub fn credential_variables(&self) -> &'static str {
        match self.credential {
            Credential::Aws(_) => "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY, AWS_SESSION_TOKEN",
            _ => self.provider.key_variable(),
        }
    }

    /// A provider's words, fit for an error. Some repeat the credentials that they were sent.
    pub fn quote(&self, text: &str) -> String {
        let secrets: Vec<&Secret> = match &self.credential {
            Credential::None => Vec::new(),
            Credential::Key(key) => vec![key],
            Credential::Aws(aws) => aws.session.iter().chain([&aws.key, &aws.key_id]).collect(),
        };
        let hide = |text: String, secret: &Secret| text.replace(secret.expose(), "[key]");
        one_line(&secrets.into_iter().fold(text.to_owned(), hide), 400)
    }
}
