//! Seeded properties. Raise `PROPTEST_CASES` for a fuzz run.

use nightmend_core::{Ecosystem, MemoryFiles};
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::samples;
use crate::READERS;

#[derive(Debug, Clone)]
enum Damage {
    Cut(Index),
    Flip(Index, u8),
    Insert(Index, &'static str),
    Splice { line: Index, before: Index },
    DropLine(Index),
}

impl Damage {
    fn any() -> impl Strategy<Value = Self> {
        const MARKS: &[&str] = &[
            "\"", "'", "{", "}", "[", "]", "(", "<", ">", "${", "@", ":", "=", "/", "\\", "\n",
            " ", "é", "\u{2003}",
        ];
        prop_oneof![
            any::<Index>().prop_map(Self::Cut),
            (any::<Index>(), 0..8_u8).prop_map(|(at, bit)| Self::Flip(at, bit)),
            (any::<Index>(), select(MARKS)).prop_map(|(at, mark)| Self::Insert(at, mark)),
            any::<(Index, Index)>().prop_map(|(line, before)| Self::Splice { line, before }),
            any::<Index>().prop_map(Self::DropLine),
        ]
    }

    fn apply(&self, mut bytes: Vec<u8>) -> Vec<u8> {
        let length = bytes.len();
        let mut lines: Vec<&[u8]> = bytes.split_inclusive(|byte| *byte == b'\n').collect();
        match self {
            _ if length == 0 => {}
            Self::Cut(at) => bytes.truncate(at.index(length)),
            Self::Flip(at, bit) => bytes[at.index(length)] ^= 1 << bit,
            Self::Insert(at, mark) => {
                drop(bytes.splice(at.index(length)..at.index(length), mark.bytes()))
            }
            Self::Splice { line, before } => {
                lines.insert(before.index(lines.len()), *line.get(&lines));
                return lines.concat();
            }
            Self::DropLine(line) => {
                lines.remove(line.index(lines.len()));
                return lines.concat();
            }
        }
        bytes
    }
}

fn version_text() -> impl Strategy<Value = String> {
    const PIECES: &[&str] = &[
        ".", ".", ".0", ".1", "-", "-0", "-1", "0", "10", "+", "a", "B", "rc", "dev", "sp",
        "final", "p", "x",
    ];
    (0..2, prop::collection::vec(select(PIECES), 0..5))
        .prop_map(|(first, rest)| format!("{first}{}", rest.concat()))
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: prop::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn every_reader_survives_damage(damages in prop::collection::vec(Damage::any(), 1..4), victim: Index) {
        for sample in samples::ALL {
            let mut contents: Vec<_> = sample.iter().map(|(path, text)| (*path, text.as_bytes().to_vec())).collect();
            let bytes = &mut victim.get_mut(&mut contents).1;
            *bytes = damages.iter().fold(bytes.clone(), |bytes, damage| damage.apply(bytes));
            let lines = contents[0].1.split(|byte| b"\r\n".contains(byte)).count() as u32;
            let files = MemoryFiles::new(contents);
            let found = READERS.lockfiles(&files);
            let lockfile = &found[sample[0].0].lockfile;
            prop_assert!(lockfile.entries.iter().all(|e| (1..=lines).contains(&e.line)), "{lockfile:?}");
            let said = Vec::from_iter(READERS.unlocked(&files, &found).into_values().filter_map(|one| one.problem));
            prop_assert!(said.iter().all(|one| !one.message.contains("no lockfile")), "{said:?}");
        }
    }

    #[test]
    fn every_version_order_is_total(texts in prop::collection::vec(version_text(), 12)) {
        for &ecosystem in Ecosystem::ALL {
            let mut versions: Vec<_> = texts.iter().filter_map(|text| READERS.of(ecosystem).version(text)).collect();
            versions.sort();
            for (index, low) in versions.iter().enumerate() {
                for high in &versions[index..] {
                    prop_assert!(low <= high, "{ecosystem}: {low} {high}");
                    prop_assert_eq!(low.cmp(high), high.cmp(low).reverse());
                    prop_assert_eq!(low == high, low.cmp(high).is_eq());
                }
            }
        }
    }
}
