//! Checking who is at the other end of a TLS or SSH connection.

use tree_sitter::Node;

use super::change::{Attempt, Change, UNKNOWN_SHAPE, ensure};
use super::file::{File, assigned, callee, child, descendants, has_any, parent_of_kind};
use super::switches::{ensure_unconditional, flip};
use crate::shapes::{field, is_among, parts, scopes};

fn checking(file: &File, node: Node) -> Attempt<Change> {
    ensure_unconditional(file, node)?;
    const OWN_CHECKS: &str =
        "verifypeercertificate verifyconnection getpeercert fingerprint peer_cert";
    ensure(!has_any(file.source, OWN_CHECKS), "the code looks at the certificate itself")?;
    // Such as a health check, which reaches its server by a name that no certificate has.
    const UNCERTIFIED: &str = "localhost 127.0.0.1 self-signed";
    let scope = scopes(node).next().unwrap_or(file.root);
    ensure(
        !has_any(file.text(scope), UNCERTIFIED),
        "the server is local or self-signed, and would be refused",
    )?;
    Ok(Change::new("Check the server's certificate").noting(
        "A server with a self-signed or private certificate is now refused until its authority is trusted.",
    ))
}

pub(super) fn python_verify<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    let value = assigned(file.option(node, "verify verify_ssl").unwrap_or(node))?;
    if let Some(owner) = field(node, &["left"]) {
        ensure(
            has_any(file.text(owner), "session client http s.verify"),
            "the switch may not be about TLS",
        )?;
    }
    flip(file, file.written(value)?.expression, checking(file, node)?)
}

pub(super) fn python_default_context<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    let mut change = checking(file, node)?;
    if !is_among(node.kind(), "assignment keyword_argument") {
        let has_options = node.parent().is_some_and(|call| !file.arguments(call).is_empty());
        ensure(!has_options, "the context is given options of its own")?;
        file.swap_member(node, "create_default_context", &mut change)?;
        return Ok(change);
    }
    // Any other context trusts nobody, and would refuse every server.
    const NO_AUTHORITIES: &str = "no authorities are known to be loaded";
    let context =
        field(node, &["left"]).and_then(|left| field(left, &["object"])).ok_or(NO_AUTHORITIES)?;
    let is_default = |origin: &Node<'t>| {
        file.method(*origin) == "create_default_context"
            && !file.text(*origin).contains("CLIENT_AUTH")
    };
    ensure(file.origins(context).iter().any(is_default), NO_AUTHORITIES)?;
    file.swap_member(assigned(node)?, "CERT_REQUIRED", &mut change)?;
    let scope = scopes(node).next().unwrap_or(file.root);
    let hostname = format!("{}.check_hostname", file.text(context));
    for other in descendants(scope).into_iter().filter(|other| other.kind() == "assignment") {
        if file.text(child(other, &["left"])?) == hostname && assigned(other)?.kind() == "false" {
            change = flip(file, assigned(other)?, change)?;
        }
    }
    Ok(change)
}

pub(super) fn script_verify<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    // On a server, the same option is about its clients' certificates.
    ensure(!file.source.contains("requestCert"), "the option is about clients' certificates")?;
    flip(file, assigned(node)?, checking(file, node)?)
}

pub(super) fn go_verify<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    flip(file, parts(node).pop().ok_or(UNKNOWN_SHAPE)?, checking(file, node)?)
}

pub(super) fn ruby_verify<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    ensure(!file.source.contains("SSLContext.new"), "no authorities are known to be loaded")?;
    Ok(checking(file, node)?.replacing(child(assigned(node)?, &["name"])?, "VERIFY_PEER"))
}

pub(super) fn php_verify<'t>(file: &File<'t>, node: Node<'t>) -> Attempt<Change> {
    let change = checking(file, node)?;
    let listed = if file.called(node).is_some() { file.arguments(node) } else { parts(node) };
    let [.., option, value] = listed[..] else { return Err(UNKNOWN_SHAPE) };
    if file.text(option).contains("VERIFYHOST") {
        return Ok(change.replacing(value, "2"));
    }
    let is_tls = file.unquoted(option) != "verify" || has_any(file.source, "guzzle client http");
    ensure(is_tls, "the switch may not be about TLS")?;
    flip(file, value, change)
}

pub(super) fn reject_unknown_hosts<'t>(file: &File<'t>, call: Node<'t>) -> Attempt<Change> {
    ensure_unconditional(file, call)?;
    let mut change = Change::new("Refuse SSH servers whose keys are not known")
        .noting("Each server's key must be in the known_hosts file of the user that runs this.");
    let policy = file.argument(call, 0)?;
    let class = callee(policy).unwrap_or(policy);
    let name = file.full_name(class).unwrap_or(file.text(class).into());
    ensure(name.starts_with("paramiko."), "the policy is not one of Paramiko's own")?;
    file.swap_member(class, "RejectPolicy", &mut change)?;
    let client = child(callee(call)?, &["object"])?;
    let load = format!("{}.load_system_host_keys(", file.text(client));
    let scope = scopes(call).next().unwrap_or(file.root);
    if !file.text(scope).contains(&load) {
        let is_statement = parent_of_kind(call, "expression_statement block module").is_some();
        ensure(is_statement && client.kind() != "call", UNKNOWN_SHAPE)?;
        let indent = file.indentation(call).ok_or(UNKNOWN_SHAPE)?;
        change.insert(call.start_byte(), format!("{load})\n{indent}"));
    }
    Ok(change)
}
