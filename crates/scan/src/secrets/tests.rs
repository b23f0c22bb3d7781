use proptest::prelude::*;
use proptest::test_runner::{RngAlgorithm, RngSeed, TestRng};

use super::*;

/// Fills a sample's marks, so that no secret is written in the source.
fn draw(sample: &str, seed: u8) -> String {
    let mut random = TestRng::from_seed(RngAlgorithm::ChaCha, &[seed; 32]);
    let all = "abcdefghijklmnopqrstuvwxyz0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    let mut drawn = String::new();
    for (index, part) in sample.split(['<', '>']).enumerate() {
        if index % 2 == 0 {
            drawn.push_str(part);
        } else if part == "crc" {
            drawn
                .extend(providers::checksum(&drawn.as_bytes()[drawn.len() - 30..]).map(char::from));
        } else {
            let letters = match &part[..1] {
                "a" => all,
                "l" => &all[..36],
                "u" => &all[26..],
                "d" => &all[26..36],
                _ => "0123456789abcdef",
            };
            let pick =
                |_| char::from(letters.as_bytes()[random.next_u32() as usize % letters.len()]);
            drawn.extend((0..part[1..].parse().unwrap()).map(pick));
        }
    }
    drawn
}

fn searcher() -> &'static (Secrets, Prefilter) {
    static SEARCHER: std::sync::LazyLock<(Secrets, Prefilter)> = std::sync::LazyLock::new(|| {
        let mut words = Keywords::default();
        (Secrets::new(&mut words).unwrap(), words.build().unwrap())
    });
    &SEARCHER
}

fn search<'a>(path: &'a str, content: &'a [u8]) -> Search<'static, 'a> {
    let (secrets, prefilter) = searcher();
    let mut search = secrets.search(path, content);
    search.run(prefilter);
    search
}

fn findings(path: &str, content: impl AsRef<[u8]>) -> Vec<Finding> {
    let mut inspection = Inspection::default();
    search(path, content.as_ref()).report(&mut inspection);
    inspection.findings
}

fn rules(path: &str, sample: &str) -> Vec<String> {
    findings(path, draw(sample, 1)).into_iter().map(|finding| finding.rule).collect()
}

#[test]
fn a_secret_is_found_and_masked_behind_base64() {
    use base64::prelude::*;
    let (token, other) = (draw("ghp_<a30><crc>", 1), draw("ghp_<a30><crc>", 2));
    let settings = BASE64_STANDARD.encode(format!("{:70}\nuser = bot\nlogin {token}\n", "# ci"));
    let wrapped = settings.as_bytes().chunks(76).map(|line| format!("  {}\n", line.escape_ascii()));
    for encoded in [
        format!("  data: {}\n", BASE64_STANDARD.encode(&token)),
        format!("x = \"id_{}\"\n", BASE64_URL_SAFE_NO_PAD.encode(format!("a:{token}"))),
        wrapped.collect(),
    ] {
        let text = format!("kind: Secret\n{encoded}");
        let found = findings("a.yml", &text);
        assert_eq!(found.len(), 1, "{text}");
        assert_eq!(found[0].rule, findings("a.yml", &token)[0].rule);
        assert_eq!((findings("a.yml", mask(&text)).len(), mask(&text).len()), (0, text.len()));
    }
    assert_eq!(findings("a", BASE64_STANDARD.encode(format!("{token} {other}"))).len(), 2);
    assert_eq!(findings("a", BASE64_STANDARD.encode("nothing but some plain words")).len(), 0);
}

#[test]
fn each_format_is_found_whole_and_never_shown() {
    let providers = &searcher().0.providers;
    assert!(providers.len() >= 60);
    let mut wrong = Vec::new();
    for (provider, seed) in
        providers.iter().flat_map(|provider| (0..20).map(move |seed| (provider, seed)))
    {
        let secret = draw(&provider.sample, seed);
        let text = format!("first\r\nconnect(\"{secret}\")\r\n");
        let found = findings("app.py", &text);
        let rest = &secret[secret.len() - 20..][..12];
        let is_shown = mask(&text).contains(rest) || format!("{found:?}").contains(rest);
        if is_shown
            || !matches!(&found[..], [only] if only.rule == provider.id && only.line == 2 && only.noise.is_none())
        {
            wrong.push(format!("{} {seed}", provider.id));
        }
    }
    assert!(wrong.is_empty(), "{wrong:?}");
}

