//! Certificates, and plain requests to the services.

use super::{Process, Project, wait_until};
use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};

/// Writes a new authority's `ca.crt` into `folder`, with the `tls.crt` and `tls.key` that it has issued for `names`.
pub fn certify(project: &Project, folder: &str, names: &[&str]) {
    let mut authority = CertificateParams::default();
    authority.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
    authority.distinguished_name.push(DnType::CommonName, folder);
    let authority = CertifiedIssuer::self_signed(authority, KeyPair::generate().unwrap()).unwrap();
    let key = KeyPair::generate().unwrap();
    let names: Vec<_> = names.iter().map(|name| name.to_string()).collect();
    let certificate = CertificateParams::new(names).unwrap().signed_by(&key, &authority).unwrap();
    std::fs::create_dir_all(project.path(folder)).unwrap();
    for (file, pem) in [("ca.crt", authority.pem()), ("tls.crt", certificate.pem()), ("tls.key", key.serialize_pem())] {
        project.write(&format!("{folder}/{file}"), pem);
    }
}

pub fn block_on<T>(future: impl Future<Output = T>) -> T {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

/// The status and body; the status is 0 if no response came.
pub fn get(url: &str, token: &str) -> (u16, String) {
    get_trusting("", url, token)
}

pub fn get_trusting(authority: &str, url: &str, token: &str) -> (u16, String) {
    #[allow(deprecated, reason = "it is the binary's provider")]
    rustls::crypto::ring::default_provider().install_default().ok();
    let authorities = reqwest::Certificate::from_pem_bundle(authority.as_bytes()).unwrap();
    let client = reqwest::Client::builder().no_proxy().tls_certs_only(authorities).build().unwrap();
    block_on(async {
        let request = if token.is_empty() { client.get(url) } else { client.get(url).bearer_auth(token) };
        match request.send().await {
            Ok(response) => (response.status().as_u16(), response.text().await.unwrap_or_default()),
            Err(error) => (0, error.to_string()),
        }
    })
}

/// One sample of a metrics page, by its name and labels.
pub fn sample(page: &str, name: &str) -> Option<f64> {
    page.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' ')?.parse().ok())
}

/// The address and the token in the link that a process prints for its web view.
pub fn view_of(process: &Process) -> (String, String) {
    wait_until("the view prints its link", || process.stdout().contains("Ctrl-C"));
    let printed = process.stdout();
    let (address, token) = printed.split_whitespace().find_map(|word| word.split_once("?token=")).unwrap();
    (address.into(), token.into())
}
