//! Which nodes of each grammar define something.

use crate::Grammar;

#[derive(Debug, Clone, Copy, PartialEq)]
pub(super) enum Role {
    /// A named function: a method when a type encloses it.
    Function,
    Method,
    /// A function that takes its name from where it stands.
    Lambda,
    /// A symbol of this kind.
    Named(&'static str),
    /// The same, but only with a body: without one it mentions a type defined elsewhere.
    Bodied(&'static str),
    /// Adds members to a type defined elsewhere.
    Extension,
    /// A variable, which is a symbol if it looks like a constant.
    Variable,
}

use Role::{Bodied, Extension, Function, Lambda, Method, Named, Variable};

/// Roles, each with its node kinds between spaces.
type Table = &'static [(Role, &'static str)];

const PYTHON: Table = &[
    (Function, "function_definition"),
    (Lambda, "lambda"),
    (Named("class"), "class_definition"),
    (Named("type"), "type_alias_statement"),
    (Variable, "assignment"),
];

const JAVASCRIPT: Table = &[
    (Function, "function_declaration generator_function_declaration"),
    (Method, "method_definition"),
    (Lambda, "arrow_function function_expression generator_function"),
    (Named("class"), "class_declaration class"),
    (Variable, "variable_declarator"),
];

const TYPESCRIPT: Table = &[
    (Function, "function_signature"),
    (Method, "method_signature abstract_method_signature"),
    (Named("class"), "abstract_class_declaration"),
    (Named("interface"), "interface_declaration"),
    (Named("enum"), "enum_declaration"),
    (Named("module"), "internal_module module"),
    (Named("type"), "type_alias_declaration"),
];

const JAVA: Table = &[
    (Method, "method_declaration constructor_declaration compact_constructor_declaration"),
    (Lambda, "lambda_expression"),
    (Named("class"), "class_declaration record_declaration"),
    (Named("interface"), "interface_declaration annotation_type_declaration"),
    (Named("enum"), "enum_declaration"),
    (Variable, "variable_declarator"),
];

const GO: Table = &[
    (Function, "function_declaration"),
    (Method, "method_declaration method_elem"),
    (Lambda, "func_literal"),
    (Named("type"), "type_spec type_alias"),
    (Named("constant"), "const_spec"),
];

const RUST: Table = &[
    (Function, "function_item function_signature_item"),
    (Lambda, "closure_expression"),
    (Named("function"), "macro_definition"),
    (Named("struct"), "struct_item union_item"),
    (Named("enum"), "enum_item"),
    (Named("trait"), "trait_item"),
    (Bodied("module"), "mod_item"),
    (Named("type"), "type_item"),
    (Named("constant"), "const_item static_item"),
    (Extension, "impl_item"),
];

const RUBY: Table = &[
    (Function, "method"),
    (Method, "singleton_method"),
    (Lambda, "block do_block"),
    (Named("class"), "class"),
    (Named("module"), "module"),
    (Variable, "assignment"),
];

const PHP: Table = &[
    (Function, "function_definition"),
    (Method, "method_declaration"),
    (Lambda, "anonymous_function arrow_function"),
    (Named("class"), "class_declaration"),
    (Named("interface"), "interface_declaration"),
    (Named("trait"), "trait_declaration"),
    (Named("enum"), "enum_declaration"),
    (Bodied("module"), "namespace_definition"),
    (Named("constant"), "const_element"),
];

const C: Table = &[
    (Function, "function_definition declaration field_declaration"),
    (Named("function"), "preproc_function_def"),
    (Bodied("struct"), "struct_specifier union_specifier"),
    (Bodied("enum"), "enum_specifier"),
    (Named("type"), "type_definition"),
    (Named("constant"), "preproc_def"),
    (Variable, "init_declarator"),
];

const CPP: Table = &[
    (Lambda, "lambda_expression"),
    (Bodied("class"), "class_specifier"),
    (Named("module"), "namespace_definition"),
    (Named("type"), "alias_declaration"),
];

const CSHARP: Table = &[
    (Function, "local_function_statement"),
    (Method, "method_declaration constructor_declaration destructor_declaration"),
    (Lambda, "lambda_expression anonymous_method_expression"),
    (Lambda, "accessor_declaration operator_declaration"),
    (Named("class"), "class_declaration record_declaration"),
    (Named("struct"), "struct_declaration"),
    (Named("interface"), "interface_declaration"),
    (Named("enum"), "enum_declaration"),
    (Named("module"), "namespace_declaration"),
    (Named("type"), "delegate_declaration"),
    (Variable, "variable_declarator"),
];

const KOTLIN: Table = &[
    (Function, "function_declaration"),
    (Method, "secondary_constructor"),
    (Lambda, "lambda_literal anonymous_function getter setter"),
    (Named("class"), "class_declaration object_declaration"),
    (Named("type"), "type_alias"),
    (Variable, "property_declaration"),
];

const SWIFT: Table = &[
    (Function, "function_declaration"),
    (Method, "protocol_function_declaration init_declaration deinit_declaration"),
    (Lambda, "lambda_literal"),
    (Named("class"), "class_declaration"),
    (Named("interface"), "protocol_declaration"),
    (Named("type"), "typealias_declaration"),
    (Variable, "property_declaration"),
];

const SCALA: Table = &[
    (Function, "function_definition function_declaration"),
    (Lambda, "lambda_expression"),
    (Named("class"), "class_definition object_definition"),
    (Named("trait"), "trait_definition"),
    (Named("enum"), "enum_definition"),
    (Named("module"), "package_object"),
    (Named("type"), "type_definition"),
    (Variable, "val_definition"),
];

const BASH: Table = &[(Function, "function_definition"), (Variable, "variable_assignment")];

pub(super) fn roles(grammar: Grammar) -> impl Iterator<Item = (&'static str, Role)> {
    let tables: &[Table] = match grammar {
        Grammar::Python => &[PYTHON],
        Grammar::JavaScript => &[JAVASCRIPT],
        Grammar::TypeScript | Grammar::Tsx => &[JAVASCRIPT, TYPESCRIPT],
        Grammar::Java => &[JAVA],
        Grammar::Go => &[GO],
        Grammar::Rust => &[RUST],
        Grammar::Ruby => &[RUBY],
        Grammar::Php => &[PHP],
        Grammar::C => &[C],
        Grammar::Cpp => &[C, CPP],
        Grammar::CSharp => &[CSHARP],
        Grammar::Kotlin => &[KOTLIN],
        Grammar::Swift => &[SWIFT],
        Grammar::Scala => &[SCALA],
        Grammar::Bash => &[BASH],
    };
    let rows = tables.iter().copied().flatten();
    rows.flat_map(|(role, kinds)| kinds.split(' ').map(|kind| (kind, *role)))
}