#[test]
fn a_token_with_a_wrong_checksum_is_set_aside() {
    let found = findings("app.py", draw("token = 'ghp_<a36>'", 1));
    assert_eq!((found.len(), found[0].noise.as_deref()), (1, Some("its checksum does not hold")));
    // The check value of CRC-32, 0xCBF43926.
    assert_eq!(&providers::checksum(b"123456789"), b"3jZRME");
}

#[test]
fn secrets_of_no_known_form_are_found_by_their_names() {
    for (path, sample, rule) in [
        ("a.py", "API_KEY: str = '<a32>'", "generic-secret"),
        ("a.py", "key = os.getenv(\"SECRET_KEY\", \"<l40>\")", "generic-secret"),
        ("a.json", "{\"clientSecret\": \"<h32>\"}", "generic-secret"),
        ("a.yml", "db_password: Zq7!<a7>\n", "generic-secret"),
        ("a.php", "define('AUTH_TOKEN', '<a24>');", "generic-secret"),
        (".env.production", "NEXTAUTH_SECRET=<a32>\n", "generic-secret"),
        ("a.sh", "DB_PASS=<a14>\n", "generic-secret"),
        ("a.py", "BILLING_KEY = '<a32>'", "generic-secret"),
        ("a.py", "SECRET_KEY = '@<l15>%s(<l15>$(<l15>'", "generic-secret"),
        ("a.rb", "url = 'postgres://app:<a14>@db.acme.io/app'", "password-in-url"),
        (
            "key",
            "-----BEGIN EC PRIVATE KEY-----\n<a64>\n<a40>\n-----END EC PRIVATE KEY-----\n",
            "private-key",
        ),
        (
            "a.json",
            "{\"key\": \"-----BEGIN PRIVATE KEY-----\\n<a64>\\n-----END PRIVATE KEY-----\\n\"}",
            "private-key",
        ),
        ("deploy/site.P12", "<a40>", "sensitive-file"),
    ] {
        assert_eq!(rules(path, sample), [rule], "{sample}");
    }
}

#[test]
fn placeholders_examples_and_hashes_are_not_secrets() {
    let x = "x".repeat(36);
    for (path, sample) in [
        ("a.py", format!("token = 'ghp_{x}'").as_str()),
        ("a.py", "key = 'AKIA<u9>EXAMPLE'"),
        ("a.py", "api_key = 'your_api_key_goes_here_123'"),
        ("a.py", "password = request.form['password1']"),
        ("a.py", "token = 'authentication.backends.TokenBackend'"),
        ("a.py", "token_url = '<a30>'\npublic_key = '<a44>'\ncache_key = '<h32>'"),
        ("a.yml", "password: ${DB_PASSWORD_2}\ntoken: \"{{ vault_token_2024 }}\""),
        (
            "a.yml",
            "url: postgres://postgres:postgres@db:5432/app\nother: https://user:password@host.acme.io",
        ),
        ("a.js", "if (text.startsWith('-----BEGIN PRIVATE KEY-----')) { return parse(text); }"),
        ("package-lock.json", "\"js-token\": \"<a40>\", \"integrity\": \"sha512-<a86>==\""),
        ("logo.css", "url(data:image/png;base64,<a40>AKIA<u16><a40>)"),
        (".env", "DEBUG=1\nSECRET_KEY=\n"),
    ] {
        assert_eq!(rules(path, sample), [""; 0], "{sample}");
    }
}

