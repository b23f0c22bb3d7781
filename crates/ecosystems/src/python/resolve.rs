//! Asks uv's resolver which pins must move, and how little, for some upgrades to fit.

use std::collections::{BTreeMap, BTreeSet};

use nightmend_packages::{CutOff, Lockfile, Pin, Upgrade, Version};
use nightmend_sandbox::ROOT;
use nightmend_testenv::{EnvError, Result, TestEnv, words};

use super::moves::Moves;
use super::requirement::Requirement;
use super::requirements::syntax::parse;
use super::{environment, pyproject, version};

#[derive(Clone)]
pub(super) struct Need {
    pub requirement: Requirement,
    pub pin: Option<Version>,
    /// Installed for its own sake; otherwise only if something needs it.
    pub wanted: bool,
}

pub(super) struct Resolver<'a> {
    pub env: &'a TestEnv<'a>,
    pub needs: Vec<Need>,
    /// Lines such as `--index-url …`, passed on as they are.
    pub options: Vec<String>,
}

/// Each package's version and the packages that need it.
#[derive(Default)]
pub(super) struct Resolution(pub BTreeMap<String, (Version, Vec<String>)>);

impl Resolution {
    pub fn parse(compiled: &str) -> Self {
        let pinned = parse(compiled).into_iter().filter_map(|line| {
            let one = line.requirement()?;
            Some((one.name.clone(), (version(one.pin()?.0)?, line.via)))
        });
        Self(pinned.collect())
    }
}

impl<'a> Resolver<'a> {
    /// For a project whose `pyproject.toml` says what it wants, and whose lockfile holds the rest.
    pub fn for_lock(env: &'a TestEnv<'a>, manifests: &[String], lock: &Lockfile) -> Self {
        let pin = |name: &str| {
            let copies = Vec::from_iter(lock.entries.iter().filter(|entry| entry.name == name));
            if let [only] = copies[..] { version(&only.version) } else { None }
        };
        let declared =
            manifests.iter().flat_map(|path| pyproject::declared(&env.files.text_or_empty(path)));
        let wanted = declared.map(|declared| (declared.requirement, true));
        let held = lock.entries.iter().map(|entry| {
            (Requirement { name: entry.name.clone(), ..Requirement::default() }, false)
        });
        let needs = wanted.chain(held).filter_map(|(requirement, wanted)| {
            Some(Need { pin: Some(pin(&requirement.name)?), requirement, wanted })
        });
        Self { env, needs: needs.collect(), options: Vec::new() }
    }

    pub fn needs_of(&self, name: &str) -> impl Iterator<Item = &Need> {
        self.needs.iter().filter(move |need| need.requirement.name == name)
    }

    /// A package that the project pins moves no further than it must, so only the others are held.
    pub fn hold_back(&mut self, cut_off: &CutOff) {
        for Pin { name, to, .. } in &cut_off.pins {
            if self.needs_of(name).next().is_none() {
                let requirement = Requirement {
                    name: name.clone(),
                    specifier: format!("<={to}"),
                    ..Requirement::default()
                };
                self.needs.push(Need { requirement, pin: None, wanted: false });
            }
        }
    }

    /// The lowest acceptable version of each upgrade, with nothing else moved.
    pub fn targets(upgrades: &[Upgrade]) -> Moves {
        let lowest = upgrades
            .iter()
            .filter_map(|u| Some((u.name.clone(), u.choices(u.from.last()?).first()?.clone())));
        lowest.collect()
    }

    /// The project as it stands, compiled; an error if it does not resolve as it is.
    pub async fn untouched(&self) -> Result<String> {
        self.exactly(&Moves::new()).await
    }

    pub async fn plan(&self, upgrades: &[Upgrade]) -> Result<(Moves, Resolution)> {
        let mut moves = Self::targets(upgrades);
        let mut compiled = self.exactly(&moves).await;
        if let Err(EnvError::Blocked(_)) = compiled {
            let mut lowest = BTreeSet::new();
            let mut raised = self.raising(upgrades, &moves, &lowest).await?;
            // uv takes the lowest version only of what is asked for by name, so ask again by name.
            let is_indirect = |name: &&String| !self.needs_of(name).any(|need| need.wanted);
            lowest.extend(raised.keys().filter(is_indirect).cloned());
            if lowest.iter().any(|name| !moves.contains_key(name)) {
                raised = self.raising(upgrades, &moves, &lowest).await?;
            }
            moves.extend(raised);
            compiled = self.exactly(&moves).await;
        }
        Ok((moves, Resolution::parse(&compiled?)))
    }

    async fn exactly(&self, moves: &Moves) -> Result<String> {
        let mut lines: Vec<(String, bool)> = Vec::new();
        for Need { requirement, pin, wanted } in &self.needs {
            let specifier = match (moves.get(&requirement.name), pin) {
                (Some(moved), Some(pin)) => format!("=={}", moved.max(pin)),
                (None, Some(pin)) => format!("=={pin}"),
                (Some(moved), None) => format!("=={moved}"),
                (None, None) => requirement.specifier.clone(),
            };
            lines.push((requirement.with(&specifier), *wanted));
        }
        self.compile(lines, "highest").await
    }

