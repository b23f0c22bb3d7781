//! Builds tiny real packages, and publishes them as each ecosystem's registry would.

use std::io::Write;

use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Response};
use base64::Engine;
use nightmend_core::time;
use serde_json::{Value, json};
use sha2::{Digest, Sha256, Sha512};

use crate::Server;

/// A library with one function, `answer`.
#[derive(Clone, Copy)]
pub struct Package {
    pub name: &'static str,
    pub version: &'static str,
    pub answer: u32,
    /// Name, lowest version, and first version that is too new.
    pub needs: &'static [(&'static str, &'static str, &'static str)],
    pub yanked: bool,
    /// In Python and JavaScript, its answer is that of the first package that it needs.
    pub relays: bool,
    /// With none, the registry gives no date.
    pub days_old: Option<i64>,
    /// The oldest Python, Node, Rust or Go that it works with.
    pub runtime: Option<&'static str>,
}

/// All the registries, with the real tools that `scripts/test` downloaded.
pub(crate) fn registry() -> Server {
    let server = Server::start(|request, _| {
        crate::node_managers::page(request).unwrap_or_else(|| wheelhouse(request.uri.path()))
    });
    server.put("/cargo/config.json", json!({"dl": format!("{}/crates", server.url)}).to_string());
    server
}

fn wheelhouse(path: &str) -> Response {
    let folder = std::path::PathBuf::from(crate::required("NIGHTMEND_TEST_WHEELS"));
    let names = || {
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    let page = match path.trim_matches('/').split_once('/') {
        Some(("wheels", file)) => names()
            .find(|name| name == file)
            .map(|name| std::fs::read(folder.join(name)).unwrap().into_response()),
        Some(("simple", project)) => {
            let own = |name: &String| {
                name.split('-')
                    .next()
                    .unwrap()
                    .replace(['_', '.'], "-")
                    .eq_ignore_ascii_case(project)
            };
            let links: String = names()
                .filter(own)
                .map(|name| format!("<a href=\"/wheels/{name}\" data-upload-time=\"2001-01-01T00:00:00Z\">{name}</a>\n"))
                .collect();
            (!links.is_empty()).then(|| Html(links).into_response())
        }
        _ => None,
    };
    page.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
}

impl Package {
    pub fn publish(&self, server: &Server) {
        self.publish_wheel(server);
        self.publish_crate(server);
        self.publish_module(server);
        // npm has no yanking; its authors unpublish.
        if !self.yanked {
            self.publish_tarball(server);
        }
    }

    pub(crate) fn date(&self) -> Option<String> {
        self.days_old.map(|days| time::iso(time::now() - days * time::DAY))
    }

    fn publish_wheel(&self, server: &Server) {
        let Self { name, answer, .. } = self;
        let version = self.version.replace("-rc.", "rc");
        let needs: String = self
            .needs
            .iter()
            .map(|(name, low, high)| format!("Requires-Dist: {name}>={low},<{high}\n"))
            .collect();
        let info = format!("{name}-{version}.dist-info");
        let answer = if self.relays {
            format!("__import__('{}').answer()", self.needs[0].0)
        } else {
            answer.to_string()
        };
        let date =
            self.date().map(|date| format!(" data-upload-time=\"{date}\"")).unwrap_or_default();
        let python = self.runtime.map(|oldest| format!(" data-requires-python=\"&gt;={oldest}\""));
        let python = python.unwrap_or_default();
        let mut files = vec![
            (format!("{name}.py"), format!("def answer():\n    return {answer}\n")),
            (
                format!("{info}/METADATA"),
                format!("Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n{needs}"),
            ),
            (
                format!("{info}/WHEEL"),
                "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n".to_owned(),
            ),
        ];
        let record: String = files.iter().map(|(path, _)| format!("{path},,\n")).collect();
        files.push((format!("{info}/RECORD"), format!("{record}{info}/RECORD,,\n")));
        let (wheel, file) = (zip(&files), format!("{name}-{version}-py3-none-any.whl"));
        let (hash, yanked) = (
            hex::encode(Sha256::digest(&wheel)),
            if self.yanked { " data-yanked=\"\"" } else { "" },
        );
        let page = format!("/simple/{name}/");
        server.put(
            &page,
            format!(
                "{}<a href=\"/files/{file}#sha256={hash}\"{yanked}{date}{python}>{file}</a>\n",
                server.text(&page)
            ),
        );
        server.put(&format!("/files/{file}"), wheel);
    }

    fn publish_tarball(&self, server: &Server) {
        let Self { name, version, answer, .. } = self;
        let needs: Value = self
            .needs
            .iter()
            .map(|(name, low, high)| (*name, format!(">={low} <{high}")))
            .collect();
        let mut manifest = json!({"name": name, "version": version, "dependencies": needs});
        self.runtime
            .iter()
            .for_each(|oldest| manifest["engines"]["node"] = json!(format!(">={oldest}")));
        let answer = if self.relays {
            format!("require('{}').answer()", self.needs[0].0)
        } else {
            answer.to_string()
        };
        let tarball = tar(&[
            ("package/package.json".to_owned(), manifest.to_string()),
            ("package/index.js".to_owned(), format!("exports.answer = () => {answer};\n")),
        ]);
        let (page, path) = (format!("/npm/{name}"), format!("/npm/{name}/-/{name}-{version}.tgz"));
        let integrity = format!(
            "sha512-{}",
            base64::engine::general_purpose::STANDARD.encode(Sha512::digest(&tarball))
        );
        manifest["dist"] =
            json!({"tarball": format!("{}{path}", server.url), "integrity": integrity});
        let mut packument: Value =
            serde_json::from_str(&server.text(&page)).unwrap_or_else(|_| json!({"name": name}));
        packument["versions"][*version] = manifest;
        packument["dist-tags"]["latest"] = json!(version);
        self.date().into_iter().for_each(|date| packument["time"][*version] = json!(date));
        server.put(&page, packument.to_string());
        server.put(&path, tarball);
    }

    fn publish_crate(&self, server: &Server) {
        let Self { name, version, answer, yanked, .. } = self;
        let needs: String = self
            .needs
            .iter()
            .map(|(name, low, high)| format!("{name} = \">={low}, <{high}\"\n"))
            .collect();
        let archive = tar(&[
            (
                format!("{name}-{version}/Cargo.toml"),
                format!(
                    "[package]\nname = \"{name}\"\nversion = \"{version}\"\nedition = \"2021\"\n[dependencies]\n{needs}"
                ),
            ),
            (
                format!("{name}-{version}/src/lib.rs"),
                format!("pub fn answer() -> u32 {{ {answer} }}\n"),
            ),
        ]);
        let dependency = |(name, low, high): &(&str, &str, &str)| json!({"name": name, "req": format!(">={low}, <{high}"), "features": [], "optional": false, "default_features": true, "kind": "normal"});
        let deps: Vec<Value> = self.needs.iter().map(dependency).collect();
        let line = json!({"name": name, "vers": version, "deps": deps, "cksum": hex::encode(Sha256::digest(&archive)), "features": {}, "yanked": yanked, "rust_version": self.runtime, "pubtime": self.date().map(|date| format!("{}Z", &date[..19]))});
        let page = format!("/cargo/{}/{}/{name}", &name[..2], &name[2..4]);
        server.put(&page, format!("{}{line}\n", server.text(&page)));
        server.put(&format!("/crates/{name}/{version}/download"), archive);
    }
}

pub(crate) fn zip(files: &[(String, String)]) -> Vec<u8> {
    let mut archive = zip::ZipWriter::new(std::io::Cursor::new(Vec::new()));
    for (path, content) in files {
        archive.start_file(path, zip::write::SimpleFileOptions::default()).unwrap();
        archive.write_all(content.as_bytes()).unwrap();
    }
    archive.finish().unwrap().into_inner()
}

fn tar(files: &[(String, String)]) -> Vec<u8> {
    let mut archive =
        tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
    for (path, content) in files {
        let mut header = tar::Header::new_ustar();
        header.set_size(content.len() as u64);
        header.set_mode(0o644);
        header.set_mtime(1_000_000_000);
        archive.append_data(&mut header, path, content.as_bytes()).unwrap();
    }
    archive.into_inner().unwrap().finish().unwrap()
}