#[test]
fn only_a_providers_secret_counts_in_tests() {
    let found = findings("tests/a.py", draw("a = 'glpat-<a20>'\nsecret = '<a30>'", 1));
    let noise: Vec<_> = found.iter().map(|finding| finding.noise.as_deref()).collect();
    assert_eq!(noise, [None, Some("in tests")]);
}

#[test]
fn a_secret_is_found_anywhere_on_an_endless_line() {
    for padding in [3_990, 7_980, 7_995, 20_000] {
        let line = format!(
            "{} {} {}",
            "glpat- ".repeat(padding / 7),
            draw("glpat-<a20>", 1),
            "x ".repeat(9_000)
        );
        assert_eq!(findings("a.js", line).len(), 1, "{padding}");
    }
}

fn fragment() -> impl Strategy<Value = Vec<u8>> {
    let known = [
        "password",
        "API_KEY",
        "=",
        ": ",
        "\"",
        "'",
        "://",
        "@",
        ":",
        "\n",
        "-----",
        "BEGIN ",
        "PRIVATE KEY",
        "ghp_",
        "AKIA",
        "eyJ",
        ".eyJ",
        "value=",
        "str =",
        "b",
        ">",
        "é",
        "aws_secret_key",
        "Server=a;",
        "Password=",
    ];
    prop_oneof![
        4 => prop::sample::select(known.to_vec()).prop_map(|text| text.as_bytes().to_vec()),
        1 => (any::<u8>(), 1..70).prop_map(|(seed, length)| draw(&format!("<a{length}>"), seed).into_bytes()),
        1 => prop::collection::vec(any::<u8>(), 0..4),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_bytes_are_searched_and_a_token_among_them_is_found(before in prop::collection::vec(fragment(), 0..30), after in prop::collection::vec(fragment(), 0..30)) {
        let token = draw("ghp_<a30><crc>", 7);
        let content = [before.concat(), format!("\n{token}\n").into_bytes(), after.concat()].concat();
        for path in ["a.py", ".env"] {
            prop_assert!(findings(path, &content).iter().any(|finding| finding.rule == "github-token"));
        }
        prop_assert!(!search("", &content).masked().contains(&token));
    }
}

#[test]
fn a_secret_of_no_known_form_is_set_aside_in_a_comment() {
    let line = draw("api_key = '<a32>'", 3);
    let noise = |path, content: String| findings(path, content)[0].noise.is_some();
    assert!(!noise("a.py", format!("{line}\n")));
    assert!(!noise("a.py", format!("settings = \"\"\"\n{line}\n\"\"\"")));
    assert!(noise("a.py", format!("  # {line}\n")));
    assert!(noise("a.py", format!("def f():\n    \"\"\"Use:\n    {line}\n    \"\"\"")));
    assert!(noise("help.html", format!("<pre>\n{line}\n</pre>")));
    assert!(!noise("page.html", format!("<pre></pre><script>{line}</script>")));
}

#[test]
fn a_redaction_hides_each_secret_and_gives_it_back() {
    let (key, line) = (draw("<a40>", 1), draw("<a64>", 2));
    let armour = ["-----BEGIN RSA", "PRIVATE KEY-----"].join(" ");
    let text = format!(
        "API_KEY = \"{key}\"\nKEY = \"\"\"{armour}\n{line}\n{}\n{}\"\"\"\n",
        draw("<a64>", 3),
        armour.replace("BEGIN", "END")
    );
    let redaction =
        Redaction::over(&nightmend_core::MemoryFiles::new([("a.py", text.clone())]), ["a.py"]);
    let hidden = redaction.hide(&text);
    assert!(!hidden.contains(&key) && !hidden.contains(&line), "{hidden}");
    assert_eq!((hidden.lines().count(), redaction.reveal(&hidden)), (text.lines().count(), text));
    let patch = format!("@@ -9,2 +9,2 @@ API_KEY = \"{}\n-a\n+b\n", &key[..30]);
    assert_eq!(redaction.hide_in_patch(&patch), "@@ -9,2 +9,2 @@\n-a\n+b\n");
}
