mod samples;

use proptest::prelude::*;

use self::samples::SAMPLES;
use super::*;
use crate::Grammar::*;

#[test]
fn every_language_yields_symbols_and_references() {
    for (path, source, symbols, used) in SAMPLES {
        let grammar = Grammar::of_path(path).unwrap();
        let found = outline(grammar, source);
        let show = |it: &Symbol| match &it.parent {
            Some(parent) => format!("{} {parent}.{}", it.kind, it.name),
            None => format!("{} {}", it.kind, it.name),
        };
        assert_eq!(
            found.symbols.iter().map(show).collect::<Vec<_>>().join(", "),
            symbols,
            "{path}"
        );
        let uses = |name| found.references.iter().any(|it| it.0 == name);
        assert!(used.split(' ').all(uses) && !uses("hidden") && !uses("find"), "{path} {found:?}");
        assert!(!found.has_errors, "{path}");
        assert!(!found.functions.is_empty(), "{path}");
        assert!(found.functions.iter().all(|it| !it.is_hollow && it.weight > 0), "{found:?}");
        let bytes = postcard::to_stdvec(&found).unwrap();
        assert_eq!(postcard::from_bytes::<Outline>(&bytes).unwrap(), found);
        for (kind, _) in kinds::roles(grammar) {
            assert_ne!(grammar.language().id_for_node_kind(kind, true), 0, "{path} {kind}");
        }
    }
}

#[test]
fn hollow_bodies_are_told_from_working_ones() {
    let cases = [
        (
            Python,
            "def f(x):\n    BODY",
            "pass|...|'doc'|print(x)|self.logger.info(x); return []|raise E(x)|return dict()|return; go()|if False: go()|if True: return 1\n    go()",
            "return x|go()|if x: raise E|return [x]|return f'{x}'|math.log(x)|if False: pass\n    else: go()",
        ),
        (
            JavaScript,
            "function f(x) { BODY }",
            "|console.log(x)|throw new E(x)|return {}|return; go()|if (0) { go() }|process.exit(1)",
            "return x|go()|return {x}|return () => 1|if (false) {} else go()|return `${x}`",
        ),
        (
            Go,
            "package a\nfunc f() { BODY }",
            "|return nil, nil|panic(x); g()|log.Printf(x)",
            "return g()",
        ),
        (Rust, "fn f() { BODY }", "|todo!()|Ok(())|return; go();", "Ok(x)"),
        (Ruby, "def f\n BODY\nend", "|nil|raise E|go if false", "go|return if x\ngo"),
        (
            Java,
            "class A { void f() { BODY } }",
            "System.out.println(x);|return null;",
            "out.write(x);",
        ),
        (
            Kotlin,
            "fun f() {\n BODY\n}",
            "|TODO()|if (false) { go() }",
            "if (false) { } else { go() }",
        ),
        (
            Swift,
            "func f() {\n BODY\n}",
            "|return nil|throw E.bad|if false { go() }",
            "if false { } else { go() }",
        ),
    ];
    for (grammar, frame, hollow, working) in cases {
        for (bodies, expected) in [(hollow, true), (working, false)] {
            for source in bodies.split('|').map(|body| frame.replace("BODY", body)) {
                assert_eq!(outline(grammar, &source).functions[0].is_hollow, expected, "{source}");
            }
        }
    }
}

#[test]
fn only_what_can_run_has_weight() {
    let python = |body| outline(Python, &format!("def f():\n  {body}")).functions[0].weight;
    assert_eq!(python("'doc'\n  # note\n  return a\n  go()"), python("return a"));
    assert_eq!(python("if False: go(a, b)"), python("if False: pass"));
    assert!(python("if a: return\n  go()") > python("if a: return"));
    let script = |body| outline(JavaScript, &format!("() => {{ {body} }}")).functions[0].weight;
    assert_eq!(script("if (a) return; else throw b; go()"), script("if (a) return; else throw b;"));
    assert!(script("return g(); function g() { go() }") > script("return g(); function g() {}"));
}

#[test]
fn anonymous_functions_are_named_by_where_they_stand() {
    let source =
        "app.get('/users', auth, () => {});\nclass A { b = () => c.map(d => d) }\n(() => {})();";
    let names: Vec<_> =
        outline(JavaScript, source).functions.into_iter().map(|it| it.name).collect();
    assert_eq!(names, ["app.get(\"/users\")", "A.b", "A.b.c.map()", "(anonymous)"]);
}

#[test]
fn deep_nesting_takes_neither_stack_nor_long_names() {
    let source = format!("{}{}", "function f() { g(() => {".repeat(5000), "}) }".repeat(5000));
    let functions = outline(JavaScript, &source).functions;
    assert_eq!(functions.len(), 10_000);
    assert!(functions.iter().all(|function| function.name.len() < 40));
}

#[test]
fn kotlin_may_end_in_an_annotation() {
    assert!(outline(Kotlin, "class A {\n  val a = 1\n  @B").has_errors);
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn mangled_samples_are_outlined(
        sample in 0..SAMPLES.len(),
        edits in prop::collection::vec((0..200usize, 0..9usize, "[ -~\né😀]{0,4}"), 1..5),
    ) {
        let (path, source, ..) = SAMPLES[sample];
        let mut letters: Vec<char> = source.chars().collect();
        for (at, removed, added) in edits {
            let at = at % (letters.len() + 1);
            letters.splice(at..(at + removed).min(letters.len()), added.chars());
        }
        let source = String::from_iter(letters);
        crate::fastapi_routes(&source);
        for symbol in outline(Grammar::of_path(path).unwrap(), &source).symbols {
            prop_assert!((1..=symbol.end_line).contains(&symbol.line));
            prop_assert!(symbol.signature.chars().count() <= 160);
        }
    }
}
