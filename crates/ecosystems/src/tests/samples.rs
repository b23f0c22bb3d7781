//! A small project in every format: the lockfile first, then its manifests.

pub(super) type Sample = &'static [(&'static str, &'static str)];

pub(super) const PIPENV: Sample = &[
    (
        "Pipfile.lock",
        r#"{"_meta": {}, "default": {
"A_b": {"version": "==1.0", "hashes": ["sha256:0"]},
"g": {"git": "https://git.example/g"}, "own": {"path": "."}}, "develop": {
"t": {"version": "==2.0"}}}"#,
    ),
    ("Pipfile", "[packages]\na-b = \"*\"\n"),
];

const PYPROJECT: (&str, &str) =
    ("pyproject.toml", "[project]\ndependencies = [\"a\"]\n[dependency-groups]\ntest = [\"t\"]\n");

pub(super) const PDM: Sample = &[
    (
        "pdm.lock",
        r#"[metadata]
[[package]]
name = "a"
version = "1"
[[package]]
name = "t"
version = "2"
dependencies = ["a>=1", "u"]
[[package]]
name = "u"
version = "3"
"#,
    ),
    PYPROJECT,
];

pub(super) const POETRY: Sample = &[
    (
        "poetry.lock",
        r#"[metadata]
[[package]]
name = "a"
version = "1"
[[package]]
name = "t"
version = "2"
dependencies = { a = "*", u = "*" }
[[package]]
name = "u"
version = "3"
"#,
    ),
    PYPROJECT,
];

pub(super) const UV: Sample = &[(
    "uv.lock",
    r#"[[package]]
name = "own"
source = { virtual = "." }
dependencies = [{ name = "a" }]
dev-dependencies = { dev = [{ name = "t" }] }
[[package]]
name = "a"
version = "1"
source = { registry = "https://index.example" }
[[package]]
name = "t"
version = "2"
source = { registry = "https://index.example" }
dependencies = [{ name = "a" }]
"#,
)];

pub(super) const PYLOCK: Sample = &[(
    "pylock.web.toml",
    r#"lock-version = "1.0"
[[packages]]
name = "t"
version = "2"
marker = "'dev' in dependency_groups"
[[packages]]
name = "g"
vcs = { url = "https://git.example/g" }
[[packages]]
name = "own"
directory = { path = "." }
"#,
)];

pub(super) const REQUIREMENTS: Sample =
    &[("requirements-dev.txt", "t[x]==2 ; os_name == 'nt' \\\n  --hash=sha256:0\nu>=1 # é\n")];

pub(super) const CARGO: Sample = &[
    (
        "Cargo.lock",
        r#"[[package]]
name = "own"
version = "0.1.0"
dependencies = ["a", "t"]
[[package]]
name = "a"
version = "1.0.0"
source = "registry+https://index.example"
[[package]]
name = "t"
version = "2.0.0"
source = "registry+https://index.example"
dependencies = ["a"]
"#,
    ),
    (
        "Cargo.toml",
        "[package]\nname = \"own\"\n[dependencies]\na = \"1\"\n[dev-dependencies]\nx = { package = \"t\" }\n",
    ),
];

pub(super) const BUNDLER: Sample = &[
    (
        "gems.locked",
        "GIT
  remote: https://git.example/g
  specs:
    g (0.1)

PATH
  remote: .
  specs:
    own (1.0)
      a

GEM
  remote: https://gems.example/
  specs:
    a (1.2-x86_64-linux)
    t (2.0)
      a (>= 1)
      u
    u (3.0)

DEPENDENCIES
  g!
  own!
  t (~> 2)
",
    ),
    (
        "gems.rb",
        "gem 'g', groups: %i[test]\ngroup :development, :test do\n  if x\n  end\n  gem \"t\"\nend\ngem 'own'\n",
    ),
];

pub(super) const COMPOSER: Sample = &[
    (
        "composer.lock",
        r#"{"packages": [
{"name": "V\/A", "version": "v1.0.0", "require": {"php": "^8"}},
{"name": "v/own", "version": "1.0", "dist": {"type": "path", "url": "own"}},
{"name": "v/branch", "version": "dev-main"}], "packages-dev": [
{"name": "v/t", "version": "2.0.0"}]}"#,
    ),
    ("composer.json", r#"{"require": {"v/a": "^1"}}"#),
];

pub(super) const NUGET: Sample = &[(
    "packages.lock.json",
    r#"{"version": 2, "dependencies": {"net8.0": {
"A.B": {"type": "Direct", "resolved": "1.0.0", "dependencies": {"C": "2.0.0"}},
"C": {"type": "CentralTransitive", "resolved": "2.0.0"},
"own": {"type": "Project"}}}}"#,
)];

