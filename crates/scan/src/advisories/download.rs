//! Keeps the downloaded feeds fresh. A failed refresh leaves the last good copy in use.

use std::io::Write;
use std::path::Path;
use std::time::Duration;

use nightmend_config::Feeds;
use nightmend_core::Fault;
use reqwest::StatusCode;
use reqwest::header::{ETAG, IF_NONE_MATCH};

use super::{Feed, signals};

enum Failure {
    Remote(String),
    Local(std::io::Error),
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Remote(nightmend_core::text::root_cause(&error.without_url()))
    }
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Local(error)
    }
}

type Check = fn(&Path) -> Result<(), String>;

/// Returns a note for each feed that could not be refreshed, OSV's first, and whether that leaves
/// `wanted` stale.
pub(super) async fn refresh(
    settings: &Feeds,
    folder: &Path,
    wanted: Feed,
) -> Result<(Vec<String>, bool), Fault> {
    let archive = format!("{}/all.zip", wanted.name());
    let is_zip: Check = |path| {
        let file = std::fs::File::open(path).map_err(|error| error.to_string())?;
        zip::ZipArchive::new(std::io::BufReader::new(file))
            .map(drop)
            .map_err(|error| error.to_string())
    };
    let feeds: [(_, _, _, Check); 3] = [
        (
            "OSV",
            format!("{}/{archive}", settings.osv_url.trim_end_matches('/')),
            format!("osv/{archive}"),
            is_zip,
        ),
        ("KEV", settings.kev_url.clone(), "kev.json".to_owned(), |path| {
            signals::kev(path).map(drop)
        }),
        ("EPSS", settings.epss_url.clone(), "epss.csv.gz".to_owned(), |path| {
            signals::epss(path).map(drop)
        }),
    ];
    let (mut notes, mut stale) = (Vec::new(), false);
    for (feed, url, name, check) in
        feeds.into_iter().filter(|(feed, ..)| wanted != Feed::Threats || *feed != "OSV")
    {
        let path = folder.join(name);
        // The marker's time is that of the last good answer; its content is the entity tag.
        let marker = path.with_file_name(format!(".{feed}.checked"));
        let age = marker
            .metadata()
            .ok()
            .filter(|_| path.exists())
            .and_then(|m| m.modified().ok()?.elapsed().ok());
        if age.is_some_and(|age| {
            age < Duration::from_secs(settings.refresh_hours.saturating_mul(3600))
        }) {
            continue;
        }
        let tag =
            age.and_then(|_| std::fs::read_to_string(&marker).ok()).filter(|tag| !tag.is_empty());
        let outcome =
            fetch(&url, &path, tag, check).await.and_then(|tag| Ok(std::fs::write(&marker, tag)?));
        stale |= (feed == "OSV" || wanted == Feed::Threats) && outcome.is_err();
        match (outcome, age) {
            (Ok(()), _) => {}
            (Err(Failure::Local(error)), _) => {
                return Err(Fault::io(format!("store {}", path.display()), &error));
            }
            (Err(Failure::Remote(cause)), None) => {
                notes.push(format!("{feed} cannot be downloaded ({cause})"))
            }
            (Err(Failure::Remote(cause)), Some(age)) => {
                notes.push(format!(
                    "{feed} cannot be refreshed ({cause}); using the copy from {} hours ago",
                    age.as_secs() / 3600
                ));
            }
        }
    }
    Ok((notes, stale))
}

/// Returns the entity tag of what is now at `path`.
async fn fetch(
    url: &str,
    path: &Path,
    tag: Option<String>,
    check: Check,
) -> Result<String, Failure> {
    let client = reqwest::Client::builder()
        .connect_timeout(Duration::from_secs(15))
        .read_timeout(Duration::from_secs(120));
    let mut request =
        client.user_agent(concat!("nightmend/", env!("CARGO_PKG_VERSION"))).build()?.get(url);
    if let Some(tag) = &tag {
        request = request.header(IF_NONE_MATCH, tag);
    }
    let mut response = request.send().await?.error_for_status()?;
    if let (StatusCode::NOT_MODIFIED, Some(tag)) = (response.status(), tag) {
        return Ok(tag);
    }
    let tag = response
        .headers()
        .get(ETAG)
        .and_then(|tag| tag.to_str().ok())
        .unwrap_or_default()
        .to_owned();
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    while let Some(chunk) = response.chunk().await? {
        file.write_all(&chunk)?;
    }
    // A captive portal's page must not replace a good copy.
    check(file.path())
        .map_err(|cause| Failure::Remote(format!("the answer is not the feed: {cause}")))?;
    file.persist(path).map_err(|error| error.error)?;
    Ok(tag)
}