    /// Lets every pin rise, and returns those that did.
    async fn raising(
        &self,
        upgrades: &[Upgrade],
        targets: &Moves,
        by_name: &BTreeSet<String>,
    ) -> Result<Moves> {
        let mut lines = Vec::new();
        for Need { requirement, pin, wanted } in &self.needs {
            let name = &requirement.name;
            // An open range under "lowest" would reach for the first release ever made.
            let Some(pin) = pin else {
                lines.push((requirement.with(&requirement.specifier), false));
                continue;
            };
            let floor = targets.get(name).map_or(pin, |target| target.max(pin));
            let mut specifier = format!(">={floor}");
            if let Some(upgrade) = upgrades.iter().find(|upgrade| upgrade.name == *name) {
                let releases = self.env.catalogue.releases(name).await?;
                let unfit = releases.iter().filter(|r| {
                    r.is_stable() && r.version > *floor && !upgrade.acceptable.contains(&r.version)
                });
                specifier.extend(unfit.map(|release| format!(",!={}", release.version)));
            }
            lines.push((
                requirement.with(&specifier),
                *wanted || by_name.contains(name) || targets.contains_key(name),
            ));
        }
        let mut resolved = Resolution::parse(&self.compile(lines, "lowest-direct").await?).0;
        resolved.retain(|name, (to, _)| {
            let pins = Vec::from_iter(self.needs_of(name).filter_map(|need| need.pin.as_ref()));
            pins.iter().any(|pin| **pin < *to) && !pins.contains(&&*to)
        });
        Ok(resolved.into_iter().map(|(name, (to, _))| (name, to)).collect())
    }

    /// Each line is a requirement if its flag is set, and a constraint otherwise.
    async fn compile(&self, lines: Vec<(String, bool)>, strategy: &str) -> Result<String> {
        let workspace = &self.env.workspace;
        let chosen =
            |wanted| lines.iter().filter(move |line| line.1 == wanted).map(|line| line.0.as_str());
        let wanted: Vec<&str> =
            self.options.iter().map(String::as_str).chain(chosen(true)).collect();
        workspace.write("resolve/wanted.txt", wanted.join("\n"))?;
        workspace.write("resolve/held.txt", chosen(false).collect::<Vec<_>>().join("\n"))?;
        // uv keeps the versions that it finds in the output file where it can.
        let pins =
            self.needs.iter().filter_map(|need| Some((&need.requirement.name, need.pin.as_ref()?)));
        workspace.write("resolve/out.txt", environment::pin_lines(pins))?;
        let arguments = format!(
            "--quiet --no-header --resolution {strategy} wanted.txt --constraints held.txt --output-file out.txt"
        );
        let mut command = environment::uv_pip(self.env, "compile").await?.args(words(&arguments));
        command.folder = "resolve".to_owned();
        // What the tests pass with must also install on the oldest Python that the project runs on.
        let (plan, own) = (self.env.plan, self.env.toolchain().await?.version(&super::PyPi));
        let named =
            plan.versions.named.first().into_iter().flatten().filter_map(|line| version(line));
        if let Some(oldest) = named
            .filter(|one| Some(one) >= version("3.7").as_ref())
            .min()
            .filter(|oldest| Some(oldest.numbers()[1]) < own.map(|own| own.numbers()[1]))
        {
            command = command.args(["--python-version", oldest.as_str()]);
        }
        self.env.fetch(command).await?;
        workspace
            .read_text("resolve/out.txt")
            .ok_or_else(|| EnvError::Blocked(format!("uv wrote no {ROOT}/resolve/out.txt")))
    }
}

/// The moves for a project with its own locking tool. If our resolver cannot follow the project
/// even as it stands, the tool is left to find its own way.
pub(super) async fn moves_for_lock(
    resolver: &Resolver<'_>,
    upgrades: &[Upgrade],
    cut_off: &CutOff,
) -> Result<Moves> {
    let moves = match resolver.plan(upgrades).await {
        Ok((mut moves, resolution)) => {
            // The tool would take the newest of what is new, and knows nothing of malware.
            let risky = super::constraints::of(resolver.env).await?;
            let is_new = |name: &String| resolver.env.entries().all(|entry| entry.name != *name);
            let added = resolution
                .0
                .into_iter()
                .filter(|(name, _)| risky.contains_key(name) && is_new(name));
            moves.extend(added.map(|(name, (version, _))| (name, version)));
            moves
        }
        Err(EnvError::Blocked(_))
            if matches!(resolver.untouched().await, Err(EnvError::Blocked(_))) =>
        {
            Resolver::targets(upgrades)
        }
        Err(error) => return Err(error),
    };
    // The tool itself would only say that there is no such version.
    for (name, to) in &moves {
        if let Some(obstacle) =
            resolver.env.obstacle(name, to).await?.filter(|one| !one.is_temporary)
        {
            return Err(EnvError::Blocked(obstacle.reason));
        }
    }
    Ok(cut_off.pins.iter().map(|pin| (pin.name.clone(), pin.to.clone())).chain(moves).collect())
}