pub(super) const PACKAGES_CONFIG: Sample = &[(
    "packages.config",
    r#"<?xml version="1.0"?><packages>
<package id="A.B" version="1.0.0" developmentDependency="true"/></packages>"#,
)];

pub(super) const VERIFICATION: Sample = &[(
    "gradle/verification-metadata.xml",
    r#"<verification-metadata xmlns="urn:example"><components>
<component group="g" name="a" version="1"/></components></verification-metadata>"#,
)];

pub(super) const GRADLE: Sample = &[(
    "gradle.lockfile",
    "# Generated\ng:a:1=runtimeClasspath,testRuntimeClasspath\ng:t:2=testRuntimeClasspath\nempty=\n",
)];

pub(super) const MAVEN: Sample = &[
    (
        "app/pom.xml",
        r#"<?xml version="1.0" encoding="ISO-8859-1"?><project><name>S&oslash;ren</name>
<parent><groupId>own</groupId><artifactId>top</artifactId><version>${revision}</version></parent>
<artifactId>app</artifactId><properties><i>6</i></properties><dependencies>
<dependency><groupId>g</groupId><artifactId>managed</artifactId></dependency>
<dependency><groupId>g</groupId><artifactId>imported</artifactId></dependency>
<dependency><groupId>g</groupId><artifactId>range</artifactId><version>[1,2)</version></dependency>
<dependency><groupId>${project.groupId}</groupId><artifactId>bom</artifactId><version>${project.version}</version></dependency>
</dependencies><profiles><profile><properties><p>4</p></properties><dependencies>
<dependency><groupId>g</groupId><artifactId>profiled</artifactId><version>[${p}]</version></dependency>
</dependencies></profile></profiles></project>"#,
    ),
    (
        "pom.xml",
        r#"<project><groupId>own</groupId><artifactId>top</artifactId><version>${revision}</version>
<properties><revision>9</revision><m>1.<!-- why -->5</m><i>5</i></properties><dependencyManagement><dependencies>
<dependency><groupId>own</groupId><artifactId>bom</artifactId><version>9</version><scope>import</scope></dependency>
<dependency><groupId>g</groupId><artifactId>managed</artifactId><version>${m}</version><scope>test</scope></dependency>
</dependencies></dependencyManagement><dependencies>
<dependency><groupId>g</groupId><artifactId>inherited</artifactId><version>${i}</version></dependency>
</dependencies></project>"#,
    ),
    (
        "bom/pom.xml",
        r#"<project><groupId>own</groupId><artifactId>bom</artifactId><version>9</version>
<dependencyManagement><dependencies>
<dependency><groupId>g</groupId><artifactId>managed</artifactId><version>0</version></dependency>
<dependency><groupId>g</groupId><artifactId>imported</artifactId><version>3</version></dependency>
</dependencies></dependencyManagement></project>"#,
    ),
];

pub(super) const ALL: &[Sample] = &[
    PIPENV,
    PDM,
    POETRY,
    UV,
    PYLOCK,
    REQUIREMENTS,
    CARGO,
    BUNDLER,
    COMPOSER,
    NUGET,
    PACKAGES_CONFIG,
    VERIFICATION,
    GRADLE,
    MAVEN,
    &[(
        "package-lock.json",
        r#"{"lockfileVersion": 3, "packages": {
"": {"dependencies": {"a": "^1"}},
"node_modules/a": {"version": "1.0.0", "dependencies": {"b": "npm:@s/b@2"}},
"node_modules/a/node_modules/b": {"name": "@s/b", "version": "2.0.0", "dev": true}}}"#,
    )],
    &[(
        "yarn.lock",
        "# yarn lockfile v1\n\na@^1, \"a@1.x\":\n  version \"1.0.0\"\n  resolved \"https://npm.example/a/-/a-1.0.0.tgz#00\"\n  dependencies:\n    a \"^1\"\n",
    )],
    &[(
        "yarn.lock",
        "__metadata:\n  version: 8\n\n\"a@npm:^1\":\n  version: 1.0.0\n  resolution: \"a@npm:1.0.0\"\n  linkType: hard\n",
    )],
    &[(
        "pnpm-lock.yaml",
        "lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      a:
        specifier: ^1
        version: 1.0.0
packages:
  a@1.0.0:
    resolution: {integrity: sha512-0}
snapshots:
  a@1.0.0: {}
",
    )],
    &[(
        "bun.lock",
        r#"{"lockfileVersion": 1,
"workspaces": {"": {"dependencies": {"a": "^1"},},},
"packages": {"a": ["a@1.0.0", "", {}, "sha512-0"],},}"#,
    )],
    &[(
        "go.mod",
        "module own.example/m\ngo 1.22.0\nrequire (\n\ta.example/a v1.0.0 // indirect\n)\nreplace a.example/a => b.example/b v1.1.0\n",
    )],
];
