//! A certificate authority that lives in one process's memory, and that only its sandboxes trust.

use std::io;

use openssl::asn1::Asn1Time;
use openssl::bn::{BigNum, MsbOption};
use openssl::ec::{EcGroup, EcKey};
use openssl::error::ErrorStack;
use openssl::hash::MessageDigest;
use openssl::nid::Nid;
use openssl::pkey::{PKey, Private};
use openssl::x509::extension::{
    AuthorityKeyIdentifier, BasicConstraints, ExtendedKeyUsage, KeyUsage, SubjectAlternativeName,
    SubjectKeyIdentifier,
};
use openssl::x509::{X509, X509Builder, X509NameBuilder};
use tokio_native_tls::{TlsAcceptor, native_tls};

pub(super) struct Authority {
    pub pem: String,
    certificate: X509,
    key: PKey<Private>,
    server_key: PKey<Private>,
}

impl Authority {
    pub fn new() -> Result<Self, ErrorStack> {
        let new_key = || {
            PKey::from_ec_key(EcKey::generate(&*EcGroup::from_curve_name(Nid::X9_62_PRIME256V1)?)?)
        };
        let key = new_key()?;
        let mut draft = draft("nightmend's gateway", &key, None)?;
        draft.append_extension(BasicConstraints::new().critical().ca().build()?)?;
        draft.append_extension(KeyUsage::new().critical().key_cert_sign().build()?)?;
        draft.sign(&key, MessageDigest::sha256())?;
        let certificate = draft.build();
        let pem = String::from_utf8_lossy(&certificate.to_pem()?).into_owned();
        Ok(Self { pem, certificate, key, server_key: new_key()? })
    }

    pub fn acceptor(&self, host: &str) -> io::Result<TlsAcceptor> {
        let identity = native_tls::Identity::from_pkcs8(
            &self.certify(host)?.to_pem()?,
            &self.server_key.private_key_to_pem_pkcs8()?,
        );
        identity.and_then(native_tls::TlsAcceptor::new).map(Into::into).map_err(io::Error::other)
    }

    fn certify(&self, host: &str) -> Result<X509, ErrorStack> {
        let mut draft = draft("a registry", &self.server_key, Some(&self.certificate))?;
        let (mut name, bare) = (SubjectAlternativeName::new(), host.trim_matches(['[', ']']));
        let name =
            if bare.parse::<std::net::IpAddr>().is_ok() { name.ip(bare) } else { name.dns(host) };
        let context = draft.x509v3_context(Some(&self.certificate), None);
        for extension in [
            name.build(&context)?,
            AuthorityKeyIdentifier::new().keyid(true).build(&context)?,
            ExtendedKeyUsage::new().server_auth().build()?,
        ] {
            draft.append_extension(extension)?;
        }
        draft.sign(&self.key, MessageDigest::sha256())?;
        Ok(draft.build())
    }
}

fn draft(
    subject: &str,
    key: &PKey<Private>,
    issuer: Option<&X509>,
) -> Result<X509Builder, ErrorStack> {
    let (mut name, mut serial, mut draft) =
        (X509NameBuilder::new()?, BigNum::new()?, X509::builder()?);
    name.append_entry_by_nid(Nid::COMMONNAME, subject)?;
    let name = name.build();
    serial.rand(120, MsbOption::ONE, false)?;
    draft.set_version(2)?;
    draft.set_serial_number(&*serial.to_asn1_integer()?)?;
    draft.set_subject_name(&name)?;
    draft.set_issuer_name(issuer.map_or(&name, |issuer| issuer.subject_name()))?;
    draft.set_pubkey(key)?;
    draft.set_not_before(&*Asn1Time::from_unix(0)?)?;
    draft.set_not_after(&*Asn1Time::days_from_now(3_650)?)?;
    let identifier = SubjectKeyIdentifier::new().build(&draft.x509v3_context(None, None))?;
    draft.append_extension(identifier)?;
    Ok(draft)
}
