//! What KEV and EPSS say about each CVE.

use std::collections::{HashMap, HashSet};
use std::io::Read;
use std::path::Path;

use nightmend_core::text::Text;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Threat {
    pub kev: bool,
    pub epss: Option<f64>,
}

fn text(path: &Path) -> Result<String, String> {
    let mut bytes = std::fs::read(path).map_err(|error| error.to_string())?;
    if bytes.starts_with(&[0x1F, 0x8B]) {
        let packed = std::mem::take(&mut bytes);
        flate2::read::MultiGzDecoder::new(&packed[..])
            .read_to_end(&mut bytes)
            .map_err(|error| error.to_string())?;
    }
    Text::decode(&bytes).map(|text| text.unix()).map_err(|error| format!("it {error}"))
}

pub(super) fn kev(path: &Path) -> Result<HashSet<String>, String> {
    #[derive(Deserialize)]
    struct Catalogue {
        vulnerabilities: Vec<Exploited>,
    }
    #[derive(Deserialize)]
    struct Exploited {
        #[serde(rename = "cveID")]
        cve: String,
    }
    let catalogue: Catalogue =
        serde_json::from_str(&text(path)?).map_err(|error| error.to_string())?;
    Ok(catalogue
        .vulnerabilities
        .into_iter()
        .map(|exploited| exploited.cve.trim().to_uppercase())
        .collect())
}

pub(super) fn epss(path: &Path) -> Result<HashMap<String, f64>, String> {
    let scores: HashMap<String, f64> = text(path)?
        .lines()
        .filter_map(|line| {
            let separator = [';', '\t'].into_iter().find(|c| line.contains(*c)).unwrap_or(',');
            let mut fields = line.split(separator).map(|field| field.trim().trim_matches('"'));
            Some((fields.next()?.to_uppercase(), fields.next()?.replace(',', ".").parse().ok()?))
        })
        .filter(|(cve, score)| cve.starts_with("CVE-") && (0.0..=1.0).contains(score))
        .collect();
    if scores.is_empty() { Err("it holds no scores".to_owned()) } else { Ok(scores) }
}
