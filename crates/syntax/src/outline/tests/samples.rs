/// A path, its source, its symbols as `kind parent.name`, and names that it uses.
/// `hidden` stands only in comments and strings.
pub(super) const SAMPLES: [(&str, &str, &str, &str); 16] = [
    (
        "a.py",
        "MAX = 1\nclass Store(Base):\n    def find(self, key):\n        '''hidden'''\n        return f'hidden {load(key)}'\n",
        "constant MAX, class Store, method Store.find",
        "Base load key",
    ),
    (
        "a.js",
        "const fs = require('hidden');\nconst MAX = 1;\nclass Store { find() { return load(); } }\nexports.open = () => new Base();\n",
        "constant MAX, class Store, method Store.find, function open",
        "load Base",
    ),
    (
        "a.ts",
        "interface Finder { find(): Base }\ntype Id = string;\nenum Mode { A }\nexport const open = (id: Id) => load(id); // hidden\n",
        "interface Finder, method Finder.find, type Id, enum Mode, function open",
        "Base Id load",
    ),
    (
        "a.tsx",
        "export function Page() { return <Base>hidden {load()}</Base>; }\n",
        "function Page",
        "Base load",
    ),
    (
        "A.java",
        "class Store extends Base {\n  static final int MAX = 1;\n  @Override\n  int find() { return load(\"hidden\"); }\n}\ninterface Finder {}\n",
        "class Store, constant Store.MAX, method Store.find, interface Finder",
        "Base load",
    ),
    (
        "a.go",
        "package a\nconst Max = 1\ntype Store struct { b Base }\nfunc (s *Store) find() int { return load(\"hidden\") }\n",
        "constant Max, struct Store, method Store.find",
        "Base load Store",
    ),
    (
        "a.rs",
        "/// hidden\nstruct Store(Base);\ntrait Finder {}\nimpl<T> Finder for Store<T> { fn find(&self) { load() } }\n",
        "struct Store, trait Finder, method Store.find",
        "Base load Finder Store",
    ),
    (
        "a.rb",
        "module Shop\n  class Store < Base\n    MAX = 1\n    def find\n      load('hidden')\n    end\n  end\nend\n",
        "module Shop, class Shop.Store, constant Store.MAX, method Store.find",
        "Base load",
    ),
    (
        "a.php",
        "<p>hidden</p>\n<?php class Store extends Base { const MAX = 1; function find() { return load(); } } ?>\n<br>\n",
        "class Store, constant Store.MAX, method Store.find",
        "Base load",
    ),
    (
        "a.c",
        "#define MAX 1\nstruct Store { Base b; };\nint open(void);\nchar *find(struct Store *s) { return load(\"hidden\"); }\n",
        "constant MAX, struct Store, function open, function find",
        "Base load Store",
    ),
    (
        "a.cpp",
        "namespace shop {\nclass Store : Base { void open(); };\nint Store::find() { return load(); }\n}\n",
        "module shop, class shop.Store, method Store.open, method Store.find",
        "Base load",
    ),
    (
        "A.cs",
        "class Store : Base {\n  const int Max = 1;\n  int find() => load(\"hidden\");\n}\n",
        "class Store, constant Store.Max, method Store.find",
        "Base load",
    ),
    (
        "a.kt",
        "const val MAX = 1\ninterface Finder\nclass Store : Base() {\n  fun find(): Int {\n    return load(\"hidden\")\n  }\n}\n",
        "constant MAX, interface Finder, class Store, method Store.find",
        "Base load",
    ),
    (
        "a.swift",
        "protocol Finder {}\nstruct Store: Base {}\nextension Store {\n  func find() -> Int { return load(\"hidden\") }\n}\n",
        "interface Finder, struct Store, method Store.find",
        "Base load Store",
    ),
    (
        "a.scala",
        "trait Finder\nobject Store extends Base {\n  val Max = 1\n  def find(): Int = load(\"hidden\")\n}\n",
        "trait Finder, class Store, constant Store.Max, method Store.find",
        "Base load",
    ),
    (
        "a.sh",
        "MAX=1 # hidden\nfind() {\n  load \"hidden $MAX\"\n}\n",
        "constant MAX, function find",
        "load MAX",
    ),
];
